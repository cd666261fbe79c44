"""What Stata and SPSS need to know of each column before the first row is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.meanings import Value
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, VALID
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import Batch, is_present, raw_numbers
from rxdb_extractor.support.arrays import Numbers

# Why a cell holds no answer: one of a mask's two states, no known reason, or a no-answer code.
# Those codes are numbered from FIRST_NO_ANSWER, in ascending order.
UNKNOWN = 1
STATES = (NOT_APPLICABLE, MISSING)
FIRST_NO_ANSWER = 4

# Both programs keep their own missing values at the far ends of the doubles.
_MAX_DOUBLE = 2.0**1023
_MAX_EXACT_INTEGER = 2**53
SPSS_MISSING_VALUES = 3


@dataclass
class Extent:
    """What some rows of a column hold. The range of the answers always includes 0."""

    low: float = 0
    high: float = 0
    has_fractions: bool = False
    needs_double: bool = False
    infinite: int = 0
    text_bytes: int = 0
    characters: int = 0
    character_bytes: int = 1
    reasons: set[int] = field(default_factory=set)
    # Gap n lies just below the nth of the variable's sorted codes for no answer.
    answered_gaps: set[int] = field(default_factory=set)

    def include(self, other: "Extent") -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.has_fractions |= other.has_fractions
        self.needs_double |= other.needs_double
        self.infinite += other.infinite
        self.text_bytes = max(self.text_bytes, other.text_bytes)
        self.characters = max(self.characters, other.characters)
        self.character_bytes = max(self.character_bytes, other.character_bytes)
        self.reasons |= other.reasons
        self.answered_gaps |= other.answered_gaps


@dataclass
class Variable:
    """A column, under its name in the query. A number's mask is folded into it."""

    name: str
    column: Column
    # For a key, the columns of its scope code and its sequence number.
    key_parts: tuple[Column, ...] = ()
    extent: Extent = field(default_factory=Extent)

    @property
    def is_too_long(self) -> bool:
        """Whether it holds an integer that both programs would round, and so becomes text."""
        magnitude = max(-self.extent.low, self.extent.high)
        return self.column.type == "int64" and magnitude > _MAX_EXACT_INTEGER

    @property
    def is_text(self) -> bool:
        return self.column.is_text or self.is_too_long

    @cached_property
    def codes(self) -> dict[int, float]:
        """The dictionary's code for each reason."""
        stored = self.column.stored
        if stored is None:
            return {}
        no_answers = enumerate(sorted(stored.no_answer_codes), FIRST_NO_ANSWER)
        return {
            reason: json_number(code) or 0
            for reason, code in (*stored.states.codes_by_mask.items(), *no_answers)
            # Without a mask, nothing tells the two states apart.
            if reason not in STATES or self.column.mask or reason == self.column.null_state
        }

    @property
    def reason_labels(self) -> dict[int, str]:
        """For each reason that the dictionary declares or the rows have."""
        column = self.column
        return {
            reason: column.state_labels[reason]
            if reason in STATES
            else column.labels.get(self.codes[reason]) or f"No answer ({self.codes[reason]})"
            for reason in sorted({*self.codes, *self.extent.reasons})
        }

    @property
    def answer_labels(self) -> dict[Value, str]:
        no_answers = set(self.column.no_answer_codes)
        return {c: label for c, label in self.column.labels.items() if c not in no_answers}

    def numbers(self, batch: Batch) -> tuple[Numbers, Numbers]:
        """Each row's answer, or 0, and the reason for which it has none, or VALID."""
        values, mask = batch.values[self.column], self.column.mask
        numbers = values.each(raw_numbers)
        reasons = np.zeros(len(numbers), np.min_scalar_type(max(self.codes, default=0)))
        if values.array.null_count:
            reasons += ~values.each(is_present)
            if mask in batch.values:
                np.maximum(
                    reasons, batch.values[mask].each(raw_numbers).view(np.uint8), out=reasons
                )
            elif self.column.null_state in self.codes:
                reasons *= self.column.null_state
        for reason, code in self.codes.items():
            if reason >= FIRST_NO_ANSWER:
                reasons[(numbers == code) & (reasons == VALID)] = reason
        if self.column.type == "double":
            reasons[~(np.abs(numbers) < _MAX_DOUBLE) & (reasons == VALID)] = UNKNOWN
            return np.where(reasons, 0, numbers), reasons
        return (numbers * (reasons == VALID) if reasons.any() else numbers), reasons

    def texts(self, batch: Batch) -> pa.Array:
        return batch.values[self.column].expanded().cast(pa.string())

    def measured_columns(self, needs_ranges: bool) -> list[Column]:
        """Those that `measure` has to read. With none, the dictionary says all that is needed."""
        column = self.column
        if self.key_parts:
            return list(self.key_parts)
        if column.mask and not self.codes.keys() >= set(STATES):
            return [column, column.mask]
        is_plain = column.type in ("int8", "int16", "int32") and not self._may_need_a_range
        return [] if is_plain and not needs_ranges else [column]

    @property
    def _may_need_a_range(self) -> bool:
        return len({*STATES, *self.codes}) > SPSS_MISSING_VALUES

    def measure(self, batch: Batch) -> Extent:
        if self.key_parts:
            # These are far quicker to read than the key, which is `<scope code>:<sequence>`.
            codes, sequence = (batch.values[part] for part in self.key_parts)
            last = sequence.each(raw_numbers).max()
            return Extent(text_bytes=_measure_texts(codes.distinct()).text_bytes + len(f":{last}"))
        if self.column.is_text:
            return _measure_texts(self.texts(batch))
        numbers, reasons = self.numbers(batch)
        extent = Extent(min(0, numbers.min().item()), max(0, numbers.max().item()))
        if reasons.any():
            extent.reasons = {r for r in {*STATES, *self.codes} if (reasons == r).any()}
        if self._may_need_a_range:
            gaps = np.searchsorted(sorted(self.codes.values()), numbers[reasons == VALID])
            extent.answered_gaps = set(np.flatnonzero(np.bincount(gaps)).tolist())
        if self.column.type == "double":
            stored, present = map(batch.values[self.column].each, (raw_numbers, is_present))
            extent.infinite = int(np.count_nonzero(present & (np.abs(stored) >= _MAX_DOUBLE)))
            extent.has_fractions = bool((np.trunc(numbers) != numbers).any())
            with np.errstate(over="ignore"):
                extent.needs_double = bool((numbers.astype(np.float32) != numbers).any())
        elif self.column.type == "int64":
            extent.text_bytes = extent.characters = len(str(np.iinfo(np.int64).min))
        return extent


