"""Match the codes in conditions to those that exist, whose leading zeros may have been dropped."""

from collections.abc import Iterable, Sequence

from rxdb_extractor.model.columns import ColumnRef, table_columns
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.support import sql
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.aggregation import Aggregator, Query
from rxdb_extractor.tables.conditions import Condition, columns_of


class KnownCodes:
    """A column's codes. If they are all the areas of a level, any other code is an error."""

    def __init__(self, codes: Iterable[str], *, all_areas: bool) -> None:
        self._all_areas = all_areas
        self._by_digits: dict[str, list[str]] = {}
        for code in sorted(set(codes)):
            self._by_digits.setdefault(code.lstrip("0"), []).append(code)

    def settle(self, condition: Condition) -> Condition:
        code = condition.code
        if code is None or code in (alike := self._by_digits.get(code.lstrip("0"), [])):
            return condition
        padded = [other for other in alike if code.isdecimal() and len(other) > len(code)]
        written = f"{condition.place}: {condition.column.name}={code[:60]}"
        if len(padded) > 1:
            raise RxdbError(f"{written} may be {' or '.join(padded)}. Write its leading zeros.")
        if not padded and self._all_areas:
            raise RxdbError(
                f"{written} names no area. Give a full code of {condition.level}, which begins "
                "with the codes of the areas above it."
            )
        return condition._replace(operand=padded[0]) if padded else condition


def settle_codes(
    aggregator: Aggregator, conditions: Sequence[Condition]
) -> dict[Condition, Condition]:
    """Each condition, with its code as the run spells it."""
    settled = {condition: condition for condition in conditions}
    coded = [condition for condition in conditions if condition.code is not None]
    for column in columns_of(coded):
        own = [condition for condition in coded if condition.column == column]
        areas = area_codes_column(aggregator.run.contract, own[0].level)
        if areas is None:
            own = [condition for condition in own if str(condition.code).isdecimal()]
        if own:
            known = KnownCodes(_alike(aggregator, areas or column, own), all_areas=bool(areas))
            settled |= {condition: known.settle(condition) for condition in own}
    return settled


def area_codes_column(contract: Contract, level: str | None) -> ColumnRef | None:
    """The column that lists every area of a level, extracted or not."""
    tables = (table for table in contract.area_tables if table.entity == level)
    columns = (column for table in tables for column in table_columns(table))
    return next((c for c in columns if c.table.geography.get(c.name) == level), None)


def _alike(aggregator: Aggregator, column: ColumnRef, conditions: list[Condition]) -> list[str]:
    digits = {str(condition.code).lstrip("0") for condition in conditions}
    query = Query([column], where=sql.among("ltrim(value0, '0')", digits))
    [found] = aggregator.count(column.table, [query])
    return [code for (code,) in aggregator.fetch(f"SELECT DISTINCT value0 FROM {found}")]
