"""Some columns of one table, in some areas: what every read and every export is made of."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from rxdb_extractor.model.columns import ColumnRef, link, resolve_column, table_columns
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.query.areas import Areas, row_filter
from rxdb_extractor.query.joins import Link, start_join
from rxdb_extractor.query.store import RowFilter, Store
from rxdb_extractor.support.errors import RxdbError

ALL_COLUMNS = "*"

# By the name that each has in the result.
Columns = dict[str, ColumnRef]


def choose_columns(contract: Contract, table: Table, names: Iterable[str]) -> Columns:
    """Each is named as it was asked for, with or without its entity, in the dictionary's case."""
    columns: Columns = {}
    for name in names:
        if name == ALL_COLUMNS:
            columns |= {column.name: column for column in table_columns(table)}
        else:
            column = resolve_column(contract, table.entity, name)
            columns[f"{column.table.entity}.{column.name}" if "." in name else column.name] = column
    if not columns:
        raise RxdbError("columns: the list is empty. Name at least one, or leave it out.")
    return columns


@dataclass(frozen=True)
class Query:
    store: Store
    table: Table
    columns: Columns
    partitions: Sequence[str]
    keep: RowFilter | None
    links: dict[Table, Link]

    @cached_property
    def schema(self) -> pa.Schema:
        fields = []
        for name, column in self.columns.items():
            _, kind, nullable = next(f for f in column.table.fields if f.name == column.name)
            label = column.stored and column.stored.variable.label
            metadata = {"label": label} if label else None
            fields.append(pa.field(name, pa.type_for_alias(kind), nullable, metadata))
        return pa.schema(fields)

    def batches(self) -> Iterator[pa.RecordBatch]:
        joins = {
            ancestor: start_join(self.store, ancestor, pairs, self._of(ancestor), self.partitions)
            for ancestor, pairs in self.links.items()
        }
        linking = [own for pairs in self.links.values() for own, _ in pairs]
        # A join to the root needs no column, but has to know how many rows there are.
        names = [*self._of(self.table), *linking] or [self.table.fields[0].name]
        for batch in self.store.read(self.table, names, self.partitions, self.keep):
            rows = {self.table: batch} | {t: join.rows_for(batch) for t, join in joins.items()}
            values = [rows[column.table][column.name] for column in self.columns.values()]
            yield pa.RecordBatch.from_arrays(values, schema=self.schema)

    def read_all(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def count(self) -> int:
        if self.keep:
            batches = self.store.read(self.table, [], self.partitions, self.keep)
            return sum(batch.num_rows for batch in batches)
        if self.table.entity in self.store.area_rows:
            return len(self.store.area_rows[self.table.entity])
        return sum(self.store.row_counts(self.table, self.partitions))

    def _of(self, table: Table) -> list[str]:
        return list(dict.fromkeys(c.name for c in self.columns.values() if c.table is table))


class OtherBranchError(RxdbError):
    """The areas say nothing about the table's rows."""


def plan_query(store: Store, table: Table, columns: Columns, areas: Areas | None) -> Query:
    ancestors = dict.fromkeys(c.table for c in columns.values() if c.table is not table)
    links = {ancestor: link(store.contract, table, ancestor) for ancestor in ancestors}
    if areas is None or store.contract.dictionary.root.name in (
        table.entity,
        *areas.codes_by_level,
    ):
        return Query(store, table, columns, store.partitions, None, links)
    keep = row_filter(store, table, areas)
    if keep is None:
        raise OtherBranchError(
            f"areas: the rows of {table.entity} do not lie in areas of "
            f"{' or '.join(areas.codes_by_level)}. "
            f"Give codes of {', '.join(table.geography.values())}."
        )
    return Query(store, table, columns, areas.partitions, keep, links)
