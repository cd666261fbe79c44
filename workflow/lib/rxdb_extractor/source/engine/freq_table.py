"""The cells of a FREQ table, as Arrow arrays that are checked as they are read."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.states import MARGIN, MISSING, NOT_APPLICABLE, VALID
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.source.engine.protocol import RawTable
from rxdb_extractor.source.engine.spc import Program
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_ENTITY_ROWS

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, UnicodeError)

QUALIFY = "Run `rxdb qualify` to test this engine."
_DISCLOSURE_CONTROL = (
    "If the database has disclosure control or declares a weight, its records cannot be extracted."
)
WEIGHT = (
    "The likely cause is a weight that the dictionary declares. The engine applies it unasked, so "
    "its cells are not counts of records, and the records cannot be extracted through it."
)


class FreqTable:
    """A table without its margins. No message quotes a value: it would be someone's."""

    def __init__(self, program: Program, raw: RawTable) -> None:
        self.program = program
        self.labels = raw.labels
        rule = "margins are removed by mask"
        self._masks = [self._integers(column, rule, "a mask") for column in raw.masks]
        self.counts = self._integers(raw.counts, "counts are whole numbers", "a count", WEIGHT)
        rule = "values are of their variable's type"
        self._values = [
            self._array(column, rule, dimension.field)
            for column, dimension in zip(raw.values, program.dimensions, strict=True)
        ]
        # Margins are dropped as they are received, but for those whose masks come as reals.
        if any(MARGIN in mask for mask in self._masks):
            kept = np.flatnonzero(np.all([mask != MARGIN for mask in self._masks], axis=0))
            self._masks, self.counts = [mask[kept] for mask in self._masks], self.counts[kept]
            self._values = [arrays.take(values, kept) for values in self._values]

    def __len__(self) -> int:
        return len(self.counts)

    def broken(self, rule: str, finding: str, remedy: str = QUALIFY) -> RxdbError:
        return RxdbError(f"{self.program.place}: the rule '{rule}' is broken: {finding}. {remedy}")

    def require_single_counts(self) -> None:
        if others := np.count_nonzero(self.counts != 1):
            # A weight changes most cells, and disclosure control a few.
            cause = WEIGHT if 2 * others >= len(self) else _DISCLOSURE_CONTROL
            raise self.broken(
                "count == 1",
                f"{others:,} of {len(self):,} cells have another count",
                f"{cause} Otherwise check the profile's `parent_map` and `identity_scope`.",
            )

    def sequence(self, place: int) -> Numbers:
        rule, field = "sequences are exact positive integers", self.program.dimensions[place].field
        numbers = self._whole_numbers(self._concrete(place), rule, field)
        if outside := np.count_nonzero((numbers < 1) | (numbers > MAX_ENTITY_ROWS)):
            raise self.broken(rule, f"{field} is out of range in {outside:,} cells")
        return numbers.astype(np.int32)

    def code_number(self, place: int) -> Numbers:
        field = self.program.dimensions[place].field
        return self._whole_numbers(self._concrete(place), "area codes are whole numbers", field)

    def code(self, place: int) -> pa.Array:
        codes = self._concrete(place)
        if len(codes) and codes.type != pa.string():
            # As a number, a code has lost its leading zeros.
            field = self.program.dimensions[place].field
            raise self.broken("area codes are text", f"{field} came as {codes.type}")
        return _without_padding(codes.cast(pa.string()))

    def columns(self, place: int, column: StoredColumn, order: Numbers) -> dict[str, pa.Array]:
        """A variable's column and its mask column, with the cells in this order."""
        values, mask = self._variable(place, column)
        masks = {column.mask: arrays.from_numbers(mask[order])} if column.mask else {}
        return {column.variable.name: arrays.take(values, order)} | masks

    def _variable(self, place: int, column: StoredColumn) -> tuple[pa.Array, Numbers]:
        """The values, null where they are a state, and their masks."""
        given, name = self._masks[place], column.variable.name
        mask = np.where((given == VALID) | (given == NOT_APPLICABLE), given, MISSING).astype(
            np.int8
        )
        rule = "values are of their variable's type"
        try:
            values = _nulled(self._values[place], mask != VALID).cast(column.type)
        except _CONVERSION_ERRORS:
            remedy = "List the variable in `blocked_variables`."
            raise self.broken(rule, f"{name} is not all {column.variable.kind}", remedy) from None
        if absent := values.null_count - np.count_nonzero(mask):
            raise self.broken("valid cells have a value", f"{name} has none in {absent:,} cells")
        if column.type == "string":
            return _without_padding(values), mask
        for state, code in column.states.codes_by_mask.items():
            numbers = arrays.to_numbers(pc.fill_null(values, 0))
            mask[(numbers == float(code)) & (mask == VALID)] = state
            values = _nulled(values, mask != VALID)
        return values, mask

    def _concrete(self, place: int) -> pa.Array:
        values = self._values[place]
        if vague := max(np.count_nonzero(self._masks[place]), values.null_count):
            raise self.broken(
                "structural dimensions are concrete",
                f"{self.program.dimensions[place].field} has no valid value in {vague:,} cells",
                "Check the profile's `parent_map`.",
            )
        return values

    def _array(self, column: list[Any], rule: str, what: str) -> pa.Array:
        try:
            array = pa.array(column)
        except _CONVERSION_ERRORS:
            raise self.broken(rule, f"{what} comes in several types") from None
        if pa.types.is_nested(array.type):
            raise self.broken(rule, f"{what} is not a single value")
        return array

    def _integers(self, column: list[Any], rule: str, what: str, remedy: str = QUALIFY) -> Numbers:
        # Most columns of masks are all 0, and of counts all 1.
        if column[:1] in ([0], [1]) and column.count(column[0]) == len(column):
            return np.full(len(column), column[0], np.int64)
        return self._whole_numbers(self._array(column, rule, what), rule, what, remedy)

    def _whole_numbers(
        self, array: pa.Array, rule: str, what: str, remedy: str = QUALIFY
    ) -> Numbers:
        """Whole-valued reals count too, as some engines and R give those."""
        refusal = self.broken(rule, f"{what} is not always a whole number", remedy)
        if array.null_count or pa.types.is_boolean(array.type):
            raise refusal
        try:
            return arrays.to_numbers(array.cast(pa.int64()))
        except _CONVERSION_ERRORS:
            raise refusal from None


def _nulled(values: pa.Array, where: Numbers) -> pa.Array:
    if not where.any():
        return values
    return values.take(arrays.from_numbers(np.arange(len(values)), ~where))


def _without_padding(texts: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(texts, characters=" ")
