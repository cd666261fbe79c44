"""The workflow files that travel with the core, in a checkout or in a wheel."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from rxdb_extractor.support.documents import file_hash, semantic_hash
from rxdb_extractor.support.errors import RxdbError, suggest

CORE = Path(__file__).resolve().parents[1]
BUNDLE = CORE / "bundle" if (CORE / "bundle").is_dir() else CORE.parents[2]


@cache
def code_hash() -> str:
    """The hash of the core's code, the same in a checkout and in a wheel."""
    sources = {path.relative_to(CORE).as_posix(): path for path in CORE.rglob("*.py")}
    return semantic_hash(
        {name: file_hash(path) for name, path in sources.items() if not name.startswith("bundle/")}
    )


@cache
def _validator(schema_name: str) -> Callable[[object], object]:
    import fastjsonschema

    schema = json.loads((BUNDLE / "workflow/schemas" / f"{schema_name}.schema.json").read_bytes())
    validator: Callable[[object], object] = fastjsonschema.compile(schema, use_default=False)
    return validator


def check_schema(document: object, schema_name: str, origin: str, remedy: str = "") -> None:
    """Refuse a document that does not fit workflow/schemas/<schema_name>.schema.json."""
    from fastjsonschema import JsonSchemaValueException

    try:
        _validator(schema_name)(document)
    except JsonSchemaValueException as error:
        problem = error.message.replace("data", schema_name, 1)[:300]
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
