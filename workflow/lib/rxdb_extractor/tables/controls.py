"""Judge controls against a run's files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.areas import extracted_areas, known_areas, restated
from rxdb_extractor.query.codes import KnownCodes
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.conditions import Condition, Operand
from rxdb_extractor.query.run_store import RunStore
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.select import settle_texts
from rxdb_extractor.query.values import Batch, Values, trimmed
from rxdb_extractor.stored.run import StoredRun
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.documents import Document
from rxdb_extractor.tables.amounts import DECIMALS, WEIGHTED, WITHOUT_WEIGHT, amounts_of, total_of
from rxdb_extractor.tables.cells import RECORDS, Cells, as_batch, count_cells
from rxdb_extractor.tables.controls_file import Control
from rxdb_extractor.tables.tally import Tally

_MAX_LISTED_MISSES = 20


class _Total(NamedTuple):
    """The records that meet some conditions, or the sum of their weights."""

    table: Table
    conditions: Sequence[Condition]
    weight: Column | None = None


class _Count(NamedTuple):
    """One count serves all the totals that look at the same columns, however many they are."""

    columns: tuple[Column, ...]
    weight: Column | None

    def cells(self, batch: Batch) -> Cells:
        return count_cells(batch, self.columns, amounts_of(batch, self.weight, ()))


def judge_controls(run: StoredRun, controls: Sequence[Control], cores: int) -> Document:
    """The content of controls.json."""
    store = RunStore(run.root, run)
    conditions = [condition for control in controls for condition in control.conditions]
    present = _present_areas(store, conditions)
    whole = Query(store, store.contract.tables[0], cores=cores)
    texts = iter(settle_texts(whole, [c for c in conditions if not c.column.level]))

    def settled(condition: Condition) -> Condition:
        level = condition.column.level
        return present[level].settle(condition, strict=False) if level else next(texts)

    totals = [_Total(c.table, list(map(settled, c.conditions)), c.weight) for c in controls]
    covered = _are_covered(store, totals, present)
    results = list(map(_result, controls, _add_up(whole, totals), covered))
    statuses = Counter(result["status"] for result in results)
    return {
        "passed": statuses["pass"],
        "failed": statuses["fail"],
        "not_judged": statuses["not_judged"],
        "controls": results,
    }


def describe_misses(controls: Sequence[Control], judged: Document) -> str:
    misses = [
        f"{control.place}: {result['entity']} {result['where'] or '(all)'} expects "
        f"{result['expected']:,} and has {result['observed']:,}"
        for control, result in zip(controls, judged["controls"], strict=True)
        if result["status"] == "fail"
    ]
    if len(misses) > _MAX_LISTED_MISSES:
        misses[_MAX_LISTED_MISSES:] = [f"and {len(misses) - _MAX_LISTED_MISSES:,} more"]
    return f"{judged['failed']:,} of {len(controls):,} controls are not met. {'; '.join(misses)}."


def _result(control: Control, sums: Numbers, covered: bool) -> Document:
    observed = Decimal(f"{sums[0]:.{DECIMALS}f}")
    # A published total is rounded to the digits that it shows.
    tolerance = Decimal("0.5").scaleb(int(control.expected.as_tuple().exponent))
    is_met = abs(observed - control.expected) <= tolerance
    detail = f"{sums[1]:,.0f} records have no usable weight" if sums[1] else None
    return {
        "entity": control.table.entity,
        "where": control.where,
        "weight": control.weight.name if control.weight else None,
        "expected": json_number(control.expected),
        "observed": json_number(observed) if covered else None,
        "status": ("pass" if is_met else "fail") if covered else "not_judged",
        "detail": detail if covered else "it may count records of areas that were not extracted",
    }


def _add_up(query: Query, totals: Sequence[_Total]) -> Numbers:
    """Each total's amount, and its records with no usable weight. Each table is read once."""
    numbers: dict[Table, dict[_Count, list[int]]] = {}
    for number, (table, conditions, weight) in enumerate(totals):
        columns = sorted({own.column for own in conditions}, key=lambda own: own.full_name)
        numbers.setdefault(table, {}).setdefault(_Count(tuple(columns), weight), []).append(number)
    found = np.zeros((len(totals), 2))
    for table, counts in numbers.items():
        for count, cells in _count_all(replace(query, table=table), list(counts)):
            matcher = _Matcher(as_batch(cells, count.columns))
            for number in counts[count]:
                rows = matcher.rows_meeting(totals[number].conditions)
                sums = {name: own[rows].sum() for name, own in cells.sums.items()}
                amount = total_of(sums, WEIGHTED if count.weight else RECORDS)
                found[number] += amount, sums.get(WITHOUT_WEIGHT, 0)
    return found


