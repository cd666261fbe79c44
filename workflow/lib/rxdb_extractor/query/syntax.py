"""Read conditions as they are written: in `--where`, in Python, in a config and in controls."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from rxdb_extractor.contract.sheets import SCIENTIFIC
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import NO_ANSWER, UNEXPLAINED, Column
from rxdb_extractor.query.conditions import Condition, Operand, Range
from rxdb_extractor.support.errors import RxdbError

_ITEM = r'"[^"]*"|[^\s",=<>]+'
_CONDITION = re.compile(
    rf"""\s* (?P<name>[\w$#@.-]+) \s* (?P<operator>!=|<>|>=|<=|==?|<|>) \s*
         (?P<items> (?:{_ITEM}) (?:\s*,\s*(?:{_ITEM}))* ) (?=\s|$)""",
    re.VERBOSE,
)
_UNQUOTED_TEXT = re.compile(r'(?P<start>[\w$#@.-]+!?=)(?P<text>[^\s",=<>]+( +[^\s",=<>]+)+)')
_NUMBER = re.compile(r"[+-]?[0-9]{1,19}(\.[0-9]{1,15})?")
_DIGITS = re.compile(r"[0-9]{1,30}")
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+")
_STATES = {"missing": MISSING, "not_applicable": NOT_APPLICABLE, "no_answer": NO_ANSWER}


def join_conditions(words: Iterable[str]) -> str:
    """A shell takes the quotes off `NAME="San Juan"`, and leaves it one word. They are put back."""
    found = ((word, _UNQUOTED_TEXT.fullmatch(str(word))) for word in words)
    return " ".join(f'{m["start"]}"{m["text"]}"' if m else str(word) for word, m in found)


def parse_conditions(catalog: Catalog, table: Table, text: str, place: str = "") -> list[Condition]:
    """`place` says where the text stands, for later messages about its codes."""
    conditions = []
    listed: set[Column] = set()
    for match in _matches(text.strip()):
        column, operator = catalog.find(table, match["name"]), match["operator"]
        if operator in ("=", "=="):
            if column in listed:
                raise RxdbError(
                    f"{column.name} has two conditions, and both must hold. For either of two "
                    f"values, write a list: {column.name}=1,2."
                )
            listed.add(column)
        written = f"{place}{': ' if place else ''}{match[0].strip()[:80]}"
        conditions.append(_condition(column, operator, match["items"], written))
    return conditions


def condition_names(text: str) -> list[str]:
    return [match["name"] for match in _matches(text.strip())]


def _matches(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        match = _CONDITION.match(text, position)
        if match is None:
            raise RxdbError(
                f"{text[position:].strip()[:60]!r} is not a condition. Write NAME=1, NAME=1,2,3, "
                "NAME=15..64, NAME!=1 or 'NAME>=65', with blanks between conditions and \"quotes\" "
                "around text that holds a blank or a comma. A shell needs < and > in quotes."
            )
        yield match
        position = match.end()


def _condition(column: Column, operator: str, written_items: str, written: str) -> Condition:
    if column.type == "double" and not column.is_categorical:
        _refuse_decimal_comma(column, written_items)
    items = re.findall(_ITEM, written_items)
    if operator[0] in "<>" and operator != "<>":
        if len(items) > 1 or (".." in items[0] and items[0][0] != '"'):
            raise RxdbError(f"{written}: {operator} takes one value.")
        (end,) = _ends(column, items[0].strip('"'))
        strict = len(operator) == 1
        span = (
            Range(None, end, True, not strict) if "<" in operator else Range(end, None, not strict)
        )
        return Condition(column, ranges=(span,), written=written)
    codes, ranges, states = [], [], []
    for item in items:
        if ".." in item and item[0] != '"':
            ranges.append(_range(column, item))
        elif (state := _state(column, item.strip('"'))) is not None:
            states.append(state)
        else:
            codes.append(_operand(column, item.strip('"')))
    negated = operator in ("!=", "<>")
    return Condition(column, tuple(codes), tuple(ranges), tuple(states), negated, written)


def _refuse_decimal_comma(column: Column, text: str) -> None:
    ends = [end for end in text.split("..") if end]
    if found := next(filter(_DECIMAL_COMMA.fullmatch, ends), None):
        whole, rest = found.split(",")
        raise RxdbError(
            f"{column.name} has decimals, so {found} is ambiguous. Write {whole}.{rest} for one "
            f"number, or {whole}.0,{rest}.0 for two."
        )


def _range(column: Column, text: str) -> Range:
    low, _, high = text.partition("..")
    ends = _ends(column, *filter(None, (low, high)))
    if not ends or ends != sorted(ends):
        raise RxdbError(f"{column.name}={text[:60]} is an empty range. Write low..high.")
    return Range(ends[0] if low else None, ends[-1] if high else None)


def _ends(column: Column, *texts: str) -> list[Operand]:
    ends = [_operand(column, text) for text in texts]
    if column.is_text and all(map(_DIGITS.fullmatch, texts)):
        return [int(end) for end in ends]
    return ends


def _state(column: Column, text: str) -> int | None:
    if column.is_text:
        return None
    state = _STATES.get(text.lower())
    if state is None and column.stored and _NUMBER.fullmatch(text):
        # Published tables list these under their stored codes, which are null in a run.
        codes = column.stored.states.codes_by_mask
        state = next((mask for mask, code in codes.items() if code == Decimal(text)), None)
    if state not in (None, NO_ANSWER) and not column.mask and column.null_state == UNEXPLAINED:
        raise RxdbError(
            f"{column.name} has no mask to tell missing from not applicable. Turn the profile's "
            "`masks` on, and extract again."
        )
    return state


def _operand(column: Column, text: str) -> Operand:
    if SCIENTIFIC.fullmatch(text) and not text.isalnum():
        raise RxdbError(
            f"{column.name}={text[:60]} is in scientific notation, which drops digits. "
            "Write the code in full."
        )
    if column.is_text:
        return text if column.level else text.strip(" ")
    if not _NUMBER.fullmatch(text):
        same = [code for code, label in column.labels.items() if label.lower() == text.lower()]
        raise RxdbError(
            f"{column.name} holds numbers, and {text[:60]!r} is not one. "
            + (f"That is the label of {same[0]}. " if same else "")
            + "Write a code such as 1 or 2.5, a range such as 15..64, `missing`, "
            "`not_applicable` or `no_answer`."
        )
    number = Decimal(text)
    return int(number) if number == int(number) else float(number)
