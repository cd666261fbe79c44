"""Give each row its ancestors' values.

Records lie in their parents' order, and are numbered within their scope area. So an ancestor's row
is the area's first, plus the ancestor's number: no key is ever compared.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import no_way_to
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch, Values, values_of
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

# Between two records there may lie any number of ancestors that have none.
_MAX_ANCESTOR_BYTES = 96 << 20


class JoinedReader:
    """Reads stretches of one table, with columns of its own and of its ancestors."""

    def __init__(self, store: Store, table: Table, columns: Collection[Column]) -> None:
        catalog = store.catalog
        self._store, self._table = store, table
        by_table: dict[Table, list[Column]] = {}
        for column in columns:
            by_table.setdefault(column.table, []).append(column)
        own = by_table.pop(table, [])
        self._records = {t: of for t, of in by_table.items() if not catalog.is_of_areas(t)}
        self._sequences = {t: catalog.sequence(table, t) for t in self._records}
        self._own = list(dict.fromkeys([*own, *self._sequences.values()]))
        # A table's first column leads to its pointers, which even a bare count relies on.
        store.check([*columns, *self._own, next(iter(catalog.columns(table).values()))])
        # Tables of areas are small, and are joined once for all stretches.
        self._areas: dict[Column, Values] = {}
        for ancestor in by_table.keys() - self._records.keys():
            rows = area_owners(store, table, ancestor)
            self._areas |= {c: Values(store.read_whole(c), rows) for c in by_table[ancestor]}

    def read(self, start: int, stop: int) -> Batch:
        store, table = self._store, self._table
        own = store.read(table, self._own, start, stop)
        values = {column: values_of(array) for column, array in own.items()}
        if store.catalog.is_of_areas(table):
            areas, lengths = np.arange(start, stop), np.ones(stop - start, np.intp)
        else:
            areas, lengths = scope_stretches(store.bounds(table), start, stop)
        places = np.arange(len(areas)).repeat(lengths) if self._areas else None
        for column, joined in self._areas.items():
            values[column] = Values(joined.at(areas).expanded(), places)
        for ancestor, columns in self._records.items():
            bounds = store.bounds(ancestor)
            rows = (bounds[areas] - 1).repeat(lengths)
            rows += arrays.to_numbers(own[self._sequences[ancestor]])
            ends = rows[np.cumsum(lengths) - 1]
            if rows[0] < 0 or (ends >= bounds[areas + 1]).any() or (rows[1:] < rows[:-1]).any():
                raise RxdbError(
                    f"{store.path}: some records of {table.entity} have no {ancestor.entity}. "
                    "Check the run with `rxdb verify`."
                )
            values |= self._gather(ancestor, columns, rows)
        return Batch(stop - start, values)

    def _gather(
        self, ancestor: Table, columns: Sequence[Column], rows: Numbers
    ) -> dict[Column, Values]:
        """The values at some ascending rows."""
        first, end = int(rows[0]), int(rows[-1]) + 1
        if (end - first - 1) * sum(c.value_bytes for c in columns) <= _MAX_ANCESTOR_BYTES:
            rows -= first
            found = self._store.read(ancestor, columns, first, end)
            return {column: values_of(array).at(rows) for column, array in found.items()}
        middle = int(np.searchsorted(rows, (first + end) // 2))
        halves = []
        for low, high in pairwise((0, middle, len(rows))):
            half = self._gather(ancestor, columns, rows[low:high])
            halves.append([half[column].expanded() for column in columns])
        return {
            c: Values(pa.concat_arrays(parts)) for c, *parts in zip(columns, *halves, strict=True)
        }


def scope_stretches(bounds: Numbers, start: int, stop: int) -> tuple[Numbers, Numbers]:
    """The scope areas in which some rows lie, and how many of the rows lie in each."""
    first, end = np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop)
    lengths = np.diff(bounds[first : end + 1].clip(start, stop))
    return first + np.flatnonzero(lengths), lengths[lengths > 0]


def area_owners(store: Store, table: Table, ancestor: Table) -> Numbers:
    """An ancestor's row for each area of a table of areas, or else for each scope area."""
    catalog = store.catalog
    areas = (
        table if catalog.is_of_areas(table) else catalog.tables.get(store.contract.identity_scope)
    )
    count = store.area_count(areas) if areas else len(store.scope_codes)
    if ancestor is areas:
        return np.arange(count)
    if ancestor.entity == catalog.dictionary.root.name:
        return np.zeros(count, np.intp)
    theirs = catalog.geography(ancestor, ancestor.entity)
    own = areas and catalog.geography(areas, ancestor.entity)
    if not (own and theirs and own.table is areas):
        raise no_way_to(table, ancestor)
    return arrays.to_numbers(pc.index_in(store.read_whole(own), store.read_whole(theirs)))
