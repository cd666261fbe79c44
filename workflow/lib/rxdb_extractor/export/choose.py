"""Turn a request into a query for each entity."""

from collections.abc import Sequence

from rxdb_extractor.export.request import Request
from rxdb_extractor.model.columns import ColumnRef, find_table, resolve_column
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.query.areas import locate_areas
from rxdb_extractor.query.query import (
    ALL_COLUMNS,
    Columns,
    OtherBranchError,
    Query,
    choose_columns,
    plan_query,
)
from rxdb_extractor.query.store import Store
from rxdb_extractor.support.errors import RxdbError


def choose_queries(store: Store, request: Request) -> tuple[list[Query], list[str]]:
    """The queries, and the entities that are left out as the areas are on another branch."""
    contract = store.contract
    names = request.columns or [ALL_COLUMNS]
    if request.entities:
        tables = list(dict.fromkeys(find_table(contract, name) for name in request.entities))
    else:
        tables = _default_tables(contract, names)
    chosen = {table: _columns_of(contract, table, names) for table in tables}
    areas = locate_areas(store, request.areas, tables) if request.areas else None
    _check_all_used(contract, tables, names)
    queries, left_out = [], []
    for table, columns in chosen.items():
        if not columns:
            raise RxdbError(
                f"columns: none is a column of {table.entity} or of its ancestors. "
                f"Name one, or leave {table.entity} out of the entities."
            )
        try:
            queries.append(plan_query(store, table, _with_masks(columns), areas))
        except OtherBranchError:
            left_out.append(table.entity)
            if request.entities or len(left_out) == len(tables):
                raise
    return queries, left_out


def _default_tables(contract: Contract, names: Sequence[str]) -> list[Table]:
    """Those that own one of the variables; if only keys or geography are named, all that have one.

    The root is left out unless it has variables: its one row says nothing.
    """
    root = contract.dictionary.root
    tables = [
        table
        for table in contract.area_tables + contract.tables
        if table.entity != root.name or root.variables
    ]
    if ALL_COLUMNS in names:
        return tables
    own = {
        table: [c for c in _columns_of(contract, table, names).values() if c.table is table]
        for table in tables
    }
    owners = [table for table in tables if any(column.stored for column in own[table])]
    return owners or [table for table in tables if own[table]] or tables


def _resolves(contract: Contract, table: Table, name: str) -> bool:
    try:
        return bool(choose_columns(contract, table, [name]))
    except RxdbError:
        return False


def _columns_of(contract: Contract, table: Table, names: Sequence[str]) -> Columns:
    """Those of the columns that the table or an ancestor has. Its own need no entity's name."""
    known = [name for name in names if _resolves(contract, table, name)]
    columns = choose_columns(contract, table, known) if known else {}
    return {c.name if c.table is table else name: c for name, c in columns.items()}


def _check_all_used(contract: Contract, tables: list[Table], names: Sequence[str]) -> None:
    deepest = max(tables, key=lambda table: len(contract.dictionary.lineage(table.entity)))
    for name in names:
        if not any(_resolves(contract, table, name) for table in tables):
            # This raises the error that suggests other names.
            resolve_column(contract, deepest.entity, name)


def _with_masks(columns: Columns) -> Columns:
    """Without its mask, a variable's missing and not-applicable cells would look alike."""
    masks = {
        name.removesuffix(column.name) + column.stored.mask: ColumnRef(
            column.table, column.stored.mask, None
        )
        for name, column in columns.items()
        if column.stored and column.stored.mask
    }
    return columns | masks
