"""What the reader needs from a run or a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, StoredColumn, Table
from rxdb_extractor.slices.assemble import arrow_schema

# Each batch costs memory for each of its columns, however few rows it has.
_MAX_GATHERED = 512


class RowFilter(NamedTuple):
    """Keeps a row if any of these columns holds one of its codes."""

    codes_by_column: dict[str, pa.Array]

    def matches(self, rows: pa.RecordBatch | pa.Table) -> pa.Array:
        found = (pc.is_in(rows[name], codes) for name, codes in self.codes_by_column.items())
        return reduce(pc.or_, found)


class Store(ABC):
    """Area tables, held in memory, and tables of records, read by partition."""

    # Whether it holds every area and record of the database.
    complete = True

    def __init__(
        self,
        path: Path,
        contract: Contract,
        partitions: list[str],
        area_rows: dict[str, pa.Table],
    ) -> None:
        self.path = path
        self.partitions = partitions
        self.area_rows = area_rows
        area_tables = (_with_counts(t, area_rows[t.entity]) for t in contract.area_tables)
        self.contract = replace(contract, area_tables=tuple(area_tables))

    @abstractmethod
    def row_counts(self, table: Table, partitions: Sequence[str]) -> list[int]:
        """The records of a table in each partition."""

    @abstractmethod
    def _records(
        self, table: Table, schema: pa.Schema, partitions: Sequence[str], hint: RowFilter | None
    ) -> Iterator[pa.RecordBatch]:
        """The schema's columns. Rows that `hint` rejects may be left out."""

    def read(
        self,
        table: Table,
        names: Iterable[str],
        partitions: Sequence[str],
        keep: RowFilter | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Batches of at least these columns, in source order; none is empty."""
        wanted = {*names, *(keep.codes_by_column if keep else ())}
        schema = pa.schema(field for field in arrow_schema(table) if field.name in wanted)
        if table.entity in self.area_rows:
            batches = self.area_rows[table.entity].select(schema.names).to_batches()
        else:
            batches = self._records(table, schema, partitions, keep)
        for batch in _gather(batches, table.batch_rows):
            kept = batch.filter(keep.matches(batch)) if keep else batch
            if kept.num_rows:
                yield kept


def _with_counts(table: Table, rows: pa.Table) -> Table:
    """An area table also counts the records in each area, in columns that no contract lists."""
    declared = {field.name for field in table.fields}
    counts = (
        StoredColumn(
            Variable(name, "integer", "Records in the area"), "int64", False, States(), None
        )
        for name in rows.column_names
        if name not in declared
    )
    return replace(table, stored=(*table.stored, *counts))


def _gather(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Join small batches, so that each later step pays its overhead once for many partitions."""
    pending: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        if pending and (rows + batch.num_rows > size or len(pending) == _MAX_GATHERED):
            yield _joined(pending)
            rows = 0
        pending.append(batch)
        rows += batch.num_rows
    if pending:
        yield _joined(pending)


def _joined(pending: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Empties the list, so that the pieces are freed while the whole is in use."""
    whole = pending[0] if len(pending) == 1 else pa.concat_batches(pending)
    pending.clear()
    return whole