def _count_all(query: Query, counts: list[_Count]) -> Iterator[tuple[_Count, Cells]]:
    columns = (column for count in counts for column in (*count.columns, count.weight) if column)
    tallies = {count: Tally() for count in counts}
    for parts in query.of(*columns).map(lambda batch: [count.cells(batch) for count in counts]):
        for tally, cells in zip(tallies.values(), parts, strict=True):
            tally.add(cells)
    return ((count, cells) for count, tally in tallies.items() for cells in tally.cells())


class _Matcher:
    """Finds the cells that meet conditions. A control for each area must not look at them all."""

    def __init__(self, cells: Batch) -> None:
        self._cells = cells
        self._indexes: dict[Column, dict[Operand, list[int]]] = {}

    def rows_meeting(self, conditions: Sequence[Condition]) -> Numbers:
        listing = [condition for condition in conditions if condition.only_lists_codes]
        first = max(listing, key=lambda own: len(self._index(own.column)), default=None)
        if first is None:
            rows = np.arange(self._cells.length)
        else:
            index = self._index(first.column)
            rows = np.array([row for code in set(first.codes) for row in index.get(code, ())], int)
        for condition in conditions:
            if condition is not first and len(rows):
                values = {c: self._cells.values[c].at(rows).expanded() for c in condition.columns}
                some = Batch(len(rows), {column: Values(own) for column, own in values.items()})
                rows = rows[condition.holds(some)]
        return rows

    def _index(self, column: Column) -> dict[Operand, list[int]]:
        if column not in self._indexes:
            values = self._cells.values[column].array
            values = trimmed(values) if column.is_text and not column.level else values
            index = self._indexes[column] = {}
            for row, value in enumerate(values.to_pylist()):
                index.setdefault(value, []).append(row)
        return self._indexes[column]


def _present_areas(store: RunStore, conditions: Sequence[Condition]) -> dict[str, KnownCodes]:
    wanted: dict[str, set[str]] = {}
    for condition in conditions:
        if condition.column.level:
            wanted.setdefault(condition.column.level, set()).update(map(str, condition.codes))
    return {level: known_areas(store, level, codes) for level, codes in wanted.items()}


def _are_covered(
    store: RunStore, totals: Sequence[_Total], present: dict[str, KnownCodes]
) -> list[bool]:
    """Whether the run holds every record that each total could count."""
    catalog, contract = store.catalog, store.contract
    records = store.run.manifest.coverage.records
    partial = {entity for entity, n in records.items() if n.extracted != n.in_source}
    area_levels = {table.entity for table in contract.area_tables}

    def names_whole_areas(condition: Condition) -> bool:
        """Within a partition, an area that has any record in the run has them all there."""
        level = condition.column.level
        if level is None or level in area_levels or not condition.only_lists_codes:
            return False
        is_inside = contract.selection_entity in catalog.dictionary.lineage(level)
        return is_inside and present[level].codes.issuperset(map(str, condition.codes))

    covered = [
        total.table.entity not in partial or any(map(names_whole_areas, total.conditions))
        for total in totals
    ]
    scope = catalog.tables.get(contract.identity_scope)
    doubtful = [number for number, is_covered in enumerate(covered) if not is_covered]
    if scope and doubtful:
        # The others are covered if their conditions on areas hold in no area outside the run.
        outside = [replace(own, negated=True) for own in extracted_areas(store, scope)]
        on_areas = [
            _Total(
                scope, [own for c in totals[n].conditions if (own := restated(catalog, c, scope))]
            )
            for n in doubtful
        ]
        counts = _add_up(Query(store, scope, {}, outside), on_areas)[:, 0]
        for number, count in zip(doubtful, counts, strict=True):
            covered[number] = not count
    return covered
