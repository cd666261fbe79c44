"""The core's folders form a flow: each imports only those before it."""

import ast

from support.commands import REPOSITORY

CORE = REPOSITORY / "workflow" / "lib" / "rxdb_extractor"
ORDER = [
    *("support", "settings", "model", "source", "contract", "slices", "stored", "query", "tables"),
    *("verify", "export", "report", "census", "pipeline", "demo", "cli"),
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for package, _, rest in (name.partition(".") for name in names):
            if package == CORE.name and rest != "__version__":
                yield rest.partition(".")[0]


def test_imports_point_only_up_the_list():
    parts = {
        path: path.relative_to(CORE).parts[0].removesuffix(".py") for path in CORE.rglob("*.py")
    }
    assert set(parts.values()) == {*ORDER, "__init__", "__main__"}
    backwards = [
        f"{path.relative_to(CORE)} imports {imported}"
        for path, part in parts.items()
        for imported in imported_parts(path)
        if part in ORDER and ORDER.index(imported) > ORDER.index(part)
    ]
    assert backwards == []
