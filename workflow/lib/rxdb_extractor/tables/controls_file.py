"""Read controls: official figures that a run has to meet."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.sheets import Row, parse_count, parse_number, read_sheet
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.query.areas import is_private
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.codes import KnownCodes
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.syntax import parse_conditions
from rxdb_extractor.query.weights import named_weight
from rxdb_extractor.support.errors import RxdbError


class Control(NamedTuple):
    place: str
    table: Table
    where: str
    conditions: list[Condition]
    weight: Column | None
    expected: Decimal


def read_controls(
    path: Path, contract: Contract, area_codes: Callable[[str], list[str] | None]
) -> list[Control]:
    """Refuse whatever can be found wrong before anything is extracted."""
    catalog = Catalog(contract)

    @cache
    def areas(level: str) -> tuple[KnownCodes | None, bool]:
        try:
            codes = area_codes(level)
        except RxdbError:
            # Below the scope codes may repeat, and a source does not list those.
            if not contract.dictionary.is_below(level, contract.identity_scope):
                raise
            codes = None
        return None if codes is None else KnownCodes(codes), is_private(catalog, level)

    def settled(condition: Condition) -> Condition:
        known, private = areas(condition.column.level) if condition.column.level else (None, False)
        return known.settle(condition, strict=True, private=private) if known else condition

    controls = []
    for row in read_sheet(path, ("entity", "where", "expected")).rows:
        control = _control(row, catalog)
        controls.append(control._replace(conditions=list(map(settled, control.conditions))))
    if not controls:
        raise RxdbError(f"{path}: there is no control below the header. Add one, or unset it.")
    return controls


def _control(row: Row, catalog: Catalog) -> Control:
    place, cells = row
    try:
        table = catalog.table(cells["entity"])
        weight = named_weight(catalog, table, cells["weight"]) if cells.get("weight") else None
        conditions = parse_conditions(catalog, table, cells["where"], place)
        for column in (*(condition.column for condition in conditions), weight):
            if column and not catalog.is_of_areas(column.table):
                catalog.sequence(table, column.table)
    except RxdbError as error:
        raise RxdbError(f"{place}: {error}") from None
    expected = (parse_number if weight else parse_count)(cells["expected"], place)
    return Control(place, table, cells["where"], conditions, weight, Decimal(expected))
