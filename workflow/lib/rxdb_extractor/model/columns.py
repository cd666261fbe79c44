"""Find a column from the name that a user gives, and say what its codes mean."""

from typing import NamedTuple

from rxdb_extractor.model.tables import Contract, StoredColumn, Table
from rxdb_extractor.support.errors import RxdbError, suggest


class ColumnRef(NamedTuple):
    """A column of a table. `stored` is None for a sequence, geography, mask or key."""

    table: Table
    name: str
    stored: StoredColumn | None


def find_table(contract: Contract, entity: str) -> Table:
    """The table of records or of areas of an entity, named in any letter case."""
    name = contract.dictionary.entity(entity).name
    tables = {table.entity: table for table in contract.tables + contract.area_tables}
    if name not in tables:
        raise RxdbError(f"{name} was not extracted. Choose from: {', '.join(tables)}.")
    return tables[name]


def table_columns(table: Table) -> list[ColumnRef]:
    stored = {column.variable.name: column for column in table.stored}
    return [ColumnRef(table, field.name, stored.get(field.name)) for field in table.fields]


def resolve_column(contract: Contract, entity: str, name: str) -> ColumnRef:
    """`VAR` is the entity's own column, or else its nearest ancestor's; `ENTITY.VAR` is exact."""
    own = find_table(contract, entity)
    lineage = contract.dictionary.lineage(own.entity)
    owner, _, wanted = name.rpartition(".")
    if owner:
        tables = [find_table(contract, owner)]
        if tables[0].entity not in lineage:
            raise RxdbError(
                f"{name}: {tables[0].entity} is not {own.entity} or one of its ancestors. "
                f"Choose a variable of {', '.join(reversed(lineage))}."
            )
    else:
        extracted = {table.entity: table for table in contract.tables + contract.area_tables}
        tables = [extracted[level] for level in reversed(lineage) if level in extracted]
    columns = [column for table in tables for column in table_columns(table)]
    for column in columns:
        if column.name.upper() == wanted.upper():
            return column
    raise RxdbError(
        f"{tables[0].entity} has no column {wanted!r}{'' if owner else ', nor has an ancestor'}. "
        + suggest(wanted, (column.name for column in columns))
    )


def link(contract: Contract, table: Table, ancestor_table: Table) -> list[tuple[str, str]]:
    """The (own, ancestor's) pairs of columns that are equal where a row belongs to an ancestor.

    There are none for the root, whose one row is every row's ancestor.
    """
    ancestor = ancestor_table.entity
    if ancestor == contract.dictionary.root.name:
        return []
    scope = contract.scope_field
    if ancestor_table in contract.tables:
        for name, of in table.sequences.items():
            if of == ancestor:
                return [(scope, scope), (name, name)]
    else:
        theirs = {of: name for name, of in ancestor_table.geography.items()}
        for name, of in table.geography.items():
            if of == ancestor and of in theirs:
                return [(name, theirs[of])]
    raise RxdbError(
        f"{table.entity} has no column that leads to {ancestor}. List {ancestor} under the "
        "profile's `geography_entities` or `id_fields`, and extract again."
    )
