"""Judge controls against a run's files."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from rxdb_extractor.model.columns import ColumnRef, resolve_column
from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.tables import Table
from rxdb_extractor.stored.run import StoredRun
from rxdb_extractor.support import sql
from rxdb_extractor.support.documents import Document
from rxdb_extractor.tables.aggregation import Aggregator, Query, aggregating
from rxdb_extractor.tables.condition_codes import area_codes_column, settle_codes
from rxdb_extractor.tables.conditions import Comparison, Condition, columns_of
from rxdb_extractor.tables.controls_file import Control
from rxdb_extractor.tables.weights import weighted_total

_MAX_LISTED_MISSES = 20


class _Total(NamedTuple):
    """The records that meet some conditions, or the sum of their weights."""

    table: Table
    conditions: Sequence[Condition]
    weight: ColumnRef | None = None


class _Shape(NamedTuple):
    """What totals share when one count serves them all, however many they are."""

    comparisons: tuple[Comparison, ...]
    weight: ColumnRef | None


def judge_controls(run: StoredRun, controls: Sequence[Control], cores: int) -> Document:
    """The content of controls.json."""
    with aggregating(run, cores) as aggregator:
        settled = settle_codes(aggregator, [c for control in controls for c in control.conditions])
        totals = [
            _Total(control.table, [settled[c] for c in control.conditions], control.weight)
            for control in controls
        ]
        observed = _add_up(aggregator, totals)
        covered = _are_covered(aggregator, totals)
    results = list(map(_result, controls, observed, covered))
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


def _result(control: Control, observed: Decimal, covered: bool) -> Document:
    # A published total is rounded to the digits that it shows.
    tolerance = Decimal("0.5").scaleb(int(control.expected.as_tuple().exponent))
    is_met = abs(observed - control.expected) <= tolerance
    return {
        "entity": control.table.entity,
        "where": control.where,
        "weight": control.weight.name if control.weight else None,
        "expected": json_number(control.expected),
        "observed": weighted_total(observed) if covered else None,
        "status": ("pass" if is_met else "fail") if covered else "not_judged",
        "detail": None if covered else "it may count records of areas that were not extracted",
    }


def _add_up(
    aggregator: Aggregator, totals: Sequence[_Total], outside: ColumnRef | None = None
) -> list[Decimal]:
    """With `outside`, only the rows in which that column is no partition's code."""
    numbers: dict[Table, dict[_Shape, list[int]]] = {}
    for number, (table, conditions, weight) in enumerate(totals):
        shape = _Shape(tuple(condition.comparison for condition in conditions), weight)
        numbers.setdefault(table, {}).setdefault(shape, []).append(number)
    sums = [Decimal(0)] * len(totals)
    for table, shapes in numbers.items():
        queries = [
            _query(aggregator, {number: totals[number] for number in alike}, outside)
            for alike in shapes.values()
        ]
        for kept in aggregator.count(table, queries):
            for number, amount in aggregator.fetch(
                f"SELECT number, sum(amount) FROM {kept} GROUP BY number"
            ):
                sums[number] = Decimal(amount or 0)
    return sums


def _query(aggregator: Aggregator, alike: dict[int, _Total], outside: ColumnRef | None) -> Query:
    _, conditions, weight = next(iter(alike.values()))
    by, where = columns_of(conditions), "true"
    if outside:
        codes = (partition.code for partition in aggregator.run.partitions)
        where = f"NOT {sql.among(f'value{len(by)}', codes)}"
        by.append(outside)
    operands = aggregator.store(
        [(number, *(c.operand for c in total.conditions)) for number, total in alike.items()]
    )
    tests = [c.comparison.as_sql(by, f"col{place}") for place, c in enumerate(conditions, 1)]
    keep = (
        f"SELECT col0 AS number, sum({'weighted' if weight else 'records'}) AS amount "
        f"FROM cells JOIN {operands} ON {' AND '.join(tests) or 'true'} GROUP BY number"
    )
    return Query(by, weight, where, keep)


def _are_covered(aggregator: Aggregator, totals: Sequence[_Total]) -> list[bool]:
    """Whether the run holds every record that each total could count."""
    run = aggregator.run
    records = run.manifest.coverage.records
    partial = {entity for entity, n in records.items() if n.extracted != n.in_source}
    doubtful = {n: total for n, total in enumerate(totals) if total.table.entity in partial}
    for find_covered in (_in_extracted_areas, _in_one_partition):
        for number in find_covered(aggregator, doubtful):
            del doubtful[number]
    return [number not in doubtful for number in range(len(totals))]


def _in_extracted_areas(aggregator: Aggregator, totals: dict[int, _Total]) -> list[int]:
    """Those whose conditions on areas hold in no area outside the run."""
    contract = aggregator.run.contract
    scope = area_codes_column(contract, contract.identity_scope)
    selection = area_codes_column(contract, contract.selection_entity)
    if scope is None or selection is None:
        return []
    areas = scope.table

    def on_areas(condition: Condition) -> Condition | None:
        if condition.column.table in contract.area_tables:
            return condition
        if condition.level not in areas.geography.values():
            return None
        column = resolve_column(contract, areas.entity, condition.column.name)
        return condition._replace(comparison=condition.comparison._replace(column=column))

    asked = [
        _Total(areas, list(filter(None, map(on_areas, total.conditions))))
        for total in totals.values()
    ]
    absent = _add_up(aggregator, asked, resolve_column(contract, areas.entity, selection.name))
    return [number for number, count in zip(totals, absent, strict=True) if not count]


def _in_one_partition(aggregator: Aggregator, totals: dict[int, _Total]) -> list[int]:
    """Those that name a partition, or an area within one. This needs no list of the areas."""
    contract = aggregator.run.contract
    selection = contract.selection_entity
    codes = {partition.code for partition in aggregator.run.partitions}
    named, inner = set(), []
    for number, total in totals.items():
        for condition in total.conditions:
            if condition.level == selection and condition.code in codes:
                named.add(number)
            elif (
                condition.code
                and condition.level
                and contract.dictionary.is_below(condition.level, selection)
            ):
                inner.append((number, _Total(total.table, [condition])))
    present = _add_up(aggregator, [total for _, total in inner])
    return list(named | {number for (number, _), n in zip(inner, present, strict=True) if n})
