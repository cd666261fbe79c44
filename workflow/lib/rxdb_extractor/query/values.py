"""A column's values in a batch of records."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.query.columns import Column
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers


class Values(NamedTuple):
    """Record i has `array[positions[i]]`, or `array[i]` where there are no positions.

    Joining and filtering only set the positions. So a dwelling's value is looked at once, however
    many persons live there.
    """

    array: pa.Array
    positions: Numbers | None = None

    def at(self, rows: Numbers) -> "Values":
        return Values(self.array, rows if self.positions is None else self.positions.take(rows))

    def each(self, function: Callable[[pa.Array], Numbers]) -> Numbers:
        """For each record, what the function makes of its value."""
        return self.spread(function(self.array))

    def spread(self, results: Numbers) -> Numbers:
        """From one result for each item of `array` to one for each record."""
        return results if self.positions is None else results.take(self.positions)

    def distinct(self) -> pa.Array:
        if self.positions is None:
            return pc.unique(self.array)
        return pc.unique(arrays.take(self.array, np.flatnonzero(np.bincount(self.positions))))

    def expanded(self) -> pa.Array:
        return self.array if self.positions is None else arrays.take(self.array, self.positions)


def values_of(array: pa.Array) -> Values:
    if pa.types.is_dictionary(array.type):
        return Values(array.dictionary, arrays.to_numbers(array.indices))
    return Values(array)


class Batch(NamedTuple):
    length: int
    values: dict[Column, Values]

    def at(self, rows: Numbers) -> "Batch":
        # The columns of one table share their positions, which are looked up once.
        shared = {id(values.positions): values for values in self.values.values()}
        moved = {key: values.at(rows).positions for key, values in shared.items()}
        values = {c: Values(array, moved[id(own)]) for c, (array, own) in self.values.items()}
        return Batch(len(rows), values)


def raw_numbers(array: pa.Array) -> Numbers:
    """A numeric array without a copy. The number in a null's place means nothing."""
    return arrays.to_numbers(
        pa.Array.from_buffers(array.type, len(array), [None, array.buffers()[1]], 0, array.offset)
    )


def is_present(array: pa.Array) -> Numbers:
    if not array.null_count:
        return np.ones(len(array), np.bool_)
    end = array.offset + len(array)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), count=end, bitorder="little")
    return bits[array.offset :].view(np.bool_)


def is_answer(column: Column, array: pa.Array) -> Numbers:
    """False for a null, a NaN and a no-answer code."""
    answered = is_present(array)
    if not column.is_text:
        numbers = raw_numbers(array)
        if column.type == "double":
            answered = answered & ~np.isnan(numbers)
        for code in column.no_answer_codes:
            answered = answered & (numbers != code)
    return answered


def trimmed(texts: pa.Array) -> pa.Array:
    """Text meets its label or a condition whether it is padded on the left or on the right."""
    return pc.ascii_trim(texts, characters=" ")
