"""Tell whether a query can run on numbers in place of the text keys.

Numbers are hashed several times as fast, in half the memory. They give the same result as long as
keys are only matched with keys, grouped by or counted. A query that might show a key, sort by it or
compute with it gets the texts, and so does one that we cannot follow.
"""

from collections.abc import Callable, Collection, Iterator

from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.tables.sql.script import Node, is_sorted, nodes_in

# These pass columns on by their place or under another name.
_RENAMINGS = (
    *("aliases", "column_name_alias", "replace_list", "rename_list", "expr"),
    *("pivots", "setop_type", "union_all", "show_type"),
)
_MATCHES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_NOT_DISTINCT_FROM")
_NULL_TESTS = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")


def only_matches_keys(query: Node, catalog: Catalog, views: Collection[str]) -> bool:
    """The names of the views are in upper case."""
    own_keys = {t: {key.output_field.upper() for key in t.keys} for t in catalog.tables.values()}
    keys = set().union(*own_keys.values())
    if any(keys & catalog.columns(table).keys() != own for table, own in own_keys.items()):
        return False
    nodes = list(nodes_in(query))
    ctes = {node["key"].upper() for node in nodes if "key" in node and "value" in node}
    sources = [node for node in nodes if "class" not in node and "type" in node]
    # A table's name or alias, used as a column, stands for its whole row.
    rows = {s.get(name, "").upper() for s in sources for name in ("alias", "table_name")}

    def is_key(expression: Node) -> bool:
        return _name(expression) in keys

    def may_hold_key(node: Node) -> bool:
        return is_key(node) or _name(node) in rows or node.get("class") == "STAR"

    harmless = {id(own) for node in nodes for own in _harmless(node, is_key)}
    # The last ORDER BY ALL sees only what is shown.
    harmless |= {id(n) for n in nodes_in(query.get("modifiers")) if _is_order_by_all(n)}
    for node in nodes:
        table = node.get("table_name", "").upper()
        if (
            any(name in node for name in _RENAMINGS)
            or node.get("type") in ("TABLE_FUNCTION", "POSITIONAL_REFERENCE")
            # A user's file may have a column with a key's name.
            or (node.get("type") == "BASE_TABLE" and table not in views and table not in ctes)
            or (node.get("alias", "").upper() in keys and not is_key(node))
            or (is_key(node) and "alias" in node and node["alias"].upper() not in keys)
            or (may_hold_key(node) and id(node) not in harmless)
        ):
            return False
    return True


def _harmless(node: Node, is_key: Callable[[Node], bool]) -> Iterator[Node]:
    """The node's own expressions that may be keys, since their texts cannot matter."""
    kind = node.get("type")
    yield from (*node.get("group_expressions", ()), *node.get("partitions", ()))
    if kind in _NULL_TESTS:
        yield from node["children"]
    elif kind in _MATCHES and is_key(node["left"]) and is_key(node["right"]):
        yield from (node["left"], node["right"])
    elif node.get("function_name", "").lower() == "count":
        yield from (argument["expression"] for argument in node.get("arguments", ()))
    elif node.get("subquery_type") == "EXISTS":
        yield from _passed_on(node["subquery"]["node"])
    elif node.get("subquery_type") == "ANY" and node["comparison_type"] in _MATCHES:
        pair = [node["child"], *_passed_on(node["subquery"]["node"])]
        yield from pair if len(pair) == 2 and all(map(is_key, pair)) else ()
    elif kind == "SUBQUERY" and "class" not in node:
        yield from _passed_on(node["subquery"]["node"])
    elif "query_node" in node:
        yield from _passed_on(node["query_node"])


def _passed_on(query: Node) -> list[Node]:
    """The columns that an inner query hands to the outer, unless it could sort by their place."""
    columns: list[Node] = [] if is_sorted(query) else query.get("select_list", [])
    return [own for own in columns if _name(own) or (own["class"] == "STAR" and "alias" not in own)]


def _is_order_by_all(node: Node) -> bool:
    return node.get("class") == "STAR" and node["columns"] and "expr" not in node


def _name(expression: Node) -> str | None:
    names: list[str] = expression.get("column_names", [])
    return names[-1].upper() if names else None
