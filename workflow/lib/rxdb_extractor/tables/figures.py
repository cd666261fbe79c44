"""From sums to the figures that a table shows, without those that would give a small cell away.

A cell and a total are treated alike: each has sums, and among them how many hidden cells it holds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rxdb_extractor.query.columns import Columns
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.tables.amounts import DECIMALS, WEIGHTED, total_of
from rxdb_extractor.tables.cells import RECORDS, Cells
from rxdb_extractor.tables.headings import Heading

Sums = Mapping[str, Numbers]

HIDDEN = "hidden"
_HIDDEN_RECORDS = "hidden records"
_ANSWERS = "answers"
_HIDDEN_ANSWERS = "hidden answers"
ANSWER_CELLS = "answer cells"


@dataclass(frozen=True)
class Figures:
    is_weighted: bool
    means: Columns
    min_cell: int
    # Whether a reader can tell which cells are hidden from those that are empty.
    shows_zeros: bool

    def marked(self, cells: Cells, headings: Sequence[Heading]) -> Cells:
        """With the sums that say which cells are small, and which are answers."""
        sums, is_answer = dict(cells.sums), are_answers(cells, headings)
        sums[HIDDEN] = self._is_small(sums[RECORDS]) * 1.0
        sums[_HIDDEN_RECORDS] = sums[HIDDEN] * sums[RECORDS]
        sums[_HIDDEN_ANSWERS] = sums[HIDDEN] * is_answer
        sums[ANSWER_CELLS] = is_answer * 1.0
        sums[_ANSWERS] = total_of(sums, WEIGHTED if self.is_weighted else RECORDS) * is_answer
        for column in self.means.values():
            name = column.full_name
            sums[f"{name} hidden"] = self._is_small(sums[f"{name} valid"]) + sums[HIDDEN]
        return cells._replace(sums=sums)

    def counts(self, sums: Sums, whole: Sums) -> dict[str, pa.Array]:
        """`whole` has the sums of the whole table, as far as it is known."""
        shown = self._is_safe(sums[HIDDEN], whole)
        counts = {"count": arrays.from_numbers(sums[RECORDS].astype(np.int64), shown)}
        if self.is_weighted:
            counts["weighted"] = _rounded(total_of(sums, WEIGHTED), shown)
        return counts

    def percent(self, sums: Sums, base: Sums, whole: Sums) -> pa.Array:
        """The answers, as a share of those in the base."""
        shown = (sums[ANSWER_CELLS] > 0) & (base[_ANSWERS] != 0)
        for own in (sums, base):
            shown &= self._is_safe(own[_HIDDEN_ANSWERS], whole)
        return _rounded(100 * sums[_ANSWERS] / np.where(shown, base[_ANSWERS], 1), shown)

    def averages(self, sums: Sums) -> dict[str, pa.Array]:
        """A mean of a few answers nearly is those answers, so it is hidden like a small cell."""
        figures = {}
        for heading, column in self.means.items():
            name = column.full_name
            valid, shown = sums[f"{name} valid"], sums[f"{name} hidden"] == 0
            divisor = total_of(sums, f"{name} weight") if self.is_weighted else valid
            mean = total_of(sums, f"{name} sum") / np.where(divisor != 0, divisor, 1)
            figures[f"{heading}_mean"] = _rounded(mean, shown & (divisor != 0))
            figures[f"{heading}_valid"] = arrays.from_numbers(valid.astype(np.int64), shown)
        return figures

    def _is_small(self, counts: Numbers) -> Numbers:
        return (counts > 0) & (counts < self.min_cell)

    def _is_safe(self, hidden: Numbers, whole: Sums) -> Numbers:
        """A total is shown if it holds no hidden cell, or all of them and leaves each one open.

        Totals that each held some could be subtracted from each other.
        """
        cells, records = whole[HIDDEN].sum(), whole[_HIDDEN_RECORDS].sum()
        fewest = max(self.min_cell, cells + 1 if self.shows_zeros else 0)
        leaves_open = fewest <= records < cells * (self.min_cell - 1)
        safe: Numbers = (hidden == 0) | ((hidden == cells) & leaves_open)
        return safe


def are_answers(cells: Cells, headings: Sequence[Heading]) -> Numbers:
    """Whether none of a cell's values is missing, not applicable or a no-answer code."""
    found = np.ones(cells.length, np.bool_)
    for heading, key in zip(headings, cells.keys, strict=True):
        found &= heading.is_answer(key)
    return found


def summed(*parts: Sums) -> dict[str, Numbers]:
    """The sums of one cell that holds all of these."""
    return {name: np.array([sum(part[name].sum() for part in parts)]) for name in parts[0]}


def _rounded(numbers: Numbers, shown: Numbers) -> pa.Array:
    return arrays.from_numbers(np.round(numbers, DECIMALS) + 0.0, shown)
