"""What a user's SQL says, read with DuckDB's own parser before any record is."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import duckdb

from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.sql import literal

# A part of DuckDB's syntax tree.
Node = dict[str, Any]

# PIVOT is a MULTI, as it first lists its columns. What CREATE makes is gone when the query ends.
_QUERIES = ("SELECT", "MULTI", "EXPLAIN")
_PREPARATIONS = ("CREATE", "INSERT")
_WORD = re.compile(r'"((?:[^"]|"")*)"|(\w+)')
# What Python makes of bytes that it cannot decode.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_READ_ONLY = (
    "The query may only read: give a SELECT, after any CREATE of a table, view or macro. To save "
    "its rows, pipe them to a file."
)


class Script:
    """Any statements that prepare, and then one query."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, text: str) -> None:
        if _NOT_TEXT.search(text):
            raise RxdbError("The query is not valid text. Save it as UTF-8.")
        statements = connection.extract_statements(text)
        self.statements = [own.query for own in statements]
        kinds = [own.type.name for own in statements]
        tokens = list(_tokens(text))
        keywords = [word for word, is_keyword in tokens if is_keyword]
        if not kinds or kinds[-1] not in _QUERIES or _writes(keywords, kinds[-1]):
            raise RxdbError(_READ_ONLY)
        for kind in kinds[:-1]:
            if kind not in _PREPARATIONS:
                several = "Give one SELECT at a time, as only one table is printed."
                raise RxdbError(several if kind in _QUERIES else _READ_ONLY)
        # Both in upper case. The aliases are the names that it gives with AS.
        self.words = {word for word, _ in tokens}
        self.aliases = {word for before, (word, _) in pairwise(tokens) if before == ("AS", True)}
        last = _tree(connection, self.statements[-1])
        self.has_no_order = _has_no_order(last, {}) if last else "ORDER" not in keywords
        # None unless the whole script is one SELECT.
        self.tree = last if len(statements) == 1 else None
        self.may_read_files = self.tree is None or any(
            node.get("type") == "TABLE_FUNCTION"
            or "schema_name" in node
            or "." in node.get("table_name", "")
            for node in nodes_in(self.tree)
        )


def nodes_in(part: object) -> Iterator[Node]:
    pending = [part]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield part
            pending += part.values()
        elif isinstance(part, list):
            pending += part


def is_sorted(query: Node) -> bool:
    return any(modifier["type"] == "ORDER_MODIFIER" for modifier in query.get("modifiers", ()))


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Each token's word, or else "", and whether it is a keyword."""
    encoded = text.encode()
    starts = duckdb.tokenize(text)
    for (start, kind), (end, _) in pairwise([*starts, (len(encoded), None)]):
        word = _WORD.match(encoded[start:end].decode(errors="replace"))
        name = "" if word is None else word[2] or word[1].replace('""', '"')
        yield name.upper(), kind == duckdb.token_type.keyword


def _writes(keywords: list[str], kind: str) -> bool:
    """COPY can stand inside a query, and EXPLAIN ANALYZE runs what it explains."""
    explained = keywords[keywords.index("EXPLAIN") :] if kind == "EXPLAIN" else ["SELECT"]
    first = next((word for word in explained if word not in ("EXPLAIN", "ANALYZE")), "")
    return "COPY" in keywords or first not in ("SELECT", "WITH", "FROM")


def _tree(connection: duckdb.DuckDBPyConnection, statement: str) -> Node | None:
    """None for anything but a SELECT."""
    call = f"json_serialize_sql({literal(statement)}, skip_empty := true, skip_null := true)"
    ((text,),) = connection.execute(f"SELECT {call}").fetchall()
    document = json.loads(text)
    return None if document["error"] else document["statements"][0]["node"]


def _has_no_order(query: Node, named: dict[str, Node]) -> bool:
    """Whether the order of its rows is left to chance. `named` holds the queries of a WITH."""
    if is_sorted(query):
        return False
    if query["type"] != "SELECT_NODE":
        return query["type"] == "SET_OPERATION_NODE" and not query.get("setop_all")
    source = query["from_table"]
    if (
        query.get("group_expressions")
        or query["aggregate_handling"] == "FORCE_AGGREGATES"
        or source["type"] in ("JOIN", "PIVOT")
        or any(own.get("class") == "WINDOW" for own in nodes_in(query["select_list"]))
        or any(own["type"] == "DISTINCT_MODIFIER" for own in query.get("modifiers", ()))
    ):
        return True
    if source["type"] == "SUBQUERY":
        return _has_no_order(source["subquery"]["node"], named)
    ctes = query.get("cte_map", {}).get("map", ())
    named = named | {cte["key"].upper(): cte["value"]["query_node"] for cte in ctes}
    inner = named.pop(source.get("table_name", "").upper(), None)
    return inner is not None and _has_no_order(inner, named)
