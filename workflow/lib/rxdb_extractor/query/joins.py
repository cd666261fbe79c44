"""For each record, the row of an ancestor."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.store import Store
from rxdb_extractor.support import arrays
from rxdb_extractor.support.errors import RxdbError

Link = list[tuple[str, str]]


class Join(Protocol):
    def rows_for(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The ancestor of each row. Batches come in source order."""


def start_join(
    store: Store, ancestor: Table, link: Link, names: list[str], partitions: Sequence[str]
) -> Join:
    if ancestor.entity in store.area_rows:
        return _AreaJoin(store, ancestor, link, names)
    return _RecordJoin(store, ancestor, link, names, partitions)


class _AreaJoin:
    """Looks each code up in a table of areas, which is small."""

    def __init__(self, store: Store, ancestor: Table, link: Link, names: list[str]) -> None:
        self._store, self._ancestor, self._link, self._names = store, ancestor, link, names

    def rows_for(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        areas = self._store.area_rows[self._ancestor.entity]
        positions = arrays.from_numbers(np.zeros(batch.num_rows, np.int32))
        for own, theirs in self._link:
            positions = pc.index_in(batch[own], areas[theirs])
        if positions.null_count:
            raise _orphans(self._store, self._ancestor)
        return pa.concat_batches(areas.select(self._names).take(positions).to_batches())


class _RecordJoin:
    """Records and their ancestors are in the same order, so one batch of each is enough."""

    def __init__(
        self, store: Store, ancestor: Table, link: Link, names: list[str], partitions: Sequence[str]
    ) -> None:
        self._store, self._ancestor, self._names = store, ancestor, names
        (self._scope, _), (self._sequence, _) = link
        self._batches = store.read(ancestor, [self._scope, self._sequence, *names], partitions)
        self._rows: pa.RecordBatch | None = None

    def rows_for(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        scopes = batch[self._scope].dictionary_encode()
        sequences = batch[self._sequence]
        pieces = []
        done = 0
        while True:
            if self._rows is not None:
                pieces.append(self._rows.take(self._leading(scopes[done:], sequences[done:])))
                done += pieces[-1].num_rows
            if done == batch.num_rows:
                return pa.concat_batches(pieces)
            self._advance()

    def _advance(self) -> None:
        batch = next(self._batches, None)
        if batch is None:
            raise _orphans(self._store, self._ancestor)
        scopes = batch[self._scope].dictionary_encode()
        self._rows = batch.select(self._names)
        self._scopes = scopes.dictionary
        self._keys = _keys(scopes.indices, batch[self._sequence])

    def _leading(self, scopes: pa.DictionaryArray, sequences: pa.Array) -> pa.Array:
        """The ancestors' positions, up to the first record whose ancestor is in a later batch."""
        numbers = pc.index_in(scopes.dictionary, self._scopes).fill_null(-1)
        keys = _keys(numbers.take(scopes.indices), sequences)
        positions = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        found = self._keys[positions] == keys
        return arrays.from_numbers(positions if found.all() else positions[: found.argmin()])


def _keys(scope_numbers: pa.Array, sequences: pa.Array) -> arrays.Numbers:
    keys = arrays.to_numbers(scope_numbers).astype(np.int64) << 32
    keys += arrays.to_numbers(sequences)
    return keys


def _orphans(store: Store, ancestor: Table) -> RxdbError:
    return RxdbError(
        f"{store.path}: some records have no {ancestor.entity}. Check the run with `rxdb verify`."
    )
