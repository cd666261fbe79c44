"""Conditions on records, such as `SEXO=1 EDAD>=65 TIPO=1,2,3`: what each one holds for."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.query.columns import NO_ANSWER, Column
from rxdb_extractor.query.values import Batch, is_answer, is_present, raw_numbers, trimmed
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers

Operand = int | float | str


class Range(NamedTuple):
    """An absent end is open. On a text column, whole-number ends compare the text as a number."""

    low: Operand | None = None
    high: Operand | None = None
    includes_low: bool = True
    includes_high: bool = True


@dataclass(frozen=True)
class Condition:
    """Holds for any of the codes, ranges and states. Negated, it holds for every other answer."""

    column: Column
    codes: tuple[Operand, ...] = ()
    ranges: tuple[Range, ...] = ()
    states: tuple[int, ...] = ()
    negated: bool = False
    # Where and how it was written, for messages.
    written: str = ""

    @property
    def columns(self) -> list[Column]:
        """Those that have to be read."""
        return [self.column, *([self.column.mask] if self.states and self.column.mask else [])]

    @property
    def only_lists_codes(self) -> bool:
        return not (self.ranges or self.states or self.negated)

    def holds(self, batch: Batch) -> Numbers:
        values, mask = batch.values[self.column], self.column.mask
        masks = arrays.to_numbers(batch.values[mask].array) if self.states and mask else None
        return values.spread(self.holds_for(values.array, masks))

    def holds_for(self, array: pa.Array, masks: Numbers | None = None) -> Numbers:
        column, present, answered = self.column, is_present(array), is_answer(self.column, array)
        found = np.zeros(len(array), np.bool_)
        if column.is_text:
            array = array if column.level else trimmed(array)
        if self.codes:
            found |= self._is_listed(array) & present
        for span in self.ranges:
            found |= _is_within(array, span) & answered
        if self.negated:
            return ~found & answered
        for state in self.states:
            if state == NO_ANSWER:
                found |= present & ~answered
            elif masks is not None:
                found |= ~present & (masks == state)
            elif state == column.null_state:
                found |= ~present
        return found

    @cached_property
    def _texts(self) -> pa.Array:
        return arrays.from_texts([str(code) for code in self.codes])

    def _is_listed(self, array: pa.Array) -> Numbers:
        if self.column.is_text:
            return arrays.to_numbers(pc.is_in(array, self._texts))
        numbers = raw_numbers(array)
        if numbers.dtype.kind == "f":
            return np.isin(numbers, np.array(self.codes, float))
        largest = np.iinfo(numbers.dtype).max
        possible = [code for code in self.codes if isinstance(code, int) and abs(code) <= largest]
        return np.isin(numbers, np.array(possible, numbers.dtype), kind="sort")


class AnyOf(NamedTuple):
    """Holds where at least one of its conditions does."""

    conditions: tuple[Condition, ...]

    @property
    def columns(self) -> list[Column]:
        return [column for condition in self.conditions for column in condition.columns]

    def holds(self, batch: Batch) -> Numbers:
        found: Numbers = np.logical_or.reduce([own.holds(batch) for own in self.conditions])
        return found


def _is_within(array: pa.Array, span: Range) -> Numbers:
    ends = [end for end in span[:2] if end is not None]
    found = np.ones(len(array), np.bool_)
    if array.type != pa.string():
        numbers = raw_numbers(array)
        low = -math.inf if span.low is None else span.low
        high = math.inf if span.high is None else span.high
        found &= numbers >= low if span.includes_low else numbers > low
        found &= numbers <= high if span.includes_high else numbers < high
        return found
    if isinstance(ends[0], int):
        # As text, 10 would come before 9. Padded to one width, digits sort as their numbers do.
        found = _as_flags(pc.ascii_is_decimal(array))
        array = pc.ascii_ltrim(array, characters="0")
        width = max(pc.max(pc.binary_length(array)).as_py() or 0, *(len(str(end)) for end in ends))
        array = pc.ascii_lpad(array, width=width, padding="0")
        low_text, high_text = (None if end is None else str(end).zfill(width) for end in span[:2])
        span = span._replace(low=low_text, high=high_text)
    for end, compare in (
        (span.low, pc.greater_equal if span.includes_low else pc.greater),
        (span.high, pc.less_equal if span.includes_high else pc.less),
    ):
        if end is not None:
            found = found & _as_flags(compare(array, arrays.text_scalar(str(end))))
    return found


def _as_flags(results: pa.Array) -> Numbers:
    return arrays.to_numbers(pc.and_kleene(results, results.is_valid()))
