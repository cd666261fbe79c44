"""A query, and how it is read: in batches, in source order and in parallel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.columns import Column, Columns
from rxdb_extractor.query.conditions import AnyOf, Condition
from rxdb_extractor.query.joins import JoinedReader
from rxdb_extractor.query.sample import SAMPLE_WEIGHT, Sample
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch, Values
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.threads import ordered_map

Result = TypeVar("Result")
# A stretch of a table's rows, from the first up to but not including the second.
Span = tuple[int, int]

# Each thread holds a batch or two, and together they have to stay under 1 GB.
MAX_THREADS = 3
_BATCH_BYTES = 48 << 20
_BATCH_ROWS = 1 << 17
# Narrow rows come in longer batches, as each batch costs time in Python whatever its length.
_MIN_BATCH_BYTES = 16 << 20
_MAX_BATCH_ROWS = 1 << 19


@dataclass(frozen=True)
class Query:
    """Some columns of a table's rows. `select` builds one from what a user asks for."""

    store: Store
    table: Table
    columns: Columns = field(default_factory=dict)
    conditions: Sequence[Condition | AnyOf] = ()
    # For each scope area, whether it is read at all. None reads every one.
    scopes: Numbers | None = None
    sample: Sample | None = None
    cores: int = 1
    # What the user should know about the result.
    notes: Sequence[str] = ()
    # Is told how many rows each batch had, before the conditions and the sample.
    on_read: Callable[[int], object] | None = None

    def of(self, *columns: Column, masks: bool = True) -> "Query":
        """The same rows with other columns."""
        wanted = (
            own for column in columns for own in (column, column.mask if masks else None) if own
        )
        return replace(self, columns={column.full_name: column for column in wanted})

    @cached_property
    def schema(self) -> pa.Schema:
        fields = []
        for name, column in self.columns.items():
            label = column.stored and column.stored.variable.label
            metadata = {"label": label} if label else None
            fields.append(pa.field(name, column.type, column.nullable, metadata))
        return pa.schema(fields)

    def map(
        self, function: Callable[[Batch], Result], spans: Sequence[Span] | None = None
    ) -> Iterator[Result]:
        """What the function makes of each batch that has rows. It runs in the reading threads."""
        reader = JoinedReader(self.store, self.table, self._needed)

        def work(span: Span) -> list[Result]:
            batch = self._narrow(reader.read(*span), span)
            if self.on_read:
                self.on_read(span[1] - span[0])
            return [function(batch)] if batch.length else []

        spans = self.spans if spans is None else spans
        results = ordered_map(work, spans, min(self.cores, MAX_THREADS, len(spans)))
        # Unlike a loop, this lets go of one batch before the next is read.
        return chain.from_iterable(results)

    def to_arrow(self, batch: Batch) -> pa.RecordBatch:
        values = [batch.values[column].expanded() for column in self.columns.values()]
        return pa.RecordBatch.from_arrays(values, schema=self.schema)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self.map(self.to_arrow)

    def read_all(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def count(self) -> int:
        return sum(self.of().map(lambda batch: batch.length))

    def distinct(self, column: Column) -> pa.Array:
        """The values that a column takes in these rows, in the order in which they first come."""
        found = self.of(column, masks=False).map(lambda batch: batch.values[column].distinct())
        return pc.unique(pa.chunked_array(list(found), column.type)).drop_null()

    def no_rows(self) -> Batch:
        return Batch(0, {c: Values(pa.nulls(0, c.type)) for c in self.columns.values()})

    @cached_property
    def spans(self) -> list[Span]:
        """The rows to read, a batch in each. They do not depend on the number of cores."""
        row_bytes = sum(column.value_bytes for column in self._needed)
        size = max(_BATCH_ROWS, _MIN_BATCH_BYTES // (row_bytes + 1))
        size = max(1, min(size, _MAX_BATCH_ROWS, _BATCH_BYTES // (row_bytes + 1)))
        if self.store.catalog.is_of_areas(self.table):
            return list(_cut(0, self.store.area_count(self.table), np.zeros(0, int), size))
        bounds = self.store.bounds(self.table)
        is_read = np.diff(bounds) > 0
        starts, stops = bounds[:-1][is_read], bounds[1:][is_read]
        if self.scopes is not None:
            starts, stops = starts[self.scopes[is_read]], stops[self.scopes[is_read]]
        # Neighbouring areas are read together.
        starts, stops = starts[~np.isin(starts, stops)], stops[~np.isin(stops, starts)]
        seams = np.sort(self.store.seams(self.table))
        stretches = zip(starts.tolist(), stops.tolist(), strict=True)
        return [span for start, stop in stretches for span in _cut(start, stop, seams, size)]

    @cached_property
    def _needed(self) -> list[Column]:
        tested = (column for condition in self.conditions for column in condition.columns)
        drawn = self.sample.columns if self.sample else ()
        needed = dict.fromkeys([*self.columns.values(), *tested, *drawn])
        return [column for column in needed if column is not SAMPLE_WEIGHT]

    def _narrow(self, batch: Batch, span: Span) -> Batch:
        tests = [condition.holds(batch) for condition in self.conditions]
        if self.sample:
            tests.append(self.sample.draws(batch, *span))
        if tests and not (kept := np.logical_and.reduce(tests)).all():
            batch = batch.at(np.flatnonzero(kept))
        if self.sample:
            batch.values[SAMPLE_WEIGHT] = self.sample.weights(batch)
        return batch


def rows_in(spans: Sequence[Span]) -> int:
    return sum(stop - start for start, stop in spans)


def _cut(start: int, stop: int, seams: Numbers, size: int) -> Iterator[Span]:
    """Spans of about `size` rows. Each ends at a seam, if one lies within twice that."""
    while start < stop:
        end = start + size
        place = int(np.searchsorted(seams, end, "right"))
        near = [n for n in seams[max(0, place - 1) : place + 1].tolist() if start < n < end + size]
        end = min(near[0] if near and end < stop else end, stop)
        yield start, end
        start = end