def measure_variables(query: Query, *, needs_ranges: bool) -> tuple[list[Variable], int]:
    """Read what it takes to size the query's variables. Also gives its number of rows."""
    masks = {column.mask for column in query.columns.values()}
    variables = [Variable(name, c, _key_parts(query, c)) for name, c in query.columns.items()]
    measured = [v for v in variables if v.column not in masks and v.measured_columns(needs_ranges)]
    columns = (column for v in measured for column in v.measured_columns(needs_ranges))

    def measure(batch: Batch) -> tuple[int, list[Extent]]:
        return batch.length, [variable.measure(batch) for variable in measured]

    rows = 0
    for count, extents in query.of(*columns, masks=False).map(measure):
        rows += count
        for variable, extent in zip(measured, extents, strict=True):
            variable.extent.include(extent)
    folded = masks - {variable.column.mask for variable in measured if variable.is_text}
    return [variable for variable in variables if variable.column not in folded], rows


def _key_parts(query: Query, column: Column) -> tuple[Column, ...]:
    for key in column.table.keys:
        if key.output_field == column.name:
            names = query.store.contract.scope_field, key.sequence_field
            return tuple(query.store.catalog.columns(column.table)[name.upper()] for name in names)
    return ()


def notes_on(variable: Variable) -> Iterator[str]:
    if variable.is_too_long:
        yield "is written as text, as its longest integers would be rounded"
    if count := variable.extent.infinite:
        yield f"has infinite values, which are written as missing: {count:,} of them"


def _measure_texts(texts: pa.Array) -> Extent:
    longest = pc.max(pc.binary_length(texts)).as_py() or 0
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    # In UTF-8, a character's first byte tells its length.
    widest = 1 + int(np.searchsorted([0xC0, 0xE0, 0xF0], data.max(initial=0), "right"))
    characters = longest if widest == 1 else pc.max(pc.utf8_length(texts)).as_py() or 0
    return Extent(text_bytes=longest, characters=characters, character_bytes=widest)
