"""Lay cells out as rows, or with one variable across the columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.cells import Cells, joined
from rxdb_extractor.tables.figures import ANSWER_CELLS, HIDDEN, Figures, Sums, are_answers, summed
from rxdb_extractor.tables.headings import Heading
from rxdb_extractor.tables.zeros import check_size

TOTAL = "Total"
_MAX_COLUMNS = 1000

# A result's columns, each with the name that it would like to have.
Named = list[tuple[str, pa.Array]]


@dataclass
class Layout:
    """`by` are the variables down the side. `percent` is `row`, `column`, `total` or None."""

    by: Sequence[Heading]
    figures: Figures
    percent: str | None
    # Once all rows are given, the sums of the whole table; and its Total, if that is no row.
    whole: Sums | None = None
    total: list[pa.RecordBatch] = field(default_factory=list)

    @property
    def side_columns(self) -> int:
        return sum(1 + heading.is_labelled for heading in self.by)

    def down(self, batches: Iterable[Cells]) -> Iterator[pa.RecordBatch]:
        """A row for each cell. Percentages need all the cells in one batch."""
        wholes, pools = [], []
        for cells in batches:
            whole, is_hidden = summed(cells.sums), cells.sums[HIDDEN] > 0
            base = self._bases(cells) if self.percent else cells.sums
            # With no variable to give away, a small count keeps its row and is left blank.
            rows = np.flatnonzero(~is_hidden | (not self.by))
            shown = cells.at(rows)
            figures = self._figures(shown.sums, _at(base, rows), whole)
            yield self._batch([*self._side(shown), *figures])
            wholes.append(whole)
            pools.append(summed(cells.where(is_hidden).sums))
        self.whole, pool = summed(*wholes), summed(*pools)
        is_of_total = self.percent == "total" or len(self.by) < 2
        base = self.whole if is_of_total else {name: 0 * own for name, own in pool.items()}
        if self.by and pool[HIDDEN][0]:
            figures = self._figures(pool, base, self.whole)
            yield self._batch([*self._named_side(cells, self._pool_name), *figures])
        if self.by:
            figures = self._figures(self.whole, base, self.whole)
            self.total.append(self._batch([*self._named_side(cells, TOTAL), *figures]))

    def across(self, cells: Cells, heading: Heading, listed: Cells) -> Iterator[pa.RecordBatch]:
        """The last key goes across, with a column for each `listed` value, and totals."""
        rows, row_of = cells.by(range(len(self.by)))
        values, column_of = joined([cells._replace(keys=cells.keys[-1:]), listed]).by([0])
        shown_columns = np.unique(column_of[cells.length :])
        if len(shown_columns) > _MAX_COLUMNS:
            raise RxdbError(
                f"--across: {heading.name} has over {_MAX_COLUMNS:,} values. Group them with "
                "--cut, or put it under --by."
            )
        # Values that only hidden cells have get no column, and share the one before the totals.
        width = len(shown_columns) + 1
        place = np.full(values.length, width - 1)
        place[shown_columns] = np.arange(width - 1)
        check_size(rows.length * width)
        places = row_of * width + place[column_of[: cells.length]]
        grid = {
            name: _with_totals(np.bincount(places, own, rows.length * width).reshape(-1, width))
            for name, own in cells.sums.items()
        }
        # An empty cell is 0% if its row and its column are answers.
        in_row = are_answers(rows, self.by)
        in_column = np.append(are_answers(values.at(shown_columns), [heading]), False)
        grid[ANSWER_CELLS] = _with_totals(np.outer(in_row, in_column))
        self.whole = {name: own[-1:, -1] for name, own in grid.items()}
        names = [*_column_names(heading, values.at(shown_columns)), TOTAL]

        kept = np.unique(row_of[cells.sums[HIDDEN] == 0]) if self.by else np.zeros(0, int)
        if self.by:
            yield self._batch([*self._side(rows.at(kept)), *self._across(grid, kept, names)])
        totals = self._across(grid, np.array([-1]), names)
        if self.by and self.whole[HIDDEN][0]:
            pool = self.figures.counts(summed(cells.where(cells.sums[HIDDEN] > 0).sums), self.whole)
            blanks = [(name, pa.nulls(1, own.type)) for name, own in totals]
            blanks[len(names) - 1] = (TOTAL, list(pool.values())[-1])
            yield self._batch([*self._named_side(rows, self._pool_name), *blanks])
        yield self._batch([*self._named_side(rows, TOTAL), *totals])

    def _across(self, grid: Sums, rows: Numbers, names: list[str]) -> Named:
        """Each column's count or weighted total, then the percentages, then the means."""
        assert self.whole
        counts: Named = []
        percents: Named = []
        averages: Named = []
        for place, name in zip([*range(len(names) - 1), -1], names, strict=True):
            sums = {key: own[rows, place] for key, own in grid.items()}
            *unweighted, amount = self.figures.counts(sums, self.whole).values()
            counts.append((name, amount))
            if self.percent:
                base_rows = rows if self.percent == "row" else np.full(len(rows), -1)
                base_place = place if self.percent == "column" and self.by else -1
                base = {key: own[base_rows, base_place] for key, own in grid.items()}
                percents.append((f"{name}_percent", self.figures.percent(sums, base, self.whole)))
            prefix = f"{name}_" if place >= 0 else ""
            averages += [(prefix + key, own) for key, own in self.figures.averages(sums).items()]
        return [*counts, *(("count", own) for own in unweighted), *percents, *averages]

    @property
    def _pool_name(self) -> str:
        return f"Cells under {self.figures.min_cell}, pooled"

    def _bases(self, cells: Cells) -> Sums:
        """The last variable stands for the columns, and the others for the rows."""
        last = len(self.by) - 1
        places = {"row": range(last), "column": [last] if last > 0 else []}
        totals, total_of = cells.by(places.get(str(self.percent), []))
        return _at(totals.sums, total_of)

    def _figures(self, sums: Sums, base: Sums, whole: Sums) -> Named:
        figures = self.figures.counts(sums, whole)
        if self.percent:
            figures["percent"] = self.figures.percent(sums, base, whole)
        return list((figures | self.figures.averages(sums)).items())

    def _side(self, cells: Cells) -> Named:
        side = []
        for heading, key in zip(self.by, cells.keys, strict=True):
            values, labels = heading.shown(key)
            side.append((heading.name, values))
            side += [(f"{heading.name}_label", labels)] * heading.is_labelled
        return side

    def _named_side(self, like: Cells, name: str) -> Named:
        """One row whose name is the first variable's label, or stands in place of its value."""
        side = [(own, pa.nulls(1, v.type)) for own, v in self._side(like.at(np.zeros(0, int)))]
        if side:
            place = int(self.by[0].is_labelled)
            side[place] = (side[place][0], arrays.from_texts([name]))
        return side

    def _batch(self, columns: Named) -> pa.RecordBatch:
        """Variables keep their names. Any other column gains a `_` until its name is its own."""
        headings = [heading.name for heading in self.by]
        names, taken = [], {name.upper() for name in headings}
        for place, (name, _) in enumerate(columns):
            is_heading = place < self.side_columns and name in headings and name not in names
            while not is_heading and name.upper() in taken:
                name += "_"
            names.append(name)
            taken.add(name.upper())
        return pa.RecordBatch.from_arrays([values for _, values in columns], names)


def _at(sums: Sums, rows: Numbers) -> Sums:
    return {name: own[rows] for name, own in sums.items()}


def _with_totals(grid: Numbers) -> Numbers:
    grid = np.column_stack([grid, grid.sum(axis=1)])
    return np.vstack([grid, grid.sum(axis=0)]).astype(np.float64)


def _column_names(heading: Heading, values: Cells) -> list[str]:
    """Each value's label, or else the value. A shared label gains its code."""
    codes, labels = (own.to_pylist() for own in heading.shown(values.keys[0]))
    uses = Counter([*labels, TOTAL])
    return [
        str(code)
        if not label
        else label
        if uses[label] == 1 or code is None
        else f"{label} ({code})"
        for code, label in zip(codes, labels, strict=True)
    ]
