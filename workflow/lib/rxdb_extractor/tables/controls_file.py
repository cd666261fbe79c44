"""Read controls: official figures that a run has to meet."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.sheets import Row, parse_count, parse_number, read_sheet
from rxdb_extractor.model.columns import ColumnRef, find_table, link
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.condition_codes import KnownCodes
from rxdb_extractor.tables.conditions import Condition, columns_of, parse_conditions
from rxdb_extractor.tables.weights import resolve_weight


class Control(NamedTuple):
    place: str
    table: Table
    where: str
    conditions: list[Condition]
    weight: ColumnRef | None
    expected: Decimal


def read_controls(
    path: Path, contract: Contract, area_codes: Callable[[str], list[str] | None]
) -> list[Control]:
    """Refuse whatever can be found wrong before anything is extracted."""

    @cache
    def areas(level: str | None) -> KnownCodes:
        codes = area_codes(level) if level else None
        return KnownCodes(codes or [], all_areas=codes is not None)

    controls = []
    for row in read_sheet(path, ("entity", "where", "expected")).rows:
        control = _control(row, contract)
        conditions = [areas(c.level).settle(c) for c in control.conditions]
        controls.append(control._replace(conditions=conditions))
    if not controls:
        raise RxdbError(f"{path}: there is no control below the header. Add one, or unset it.")
    return controls


def _control(row: Row, contract: Contract) -> Control:
    place, cells = row
    try:
        table = find_table(contract, cells["entity"])
        weight = resolve_weight(contract, table, cells.get("weight"))
        conditions = parse_conditions(contract, table.entity, cells["where"], place)
        for column in (*columns_of(conditions), weight):
            if column and column.table is not table:
                link(contract, table, column.table)
    except RxdbError as error:
        raise RxdbError(f"{place}: {error}") from None
    expected = (parse_number if weight else parse_count)(cells["expected"], place)
    return Control(place, table, cells["where"], conditions, weight, Decimal(expected))
