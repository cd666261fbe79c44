"""What a variable's codes mean, as far as its labels tell.

Dictionaries do not say whether a variable is a quantity, nor which of its numbers are no answer.
"""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.model.states import States, in_range
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.model.wording import Wording

Value = int | float | str

_NUMBER = re.compile(r"[+-]?[0-9]{1,19}(\.[0-9]*)?")
# Censuses keep codes such as 9, 77, 88, 95 to 99, 997, 8888 and -1 for special cases.
_SPECIAL_CODE = re.compile(r"9|9+[5-9]|99+[0-9]|([678])\1+|-[0-9]+")
_MAX_SPECIAL_CODES = 6
# A range of more codes than this leaves room for a quantity beside a few named codes.
_FEW_CODES = 10
# A long list of labels is judged by about this many, evenly spread.
_SAMPLE = 24
_CLEAR_NAMES = 3


def category_labels(stored: StoredColumn) -> dict[Value, str]:
    """Labels by value, in the dictionary's order, without the codes that became null.

    A text code has no blanks at either end. Right-justified values have, so strip them to match.
    """
    labels: dict[Value, str] = {}
    for code, label in stored.variable.categories:
        if stored.type == "string":
            labels.setdefault(code.strip(), label)
        elif (number := _number(code)) is not None and number not in stored.states:
            if not stored.type.startswith("int"):
                labels.setdefault(float(number), label)
            elif number % 1 == 0 and abs(number) < 2 ** (int(stored.type.removeprefix("int")) - 1):
                labels.setdefault(int(number), label)
    return labels


def no_answer_codes(variable: Variable, states: States) -> tuple[Decimal, ...]:
    """The labelled numbers of a quantity that are no amount, apart from those that become null.

    "No trabaja" is no amount of hours at code 77, and is one at code 0.
    """
    if variable.kind == "string":
        return ()
    return tuple(
        code
        for code, label in sorted(_numeric_labels(variable.categories).items())
        if code not in states
        and (variable.kind == "real" or code == int(code))
        and (label.is_no_answer() or (label.is_denial() and _is_special(variable, code)))
    )


def is_categorical(variable: Variable) -> bool:
    """Whether the codes stand for names, rather than count or measure something.

    Quantities have labels too: at a few special codes ("99 No sabe"), at their ends ("100 y más")
    or at every value ("58 años"). So only the other labels are evidence of categories.
    """
    if variable.kind == "string":
        return len(variable.categories) > 1
    sample = variable.categories[:: len(variable.categories) // _SAMPLE + 1]
    # Most variables show at once that they are categories, and every job asks.
    first = _numeric_labels(sample[:_CLEAR_NAMES])
    if sum(_is_name(variable, code, label) for code, label in first.items()) == _CLEAR_NAMES:
        return True
    labels = first | _numeric_labels(sample[_CLEAR_NAMES:])
    if not labels:
        return False
    counting = _counting_codes(labels)
    possible = sum(int(high - low) + 1 for low, high in variable.ranges)
    if 0 < possible <= sum(in_range(variable, code) for code in labels) and len(counting) < 2:
        return variable.kind == "integer" or len(labels) > 1
    naming = {
        code
        for code, label in labels.items()
        if code not in counting and not _fits_a_quantity(code, label)
    }
    if len(naming) <= _MAX_SPECIAL_CODES:
        naming = {code for code in naming if not _is_special(variable, code)}
    if len(naming) > 1:
        return len(naming) >= len(counting)
    is_small = variable.kind == "integer" and (possible or max(labels)) <= _FEW_CODES
    return is_small and any(naming) and len(counting) < 2


def _is_name(variable: Variable, code: Decimal, label: Wording) -> bool:
    return label.unit() is None and not (
        _is_special(variable, code) or _fits_a_quantity(code, label)
    )


def _counting_codes(labels: dict[Decimal, Wording]) -> set[Decimal]:
    """Codes whose labels repeat them with one unit, as "2 rooms" does and "2_Chile" does not."""
    units = {
        code: unit
        for code, label in labels.items()
        if (unit := label.unit()) is not None and not (label.is_bound() or label.is_no_answer())
    }
    commonest = max(Counter(units.values()).values(), default=0)
    return set(units) if 2 * commonest > len(units) else set()


def _fits_a_quantity(code: Decimal, label: Wording) -> bool:
    """Whether the label tells of no answer, of nothing, or of an end of a scale."""
    if code == 0 and label.is_nothing():
        return True
    is_end = label.is_bound() and any(abs(number - code) <= 1 for number in label.numbers())
    return is_end or label.is_no_answer()


def _is_special(variable: Variable, code: Decimal) -> bool:
    """Whether the code is a customary one, or lies outside or at the top of a wide range."""
    if _SPECIAL_CODE.fullmatch(str(int(code))):
        return True
    if code == 0 or not variable.ranges:
        return False
    low, high = max(variable.ranges, key=lambda span: span[1] - span[0])
    return high - low > 2 * _FEW_CODES and not low <= code <= high - 3


def _numeric_labels(categories: Iterable[tuple[str, str]]) -> dict[Decimal, Wording]:
    labels: dict[Decimal, Wording] = {}
    for code, label in categories:
        if (number := _number(code)) is not None:
            labels.setdefault(number, Wording(number, label))
    return labels


def _number(code: str) -> Decimal | None:
    return Decimal(code) if _NUMBER.fullmatch(code.strip()) else None
