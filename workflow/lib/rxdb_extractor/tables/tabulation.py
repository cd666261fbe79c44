"""Frequency tables, with labels."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rxdb_extractor.contract.names import ColumnNames
from rxdb_extractor.model.columns import ColumnRef, resolve_column
from rxdb_extractor.model.meanings import Value, category_labels
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.aggregation import (
    STATE_LABELS,
    Aggregator,
    Query,
    cell_columns,
    possible_states,
)
from rxdb_extractor.tables.condition_codes import settle_codes
from rxdb_extractor.tables.conditions import all_hold, columns_of, parse_conditions
from rxdb_extractor.tables.weights import weighted_total

Cell = Value | None


class Tabulation(NamedTuple):
    """`rows` streams while the aggregator is open. A suppressed row's totals are None."""

    header: list[str]
    rows: Iterator[list[Cell]]


class _Variable(NamedTuple):
    """A column to count by. An area's name is counted along with its code, as the label."""

    heading: str
    column: ColumnRef
    labels: dict[Value, str]
    area_name: ColumnRef | None

    @property
    def is_labelled(self) -> bool:
        return bool(self.labels or self.area_name or possible_states(self.column))


def resolve_columns(contract: Contract, table: Table, names: Sequence[str]) -> list[ColumnRef]:
    columns = [resolve_column(contract, table.entity, name) for name in names]
    for place, column in enumerate(columns):
        if column in columns[:place]:
            raise RxdbError(f"--by names {column.name} twice. Name each variable once.")
    return columns


def filtered(aggregator: Aggregator, table: Table, by: Sequence[ColumnRef], where: str) -> Query:
    """A count by these columns, and after them by those that only `where` names."""
    parsed = parse_conditions(aggregator.run.contract, table.entity, where, "--where")
    conditions = list(settle_codes(aggregator, parsed).values())
    columns = [*by, *(column for column in columns_of(conditions) if column not in by)]
    return Query(columns, where=all_hold(conditions, columns))


def declared_minimum(contract: Contract, table: Table) -> int:
    """The highest disclosure threshold of the entity and its ancestors."""
    lineage = map(contract.dictionary.entity, contract.dictionary.lineage(table.entity))
    return max(entity.disclosure_threshold for entity in lineage)


def tabulate(
    aggregator: Aggregator,
    table: Table,
    by: Sequence[str],
    where: str,
    weight: ColumnRef | None,
    min_cell: int,
) -> Tabulation:
    contract = aggregator.run.contract
    variables = [
        _variable(contract, table, name, column)
        for name, column in zip(by, resolve_columns(contract, table, by), strict=True)
    ]
    columns = [v.column for v in variables] + [v.area_name for v in variables if v.area_name]
    keys = cell_columns(len(columns))
    sums = ", ".join([*keys, "coalesce(sum(records), 0) AS records", "sum(weighted) AS weighted"])
    query = filtered(aggregator, table, columns, where)
    keep = f"SELECT {sums} FROM cells GROUP BY ALL"
    [kept] = aggregator.count(table, [query._replace(weight=weight, keep=keep)])
    cells = aggregator.fetch(f"SELECT {sums} FROM {kept} GROUP BY ALL ORDER BY ALL")
    names = ColumnNames(contract.dictionary, (variable.heading for variable in variables))
    header = []
    for variable in variables:
        header.append(variable.heading)
        header += [names.get(f"{variable.heading}_label")] if variable.is_labelled else []
    header += map(names.get, ["count", "weighted"] if weight else ["count"])
    return Tabulation(header, _rows(cells, variables, weight is not None, min_cell))


def _variable(contract: Contract, table: Table, name: str, column: ColumnRef) -> _Variable:
    heading = f"{column.table.entity}.{column.name}" if "." in name else column.name
    labels = category_labels(column.stored) if column.stored else {}
    area_name = None
    if level := column.table.geography.get(column.name):
        entity = contract.dictionary.entity(level)
        if variable := entity.find(entity.label_variable):
            area_name = resolve_column(contract, table.entity, f"{level}.{variable.name}")
    return _Variable(heading, column, labels, area_name)


def _rows(
    cells: Iterator[tuple[Any, ...]], variables: list[_Variable], is_weighted: bool, min_cell: int
) -> Iterator[list[Cell]]:
    labelled = [variable.is_labelled for variable in variables]
    for *keys, records, weighted in cells:
        row: list[Cell] = []
        area_names = iter(keys[2 * len(variables) + 1 :: 2])
        for place, variable in enumerate(variables):
            state, value = keys[2 * place], keys[2 * place + 1]
            row.append(value)
            if variable.area_name:
                row.append(next(area_names))
            elif labelled[place]:
                row.append(STATE_LABELS.get(state) or variable.labels.get(value))
        totals = [records, weighted_total(weighted)] if is_weighted else [records]
        yield row + ([None] * len(totals) if 0 < records < min_cell else totals)
