"""Turn a request into a query for each entity."""

from collections.abc import Sequence
from dataclasses import replace

from rxdb_extractor.export.keys import joining_columns
from rxdb_extractor.export.request import Request
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.areas import OtherBranchError, locate_areas
from rxdb_extractor.query.catalog import ALL_COLUMNS, Catalog
from rxdb_extractor.query.columns import Columns
from rxdb_extractor.query.sample import Sampling
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.select import select
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.syntax import condition_names
from rxdb_extractor.support.errors import RxdbError


def choose_queries(store: Store, request: Request, cores: int) -> tuple[list[Query], list[str]]:
    """The queries, and the entities that are left out as the areas or conditions are not theirs."""
    catalog = store.catalog
    names = request.columns or [ALL_COLUMNS]
    if request.entities:
        tables = list(dict.fromkeys(map(catalog.table, request.entities)))
    else:
        tables = _default_tables(catalog, names)
    areas = locate_areas(store, request.areas, tables) if request.areas else None
    tested = condition_names(request.where)
    _check_all_used(catalog, tables, [*names, *tested])
    sampling = Sampling.of(request.sample, request.seed, request.sample_by)
    queries, left_out, refusal = [], [], None
    for table in tables:
        columns = _with_masks(_columns_of(catalog, table, names))
        if not columns:
            raise RxdbError(
                f"columns: none is a column of {table.entity} or of its ancestors. "
                f"Name one, or leave {table.entity} out of the entities."
            )
        try:
            _check_conditions_apply(catalog, table, tested)
            queries.append(
                select(
                    store,
                    table,
                    columns,
                    where=request.where,
                    areas=areas,
                    sampling=sampling,
                    cores=cores,
                )
            )
        except OtherBranchError as error:
            left_out.append(table.entity)
            refusal = error
    if refusal and (request.entities or not queries):
        raise refusal
    queries = [_with_keys(query, [own.table for own in queries]) for query in queries]
    return list(map(_noting_blocked, queries)) if ALL_COLUMNS in names else queries, left_out


def _noting_blocked(query: Query) -> Query:
    blocked = ", ".join(query.table.blocked_variables)
    note = f"Left out, as blocked by the profile or unreadable: {blocked}."
    return replace(query, notes=[*query.notes, note]) if blocked else query


def _with_keys(query: Query, tables: Sequence[Table]) -> Query:
    """With the columns that join it to the other tables, unless they were asked for."""
    joining = joining_columns(query.store.catalog, query.table, tables)
    keys = {column.name: column for column in joining if column.name not in query.columns}
    return replace(query, columns=query.columns | keys)


def _default_tables(catalog: Catalog, names: Sequence[str]) -> list[Table]:
    """Those that own one of the variables; if only keys or geography are named, all that have one.

    The root is left out unless it has variables: its one row says nothing.
    """
    root = catalog.dictionary.root
    tables = [t for t in catalog.tables.values() if t.entity != root.name or root.variables]
    if ALL_COLUMNS in names:
        return tables
    own = {
        table: [c for c in _columns_of(catalog, table, names).values() if c.table is table]
        for table in tables
    }
    owners = [table for table in tables if any(column.stored for column in own[table])]
    return owners or [table for table in tables if own[table]] or tables


def _columns_of(catalog: Catalog, table: Table, names: Sequence[str]) -> Columns:
    """Those of the columns that the table or an ancestor has. Its own need no entity's name."""
    columns: Columns = {}
    for name in names:
        if catalog.has(table, name):
            columns |= catalog.choose(table, [name])
    return {c.name if c.table is table else name: c for name, c in columns.items()}


def _check_all_used(catalog: Catalog, tables: list[Table], names: Sequence[str]) -> None:
    deepest = max(tables, key=lambda table: len(catalog.lineage(table)))
    for name in names:
        if not any(catalog.has(table, name) for table in tables):
            # This raises the error that suggests other names.
            catalog.choose(deepest, [name])


def _check_conditions_apply(catalog: Catalog, table: Table, names: Sequence[str]) -> None:
    """Unfiltered, such a table would hold the very rows that the user meant to leave out."""
    for name in names:
        if not catalog.has(table, name):
            raise OtherBranchError(
                f"where: {name} is no column of {table.entity} or of its ancestors, so it cannot "
                f"choose its rows. Export {table.entity} apart, with no such condition."
            )


def _with_masks(columns: Columns) -> Columns:
    """Without its mask, a variable's missing and not-applicable cells would look alike."""
    return columns | {
        name.removesuffix(column.name) + column.mask.name: column.mask
        for name, column in columns.items()
        if column.mask
    }
