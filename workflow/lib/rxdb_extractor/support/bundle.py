"""The workflow files that travel with the core, in a checkout or in a wheel."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rxdb_extractor.support.documents import semantic_hash
from rxdb_extractor.support.errors import RxdbError, suggest

CORE = Path(__file__).resolve().parents[1]
BUNDLE = CORE / "bundle" if (CORE / "bundle").is_dir() else CORE.parents[2]


# Where an extraction starts. The sources are taken whole, as the engine's run in other processes.
_SLICE_CODE = ("pipeline/extraction.py", "slices/*.py", "source/**/*.py")
_IMPORT = re.compile(r"from rxdb_extractor\.([\w.]+) import (\([^)]*\)|.*)")


@cache
def _code(name: str) -> str:
    """As text, so that a checkout's line endings play no part."""
    return (CORE / name).read_text("utf-8")


def _modules(*patterns: str) -> set[str]:
    return {path.relative_to(CORE).as_posix() for glob in patterns for path in CORE.glob(glob)}


@cache
def slice_modules() -> frozenset[str]:
    """The code that can change a slice: that which writes one, and all that it imports."""
    modules, found = _modules("**/*.py"), set()
    waiting = _modules(*_SLICE_CODE)
    while waiting:
        found.add(name := waiting.pop())
        for module, members in _IMPORT.findall(_code(name)):
            path = module.replace(".", "/")
            named = {f"{path}/{member}.py" for member in ("__init__", *re.findall(r"\w+", members))}
            waiting |= ({f"{path}.py", *named} & modules) - found
    return frozenset(found)


@cache
def slice_code_hash() -> str:
    return semantic_hash({name: _code(name) for name in slice_modules()})


@cache
def code_hash() -> str:
    """The hash of the code that can change any file of a run, in a checkout as in a wheel."""
    names = _modules("**/*.py") - _modules("bundle/**/*.py", "cli/*.py", "demo/*.py")
    return semantic_hash({name: _code(name) for name in names})


@cache
def _validator(schema_name: str, *, detailed: bool) -> Callable[[object], object]:
    import fastjsonschema

    schema = json.loads((BUNDLE / "workflow/schemas" / f"{schema_name}.schema.json").read_bytes())
    validator: Callable[[object], object] = fastjsonschema.compile(
        schema, use_default=False, detailed_exceptions=detailed
    )
    return validator


def check_schema(document: object, schema_name: str, origin: str, remedy: str = "") -> None:
    """Refuse a document that does not fit workflow/schemas/<schema_name>.schema.json."""
    from fastjsonschema import JsonSchemaValueException

    # The validator that can explain a failure takes much longer to compile.
    with suppress(JsonSchemaValueException):
        _validator(schema_name, detailed=False)(document)
        return
    try:
        _validator(schema_name, detailed=True)(document)
    except JsonSchemaValueException as error:
        problem = error.message.replace("data", schema_name, 1).removeprefix("config.")[:300]
        raise RxdbError(f"{origin}: {problem}. {remedy or _advice(error)}") from None


def _advice(error: Any) -> str:
    """The likely cause, or else the schema's description of the place."""
    known = error.definition.get("properties", {})
    if known and isinstance(error.value, dict):
        for key in error.value:
            if key not in known:
                return f"The key {str(key)[:60]!r} is unknown. {suggest(str(key), known)}"
    wants_text = error.rule == "type" and "string" in error.rule_definition
    if wants_text and not isinstance(error.value, dict | list | None):
        kind = "number" if type(error.value) in (int, float) else "value"
        return f"Without quotes, it was read as the {kind} {error.value}. Put it in quotes."
    return str(error.definition.get("description", ""))
