"""Frequency tables: from what a user asks for to labelled rows, and what to know about them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rxdb_extractor.model.meanings import no_answer_codes
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.select import select
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch
from rxdb_extractor.query.weights import Weight, declared_weight, named_weight
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.amounts import WITHOUT_WEIGHT, amounts_of
from rxdb_extractor.tables.cells import RECORDS, Cells, count_cells, joined
from rxdb_extractor.tables.cuts import Cut
from rxdb_extractor.tables.figures import HIDDEN, Figures
from rxdb_extractor.tables.headings import Heading, area_names, choose_variables
from rxdb_extractor.tables.layouts import Layout
from rxdb_extractor.tables.tally import Tally
from rxdb_extractor.tables.zeros import check_size, count_areas, possible_cells

PERCENTS = ("row", "column", "total")


class TableRequest(NamedTuple):
    """Each option has one name, as a flag and in Python. A cut is `VAR=15,65` or `VAR=/5`."""

    entity: str
    by: Sequence[str] = ()
    where: str = ""
    across: str | None = None
    cut: Sequence[str] = ()
    mean: Sequence[str] = ()
    percent: str | None = None
    zeros: bool = False
    weight: str | None = None
    unweighted: bool = False
    min_cell: int | None = None


def declared_minimum(catalog: Catalog, table: Table) -> int:
    """The highest disclosure threshold of the entity and its ancestors."""
    lineage = map(catalog.dictionary.entity, catalog.dictionary.lineage(table.entity))
    return max(entity.disclosure_threshold for entity in lineage)


class Tabulation:
    """The records are counted at once. Take the `rows` before the facts and notes."""

    def __init__(self, store: Store, request: TableRequest, cores: int) -> None:
        catalog, table = store.catalog, store.catalog.table(request.entity)
        if request.percent not in (None, *PERCENTS):
            raise RxdbError(f"percent: choose from {', '.join(PERCENTS)}.")
        if request.min_cell is not None and not request.min_cell >= 1:
            raise RxdbError("min_cell: give a whole number from 1.")
        self._request = request
        self._weight = _weight(catalog, table, request)
        self._means = choose_variables(catalog, table, request.mean)
        for column in self._means.values():
            if column.is_text:
                raise RxdbError(f"{column.name} holds text, so it has no mean. Name a number.")
        self._min_cell = request.min_cell or declared_minimum(catalog, table)
        self._query = select(store, table, where=request.where, cores=cores)
        self._headings = _headings(self._query, request)
        by = self._headings[:-1] if request.across else self._headings
        shows_zeros = bool(request.zeros or request.across)
        self._figures = Figures(bool(self._weight.column), self._means, self._min_cell, shows_zeros)
        self.layout = Layout(by, self._figures, request.percent)
        self.rows = self._lay_out(self._count())

    def facts(self) -> Document:
        weight = self._weight.column
        return {
            "entity": self._query.table.entity,
            "where": self._request.where,
            "weight": weight.full_name if weight else None,
            "records_without_weight": self._without_weight() if weight else None,
            "min_cell": self._min_cell or None,
            "percent": self._request.percent,
            "complete": self._query.store.complete,
            "notes": self.notes(),
        }

    def notes(self) -> list[str]:
        """How to read the table, and then the cautions."""
        request, weight = self._request, self._weight.column
        notes = [f"Weighted by {weight.full_name}."] if weight else []
        others = "missing, not applicable and no answer are left out"
        if request.percent:
            base = "the total" if request.percent == "total" else f"each {request.percent}"
            base = base if len(self._headings) > 1 else "the total"
            notes.append(f"Percentages are of {base}, and of the answers only: {others}.")
            notes += self._categories_of_no_answer()
        if request.mean:
            notes.append(f"Means are of the answers only: {others}.")
        if self._min_cell > 1:
            notes.append(
                f"Counts under {self._min_cell} are pooled, and a figure that would give one away "
                "is left blank."
            )
        return [*notes, *self.cautions()]

    def cautions(self) -> list[str]:
        """What would mislead if it went unsaid."""
        cautions = [*self._query.notes, *self._weight.notes, *self._pooled_areas()]
        if self._weight.column and (count := self._without_weight()) != 0:
            number = f"Under {self._min_cell}" if count is None else f"{count:,}"
            cautions.append(
                f"{number} records have no usable weight. They are in the count, and in no "
                "weighted figure."
            )
        cautions += [
            f"{column.name} holds categories, so its mean is a mean of codes."
            for column in self._means.values()
            if column.is_categorical
        ]
        return [*cautions, *self._query.store.cautions]

    def _categories_of_no_answer(self) -> Iterator[str]:
        """A category such as "Ignorado" is in the percentages, like any other."""
        tested = {own.column for own in self._query.conditions if isinstance(own, Condition)}
        for column in (heading.column for heading in self._headings):
            if column.is_categorical and column.stored and column not in tested:
                found = no_answer_codes(column.stored.variable, column.stored.states)
                if codes := [f"{n:f}" for n in found if n not in column.stored.no_answer_codes]:
                    yield (
                        f"Every category of {column.name} counts as an answer. To leave out those "
                        f"that read as none, add the condition {column.name}!={','.join(codes)}."
                    )

    def _without_weight(self) -> int | None:
        # The rest of a table that was cut off still counts.
        deque(self.rows, maxlen=0)
        assert self.layout.whole
        count = int(self.layout.whole[WITHOUT_WEIGHT][0])
        return None if 0 < count < self._min_cell else count

    def _count(self) -> Iterator[Cells]:
        columns = [heading.column for heading in self._headings]
        weight, means = self._weight.column, list(self._means.values())

        def count(batch: Batch) -> Cells:
            cells = count_cells(batch, columns, amounts_of(batch, weight, means))
            return cells._replace(keys=list(map(Heading.grouped, self._headings, cells.keys)))

        query = self._query.of(*columns, *means, *([weight] if weight else []))
        tally, empty = Tally(), count(query.no_rows())
        # An empty table has its columns too, and with no variable it has its one cell.
        tally.add(empty if columns else Cells([], dict.fromkeys(empty.sums, np.zeros(1))))
        for cells in query.map(count):
            tally.add(cells)
        return tally.cells()

    def _lay_out(self, batches: Iterable[Cells]) -> Iterator[pa.RecordBatch]:
        request, headings, figures = self._request, self._headings, self._figures
        if not (request.zeros or request.percent or request.across):
            return self.layout.down(figures.marked(cells, headings) for cells in batches)
        parts = []
        for part in batches:
            parts.append(part)
            check_size(sum(part.length for part in parts))
        cells = joined(parts)
        # A value that only hidden cells have must not show as a row or a column of zeros.
        shown = cells.where(figures.marked(cells, headings).sums[HIDDEN] == 0)
        if request.zeros:
            cells = joined([cells, possible_cells(self._query, headings, shown)]).merged()
        cells = figures.marked(cells, headings)
        if not request.across:
            return self.layout.down([cells])
        listed = possible_cells(self._query, headings[-1:], shown._replace(keys=shown.keys[-1:]))
        return self.layout.across(cells, headings[-1], figures.marked(listed, headings[-1:]))

    def _pooled_areas(self) -> Iterator[str]:
        """An area's own code or name repeats under each parent, unlike its full code."""
        query, catalog = self._query, self._query.store.catalog
        named = [heading.column for heading in self._headings]
        named += [own.column for own in query.conditions if isinstance(own, Condition)]
        headings = [Heading(column.name, column) for column in dict.fromkeys(named)]
        if all(column.level or not catalog.entity(column.table).selectable for column in named):
            return
        places, areas = count_areas(query, headings) or ([], None)
        own_codes = [headings[place].column for place in places if not headings[place].column.level]
        if areas and own_codes and areas.sums[RECORDS].max() > 1:
            column = max(own_codes, key=lambda own: len(catalog.lineage(own.table)))
            if full := catalog.geography(query.table, column.table.entity):
                yield (
                    f"{column.name} is the same in several areas of {column.table.entity}, which "
                    f"are pooled here. To tell them apart, use the full code {full.name}."
                )


