"""The cells of a table: each combination of values that occurs, with its records and sums."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.states import VALID
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.values import Batch, Values, is_present, raw_numbers
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers

RECORDS = "records"
# Up to this many possible cells, or a few for each row, counting needs no sorting.
_DENSE_CELLS = 1 << 12
_DENSE_CELLS_PER_ROW = 8


class Numbering(NamedTuple):
    """A number under `size` for each row, which is the same where the rows' values are."""

    numbers: Numbers
    size: int

    def at(self, rows: Numbers) -> "Numbering":
        return Numbering(self.numbers.take(rows), self.size)


class Key(NamedTuple):
    """One variable's value in each cell. A null's state tells what it stands for."""

    values: pa.Array
    states: Numbers

    def at(self, rows: Numbers) -> "Key":
        return Key(arrays.take(self.values, rows), self.states.take(rows))


class Cells(NamedTuple):
    """`sums` always has the records. All are doubles, which hold any count exactly."""

    keys: Sequence[Key]
    sums: Mapping[str, Numbers]

    @property
    def length(self) -> int:
        return len(self.sums[RECORDS])

    def at(self, rows: Numbers) -> "Cells":
        sums = {name: amounts.take(rows) for name, amounts in self.sums.items()}
        return Cells([key.at(rows) for key in self.keys], sums)

    def where(self, kept: Numbers) -> "Cells":
        return self.at(np.flatnonzero(kept))

    def by(self, places: Sequence[int]) -> tuple["Cells", Numbers]:
        """Added up by some of the keys, in their order; and the new cell of each old one."""
        keys = [self.keys[place] for place in places]
        numbering = combine([number_values(*key) for key in keys], self.length)
        examples, sums = add_up(numbering, self.sums)
        cells = Cells([key.at(examples) for key in keys], sums)
        order = cells._order()
        rank = np.empty(numbering.size, np.intp)
        rank[numbering.numbers[examples[order]]] = np.arange(len(order))
        return cells.at(order), rank[numbering.numbers]

    def merged(self) -> "Cells":
        """Each combination once, in order."""
        return self.by(range(len(self.keys)))[0]

    def _order(self) -> Numbers:
        parts = [
            part for key in self.keys for part in (arrays.from_numbers(key.states), key.values)
        ]
        if not parts:
            return np.arange(self.length)
        table = pa.Table.from_arrays(parts, list(map(str, range(len(parts)))))
        order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
        return arrays.to_numbers(order).view(np.int64)


def joined(parts: Sequence[Cells]) -> Cells:
    """One after another, so that a combination may come more than once."""
    keys = [
        Key(pa.concat_arrays([k.values for k in same]), np.concatenate([k.states for k in same]))
        for same in zip(*(part.keys for part in parts), strict=True)
    ]
    return Cells(keys, {n: np.concatenate([p.sums[n] for p in parts]) for n in parts[0].sums})


def count_cells(
    batch: Batch, columns: Sequence[Column], amounts: Mapping[str, Numbers] | None = None
) -> Cells:
    """Count a batch's records by some columns, and sum each record's amounts."""
    numbering = combine([number_column(batch, column) for column in columns], batch.length)
    examples, sums = add_up(numbering, amounts or {})
    return Cells([key_of(batch, column, examples) for column in columns], sums)


def key_of(batch: Batch, column: Column, rows: Numbers) -> Key:
    values = batch.values[column].at(rows).expanded()
    if column.mask:
        return Key(values, batch.values[column.mask].at(rows).each(arrays.to_numbers))
    return Key(values, ~is_present(values) * np.int8(column.null_state))


def number_column(batch: Batch, column: Column) -> Numbering:
    values, states = batch.values[column], None
    if column.mask and values.array.null_count:
        states = arrays.to_numbers(batch.values[column.mask].array)
    elif values.array.null_count:
        states = ~is_present(values.array) * np.int8(column.null_state)
    numbers, size = number_values(values.array, states)
    return Numbering(values.spread(numbers), size)


def number_values(values: pa.Array, states: Numbers | None) -> Numbering:
    """Nulls get their state as their number, and values the numbers after those."""
    numbers, size = _number_array(values)
    if states is None or not (reserved := int(states.max(initial=VALID))):
        return Numbering(numbers, size)
    # Arithmetic is several times faster than assigning through a boolean index.
    numbers = numbers + np.int32(reserved + 1)
    numbers *= states == VALID
    numbers += states
    return Numbering(numbers, size + reserved + 1)


def _number_array(values: pa.Array) -> Numbering:
    if pa.types.is_integer(values.type) and len(values):
        numbers = raw_numbers(values)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < max(_DENSE_CELLS, len(values)):
            return Numbering(np.subtract(numbers, low).astype(np.int32, copy=False), high - low + 1)
    elif pa.types.is_floating(values.type):
        # Adding 0 turns -0.0 into 0.0.
        values = arrays.from_numbers(raw_numbers(values) + 0.0)
    encoded = values.dictionary_encode(null_encoding="encode")
    return Numbering(arrays.to_numbers(encoded.indices), len(encoded.dictionary))


def combine(numberings: Sequence[Numbering], length: int) -> Numbering:
    """One number for each combination, from not many more numbers than there are rows."""
    numbers, size = numberings[0] if numberings else (np.zeros(length, np.int32), 1)
    for own in numberings[1:]:
        if size * own.size >= 1 << 62:
            numbers, size = _without_gaps(numbers)
        size *= own.size
        numbers = np.multiply(numbers, own.size, dtype=np.int32 if size < 1 << 31 else np.int64)
        numbers += own.numbers
    if size > max(_DENSE_CELLS, _DENSE_CELLS_PER_ROW * length):
        return _without_gaps(numbers)
    return Numbering(numbers.astype(np.intp), size)


def _without_gaps(numbers: Numbers) -> Numbering:
    distinct, places = np.unique(numbers, return_inverse=True)
    return Numbering(places, len(distinct))


def add_up(
    numbering: Numbering, amounts: Mapping[str, Numbers]
) -> tuple[Numbers, dict[str, Numbers]]:
    """A row of each number that occurs, and its sums. Rows are counted unless they have records."""
    numbers, size = numbering
    examples = np.full(size, -1, np.int32)
    examples[numbers] = np.arange(len(numbers), dtype=np.int32)
    used = np.flatnonzero(examples >= 0)
    sums = {name: np.bincount(numbers, own, size)[used] for name, own in amounts.items()}
    if RECORDS not in sums:
        sums[RECORDS] = np.bincount(numbers, minlength=size)[used]
    return examples[used], {name: own.astype(np.float64, copy=False) for name, own in sums.items()}


def as_batch(cells: Cells, columns: Sequence[Column]) -> Batch:
    """The cells as if they were records, so that a condition can be put to them."""
    values = {}
    for column, key in zip(columns, cells.keys, strict=True):
        values[column] = Values(key.values)
        if column.mask:
            values[column.mask] = Values(arrays.from_numbers(key.states))
    return Batch(cells.length, values)
