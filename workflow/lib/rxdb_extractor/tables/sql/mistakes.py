"""DuckDB's errors as messages that help, and that quote no record."""

import json
import re
from difflib import get_close_matches

import duckdb

from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.support.errors import RxdbError, suggest

# These are about the query's text or about a file, and never about a value.
_SAFE = ("Parser", "Syntax", "Binder", "Catalog", "IO", "Not implemented")
_ADVICE = {
    "Conversion": "a value does not fit the type that it is cast to or compared with. Compare a "
    "variable with its code, and `VAR_label` with text; TRY_CAST gives null for what does not fit",
    "Out of Range": "a number is too large or out of range for an operation. Cast it to BIGINT or "
    "DOUBLE, or leave such values out",
    "Invalid Input": "a function or a file was given what it cannot use, or a subquery that "
    "stands for one value gave several rows",
}
_NO_COLUMN = re.compile(r'(?:Referenced column|does not have a column named) "([^"]+)"')
_NO_VIEW = re.compile(r"Table with name (.+) does not exist")
_EXCERPT = 60


def explained(error: Exception, statement: str, catalog: Catalog, has_read: bool) -> Exception:
    """Under DuckDB's `errors_as_json`, an error tells its place apart from its text."""
    kind, _, message = str(error).partition(" Error: ")
    position = None
    if message.startswith('{"exception_type"'):
        details, _ = json.JSONDecoder().raw_decode(message)
        message, position = details["exception_message"], details.get("position")
    if kind == "Out of Memory":
        return duckdb.OutOfMemoryException()
    if kind in _SAFE or not has_read:
        return _shown(f"{kind} Error: {message}", catalog)
    place = ""
    if position is not None:
        excerpt = statement.encode()[max(0, int(position) - _EXCERPT // 2) :][:_EXCERPT]
        place = f" near `{' '.join(excerpt.decode(errors='ignore').split())}`"
    kind = kind if re.fullmatch(r"[A-Za-z ]{1,30}", kind) else "DuckDB"
    return RxdbError(
        f"{kind} Error{place}: {_ADVICE.get(kind, 'the query failed')}. DuckDB's own message is "
        "not shown, as it may quote a record."
    )


def _shown(message: str, catalog: Catalog) -> RxdbError:
    message = message.strip()
    if " extension" in message and "INSTALL" in message.upper():
        return RxdbError(f"{message.splitlines()[0]} No extension is installed or loaded here.")
    if view := _NO_VIEW.search(message):
        return RxdbError(f"{message.splitlines()[0]} {suggest(view[1], catalog.tables)}")
    if column := _NO_COLUMN.search(message):
        message = "\n".join([message, *_hints(column[1].upper(), catalog)])
    return RxdbError(message)


def _hints(name: str, catalog: Catalog) -> list[str]:
    """DuckDB's own candidates ignore other entities, and are thrown off by letter case."""
    variables = [column for table in catalog.tables.values() for column in catalog.variables(table)]
    near = get_close_matches(name, {column.name.upper() for column in variables}, n=1, cutoff=0.7)
    return [
        f"{column.name} is a variable of {column.table.entity}. Any entity below it has it as "
        f"{column.table.entity}_{column.name}."
        for column in variables
        if column.name.upper() in near
    ]
