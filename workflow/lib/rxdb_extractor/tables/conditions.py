"""Conditions on records: `NAME=value` and `NAME=low..high`, with blanks between them."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from rxdb_extractor.contract.sheets import SCIENTIFIC
from rxdb_extractor.model.columns import ColumnRef, resolve_column
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.support import sql
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.aggregation import UNEXPLAINED, is_text, possible_states

_CONDITION = re.compile(
    r"""\s* (?P<name>[\w$#@.-]+) \s*=
        (?: \s*"(?P<quoted>[^"]*)" | \s*(?P<bare>[^\s"=]+) ) (?=\s|$)""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[+-]?[0-9]{1,19}(\.[0-9]{1,15})?")
_DIGITS = re.compile(r"[0-9]{1,30}")
_STATES = {"missing": MISSING, "not_applicable": NOT_APPLICABLE}


class Comparison(NamedTuple):
    """What a condition does, apart from its operand. `digits` reads text as a number."""

    column: ColumnRef
    subject: Literal["value", "digits", "state"]
    operator: Literal["=", ">=", "<="] = "="

    def as_sql(self, by: Sequence[ColumnRef], operand: str) -> str:
        """The comparison on the cells of a count by these columns."""
        place = by.index(self.column)
        if self.subject == "digits":
            digits = f"regexp_extract(value{place}, '^[0-9]+$')"
            return f"try_cast({digits} AS HUGEINT) {self.operator} {operand}"
        return f"{self.subject}{place} {self.operator} {operand}"


class Condition(NamedTuple):
    """A range is two conditions. `place` is where it was written, for messages."""

    comparison: Comparison
    operand: sql.Scalar
    place: str

    @property
    def column(self) -> ColumnRef:
        return self.comparison.column

    @property
    def code(self) -> str | None:
        """The text that the column has to equal, if that is the condition."""
        is_equality = self.comparison.operator == "="
        return self.operand if is_equality and isinstance(self.operand, str) else None

    @property
    def level(self) -> str | None:
        """The entity whose full codes the column holds, if it is geography."""
        return self.column.table.geography.get(self.column.name)


def parse_conditions(contract: Contract, entity: str, text: str, place: str) -> list[Condition]:
    conditions: list[Condition] = []
    text, position = text.strip(), 0
    while position < len(text):
        match = _CONDITION.match(text, position)
        if match is None:
            raise RxdbError(
                f"{text[position:].strip()[:60]!r} is not a condition. Write NAME=value or "
                'NAME=low..high, with blanks between conditions and "quotes" around text that '
                "holds one."
            )
        column = resolve_column(contract, entity, match["name"])
        if column in columns_of(conditions):
            raise RxdbError(f"{column.name} has two conditions, and both must hold. Keep one.")
        compared = _comparisons(column, match["bare"], match["quoted"])
        conditions += [Condition(comparison, operand, place) for comparison, operand in compared]
        position = match.end()
    return conditions


def columns_of(conditions: Iterable[Condition]) -> list[ColumnRef]:
    return list(dict.fromkeys(condition.column for condition in conditions))


def all_hold(conditions: Iterable[Condition], by: Sequence[ColumnRef]) -> str:
    """SQL for the cells of a count by these columns, which include the conditions' own."""
    tests = (c.comparison.as_sql(by, sql.literal(c.operand)) for c in conditions)
    return " AND ".join(tests) or "true"


def _comparisons(
    column: ColumnRef, bare: str | None, quoted: str
) -> list[tuple[Comparison, sql.Scalar]]:
    if bare is None:
        return [_equality(column, quoted)]
    low, dots, high = bare.partition("..")
    if not dots:
        return [_equality(column, bare)]
    ends = [_operand(column, end) for end in (low, high) if end]
    # As text, 10 would come before 9.
    digits = is_text(column) and all(_DIGITS.fullmatch(str(end)) for end in ends)
    operands: list[sql.Scalar] = [int(end) if digits else end for end in ends]
    if not operands or operands != sorted(operands):
        raise RxdbError(f"{column.name}={bare[:60]} is an empty range. Write low..high.")
    subject: Literal["digits", "value"] = "digits" if digits else "value"
    comparisons = [Comparison(column, subject, ">=")] if low else []
    comparisons += [Comparison(column, subject, "<=")] if high else []
    return list(zip(comparisons, operands, strict=True))


def _equality(column: ColumnRef, text: str) -> tuple[Comparison, sql.Scalar]:
    state = None if is_text(column) else _STATES.get(text.lower())
    if state is None:
        operand = _operand(column, text)
        codes = column.stored.states.codes_by_mask if column.stored else {}
        # Published tables list these under their stored codes, which are null in a run.
        state = next((mask for mask, code in codes.items() if code == operand), None)
        if state is None:
            return Comparison(column, "value"), operand
    if UNEXPLAINED in possible_states(column):
        raise RxdbError(
            f"{column.name} has no mask to tell missing from not applicable. Turn the profile's "
            "`masks` on, and extract again."
        )
    return Comparison(column, "state"), state


def _operand(column: ColumnRef, text: str) -> str | Decimal:
    if SCIENTIFIC.fullmatch(text) and not text.isalnum():
        raise RxdbError(
            f"{column.name}={text[:60]} is in scientific notation, which drops digits. "
            "Write the code in full."
        )
    if is_text(column):
        return text
    if not _NUMBER.fullmatch(text):
        raise RxdbError(
            f"{column.name} holds numbers, and {text[:60]!r} is not one. Write a code such as 1 "
            "or 2.5, a range such as 15..64, `missing` or `not_applicable`."
        )
    return Decimal(text)
