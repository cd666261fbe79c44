"""The workflow files that travel with the core, in a checkout or in a wheel."""

import json
from functools import cache
from pathlib import Path

from rxdb_extractor.documents import file_hash, semantic_hash
from rxdb_extractor.errors import RxdbError

CORE = Path(__file__).resolve().parent
BUNDLE = CORE / "bundle" if (CORE / "bundle").is_dir() else CORE.parents[2]


@cache
def code_hash() -> str:
    """The hash of the core's code, the same in a checkout and in a wheel."""
    sources = {path.relative_to(CORE).as_posix(): path for path in CORE.rglob("*.py")}
    return semantic_hash(
        {name: file_hash(path) for name, path in sources.items() if not name.startswith("bundle/")}
    )


def check_schema(document: object, schema_name: str, origin: str) -> None:
    """Refuse a document that does not fit workflow/schemas/<schema_name>.schema.json."""
    import fastjsonschema

    path = BUNDLE / "workflow" / "schemas" / f"{schema_name}.schema.json"
    try:
        fastjsonschema.validate(json.loads(path.read_bytes()), document, use_default=False)
    except fastjsonschema.JsonSchemaValueException as error:
        problem = error.message.replace("data", schema_name, 1)
        raise RxdbError(f"{origin}: {problem}. {error.definition.get('description', '')}") from None