def _weight(catalog: Catalog, table: Table, request: TableRequest) -> Weight:
    if request.weight and request.unweighted:
        raise RxdbError("A table cannot have a weight and be unweighted. Ask for one of the two.")
    if request.weight:
        return Weight(named_weight(catalog, table, request.weight))
    return Weight() if request.unweighted else declared_weight(catalog, table)


def _headings(query: Query, request: TableRequest) -> list[Heading]:
    """Those of `by`, any variable that is only cut, and last the one that goes across."""
    catalog, table = query.store.catalog, query.table
    cuts: dict[Column, Cut] = {}
    cut_names = {}
    for text in request.cut:
        name, _, bounds = text.partition("=")
        column = catalog.find(table, name.strip())
        if column in cuts:
            raise RxdbError(f"{column.name} is cut twice. Give all its bounds at once.")
        cuts[column], cut_names[column] = Cut(column, bounds), name.strip()
    across = [request.across] if request.across else []
    counted = choose_variables(catalog, table, [*request.by, *across]).values()
    if across and len(choose_variables(catalog, table, across)) != 1:
        raise RxdbError("--across takes one variable.")
    names = [*request.by, *(name for c, name in cut_names.items() if c not in counted), *across]
    return [
        Heading(name, column, cuts.get(column), area_names(query, column))
        for name, column in choose_variables(catalog, table, names).items()
    ]
