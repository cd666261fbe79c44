"""Read a table of text as a person or a spreadsheet saved it."""

import csv
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.user_files import read_text
from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.spreadsheet import from_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 100

SCIENTIFIC = re.compile(r"[0-9]{1,24}([.,][0-9]{1,24})?[eE][-+]?[0-9]{1,3}")
_AMBIGUOUS = re.compile(r"([1-9][0-9]{0,2})([.,])([0-9]{3})")
_NUMBER = re.compile(
    r"""(?P<whole> [1-9][0-9]{0,2} (?P<group>[.,'’\s]) ([0-9]{2,3}(?P=group)){0,6} [0-9]{3}
                 | [0-9]{1,24} )
        ( (?!(?P=group)) [.,] (?P<fraction>[0-9]{1,24}) )?""",
    re.VERBOSE,
)


class Row(NamedTuple):
    """`cells` has every header, with "" for an empty cell. `place` is the file and the line."""

    place: str
    cells: dict[str, str]


class Sheet(NamedTuple):
    headers: list[str]
    rows: list[Row]


def read_table_text(path: Path) -> str:
    text = read_text(path, limits.MAX_TABLE_BYTES)
    limits.check_limit(path, text.count("\n") - 1, limits.MAX_INVENTORY_ROWS, "rows")
    limits.check_limit(path, max(map(text.count, _SEPARATORS)), limits.MAX_TABLE_CELLS, "cells")
    return text


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """The rows below the first one that names all the required columns, empty rows left out."""
    text = read_table_text(path)
    header_line, separator, headers = _find_header(text, path, required)
    limits.check_limit(path, len(headers), limits.MAX_TABLE_COLUMNS, "columns")
    limits.check_limit(path, len(headers) * text.count("\n"), limits.MAX_TABLE_CELLS, "cells")
    for name in required:
        if headers.count(name) > 1:
            raise RxdbError(f"{path}, line {header_line}: two columns are `{name}`. Keep one.")
    rows = []
    # The added line is an empty last record, unless an open quote swallows it.
    for line, cells in _records(f"{text}\n\n", separator, path):
        if line <= header_line or not any(cells):
            continue
        if any(cells[len(headers) :]):
            raise RxdbError(
                f"{path}, line {line}: there are more cells than the header's {len(headers)}. "
                f"Name every column, and put a value that holds {separator!r} in double quotes."
            )
        cells += [""] * (len(headers) - len(cells))
        named = {name: from_text(cell) for name, cell in zip(headers, cells, strict=False) if name}
        rows.append(Row(f"{path}, line {line}", named))
    if cells:
        raise RxdbError(f"{path}, line {line}: a double quote is never closed. Close or remove it.")
    return Sheet([name for name in headers if name], rows)


def normalize_header(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.lower()).strip("_")


def _find_header(text: str, path: Path, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header settles the separator: it is the one that brings out the required names."""
    for separator in _SEPARATORS:
        for line, cells in islice(_records(text, separator, path), _HEADER_WITHIN_ROWS):
            headers = list(map(normalize_header, cells[: limits.MAX_TABLE_COLUMNS + 1]))
            if all(name in headers for name in required):
                return line, separator, headers
    raise RxdbError(
        f"{path}: none of the first {_HEADER_WITHIN_ROWS} rows is a header with "
        f"{', '.join(f'`{name}`' for name in required)}. Add one, with commas, semicolons, "
        "tabs or bars between the names."
    )


def _records(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, with the line on which it starts."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise RxdbError(
            f"{path}, line {line}: not a table ({error}). Look for an unclosed quote."
        ) from None


def parse_count(text: str, place: str) -> int:
    """A count has no fraction, so 1.234 and 1,234 are both 1234."""
    number = _to_decimal(text.strip(), place)
    if number != int(number):
        raise RxdbError(f"{place}: the count {text!r} is not a whole number. Correct it.")
    return int(number)


def parse_number(text: str, place: str) -> Decimal:
    """A number that may have decimals, after a point or a comma. It keeps their number."""
    if match := _AMBIGUOUS.fullmatch(text.strip()):
        whole, mark, rest = match.groups()
        raise RxdbError(
            f"{place}: {text!r} is ambiguous, as {mark!r} may mark thousands or decimals. "
            f"Write {whole}{rest} or {whole}.{rest}0."
        )
    return _to_decimal(text.strip(), place)


def _to_decimal(text: str, place: str) -> Decimal:
    if match := _NUMBER.fullmatch(text):
        return Decimal(f"{re.sub('[^0-9]', '', match['whole'])}.{match['fraction'] or ''}")
    if not SCIENTIFIC.fullmatch(text):
        raise RxdbError(f"{place}: {text[:40]!r} is not a number from 0. Write it in digits.")
    number = Decimal(text.replace(",", "."))
    # 2.57E+02 shows every digit, and 4.56E+07 hides five.
    if int(number.as_tuple().exponent) > 0:
        raise RxdbError(
            f"{place}: {text!r} is in scientific notation, which has dropped digits. "
            "Write the number in full."
        )
    return number
