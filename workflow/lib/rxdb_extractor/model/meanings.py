"""What a variable's codes mean, as far as its labels tell."""

import re
from decimal import Decimal

from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.model.tables import StoredColumn

Value = int | float | str

_NUMBER = re.compile(r"[+-]?[0-9]{1,19}(\.[0-9]*)?")
# Censuses keep 0, 9, 97 to 99, 997 to 999 and so on for "none" and "no answer".
_RESERVED_CODE = re.compile(r"0|9|9+[789]|-[0-9]+")
_ONE_DIGIT_CODES = 10


def category_labels(stored: StoredColumn) -> dict[Value, str]:
    """Labels by value, in the dictionary's order, without the codes that became null."""
    labels: dict[Value, str] = {}
    for code, label in stored.variable.categories:
        if stored.type == "string":
            labels.setdefault(code, label)
        elif (number := _number(code)) is not None and number not in stored.states:
            if not stored.type.startswith("int"):
                labels.setdefault(float(number), label)
            elif number % 1 == 0 and abs(number) < 2 ** (int(stored.type.removeprefix("int")) - 1):
                labels.setdefault(int(number), label)
    return labels


def is_categorical(variable: Variable) -> bool:
    """Whether the codes stand for names, rather than count or measure something.

    Dictionaries do not say, and they label quantities too: a few special values ("99 No answer"),
    or every value ("58 years"). So only the other labels are evidence of categories.
    """
    if variable.kind != "integer":
        return variable.kind == "string" and len(variable.categories) > 1
    numbers = ((_number(code), label) for code, label in variable.categories)
    labels = {int(number): label for number, label in numbers if number is not None}
    counting = _counting_codes(labels)
    naming = [c for c in labels if c not in counting and not _RESERVED_CODE.fullmatch(str(c))]
    if len(naming) < max(1, len(counting)):
        return False
    highest = max(labels)
    possible = sum(int(high - low) + 1 for low, high in variable.ranges) or highest
    return len(naming) > 1 or possible <= _ONE_DIGIT_CODES


def _counting_codes(labels: dict[int, str]) -> set[int]:
    """Codes whose labels repeat them with a unit, as "2 rooms" does and "2 Female" does not."""
    units = {
        code: re.sub(r"[\W\d]", "", label).lower()[:3]
        for code, label in labels.items()
        if [digits.lstrip("0") or "0" for digits in re.findall(r"[0-9]+", label)] == [str(code)]
    }
    return set(units) if 2 * len(set(units.values())) <= len(units) + 1 else set()


def _number(code: str) -> Decimal | None:
    return Decimal(code) if _NUMBER.fullmatch(code.strip()) else None
