"""Read an inventory: the areas to extract, with the counts expected in each."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rxdb_extractor.contract import sheets
from rxdb_extractor.contract.user_files import read_document
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError, suggest

_CODE = "selection_code"
_COUNTS = "expected_counts"
_SAYS_COUNT = re.compile(r"(^|_)counts?$")
_HEADER_LINE = re.compile(r"^(?!#)(.{0,999}\W)?selection[ _-]code\b", re.IGNORECASE | re.MULTILINE)
_NEARLY = 0.8


class InventoryRow(NamedTuple):
    """`place` is where the row stands, for messages."""

    code: str
    expected_counts: dict[str, int]
    place: str


def read_inventory(path: Path, contract: Contract) -> list[InventoryRow]:
    names = _CountNames(contract)
    suffix = path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml"):
        rows = _document_rows(path, names)
    elif suffix in (".csv", ".tsv"):
        rows = _table_rows(path, names)
    else:
        text = sheets.read_table_text(path)
        # A spreadsheet saves a tab-separated table as .txt.
        has_header = _HEADER_LINE.search(text, 0, 10_000)
        rows = _table_rows(path, names) if has_header else _line_rows(text, path)
    if not rows:
        raise RxdbError(f"{path}: the inventory lists no area. `rxdb partitions` writes one.")
    return rows


class _CountNames:
    """Tells the names of counts from those of other columns, so that no count is ignored."""

    def __init__(self, contract: Contract) -> None:
        self._extracted = [table.entity for table in contract.tables]
        self._entities = {
            sheets.normalize_header(entity.name): entity.name
            for entity in contract.dictionary.entities
        }
        # A column such as PROV beside a radio's code describes the area, and counts nothing.
        self._places = contract.dictionary.lineage(contract.selection_entity)
        self._countable = [key for key, name in self._entities.items() if name not in self._places]
        self._judged: dict[tuple[str, bool], str | None] = {}

    def entity(self, name: str, place: str) -> str:
        """The extracted entity that a count's name stands for."""
        header = sheets.normalize_header(name)
        stem = _SAYS_COUNT.sub("", header)
        entity = self._entities.get(header) or self._entities.get(stem)
        if entity is None:
            raise RxdbError(
                f"{place}: {name[:60]!r} looks like an expected count, but names no entity. "
                f"{suggest(stem, self._extracted)} Rename or remove it."
            )
        if entity not in self._extracted:
            raise RxdbError(
                f"{place}: {name!r} is a count of {entity}, which is not extracted. Remove it, "
                f"or count one of {', '.join(self._extracted)}."
            )
        return entity

    def column(self, header: str, is_numeric: bool, place: str) -> str | None:
        """The entity that a column counts, or None for an extra column."""
        if (header, is_numeric) not in self._judged:
            # `total_personas` is a count, and `persona_de_contacto` is not.
            words = [header, *(header.split("_")[:8] if is_numeric else [])]
            is_count = _SAYS_COUNT.search(header) or any(map(self._nearly_an_entity, words))
            self._judged[header, is_numeric] = self.entity(header, place) if is_count else None
        return self._judged[header, is_numeric]

    def _nearly_an_entity(self, word: str) -> bool:
        if self._entities.get(word) in self._places:
            return False
        return bool(difflib.get_close_matches(word[:100], self._countable, 1, _NEARLY))


def _line_rows(text: str, path: Path) -> list[InventoryRow]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [
        InventoryRow(line, {}, f"{path}, line {number}")
        for number, line in lines
        if line and not line.startswith("#")
    ]


def _table_rows(path: Path, names: _CountNames) -> list[InventoryRow]:
    sheet = sheets.read_sheet(path, [_CODE])
    counted = []
    for header in sheet.headers:
        is_numeric = any(row.cells[header][:1].isdigit() for row in sheet.rows)
        if entity := names.column(header, is_numeric, f"{path}, header"):
            counted.append((entity, header))
    headers = _once_each(counted, f"{path}, header")
    return [
        InventoryRow(
            cells[_CODE],
            {
                entity: sheets.parse_count(cells[header], f"{place}, {entity}")
                for entity, header in headers.items()
                if cells[header]
            },
            place,
        )
        for place, cells in sheet.rows
    ]


def _once_each(pairs: Iterable[tuple[str, Any]], place: str) -> dict[str, Any]:
    found = {}
    for name, value in pairs:
        if name in found:
            raise RxdbError(f"{place}: {name} is given twice. Keep one.")
        found[name] = value
    return found


def _document_rows(path: Path, names: _CountNames) -> list[InventoryRow]:
    document = read_document(path, limits.MAX_TABLE_BYTES)
    items = _fields(document, str(path)).get("partitions") if type(document) is dict else document
    if not isinstance(items, list):
        raise RxdbError(f"{path}: expected a list, or an object with a `partitions` list.")
    limits.check_limit(path, len(items), limits.MAX_INVENTORY_ROWS, "rows")
    rows = []
    for number, item in enumerate(items, 1):
        place = f"{path}, item {number}"
        fields = _fields(item, place) if isinstance(item, dict) else {_CODE: item}
        code = _document_code(fields.pop(_CODE, None), path, place)
        rows.append(InventoryRow(code, _document_counts(fields, names, place), place))
    return rows


def _fields(mapping: dict[Any, Any], place: str) -> dict[str, Any]:
    return _once_each(((sheets.normalize_header(str(k)), v) for k, v in mapping.items()), place)


def _document_code(code: object, path: Path, place: str) -> str:
    language = "JSON" if path.suffix.lower() == ".json" else "YAML"
    # A whole number in JSON has lost only its leading zeros.
    if isinstance(code, str) or (type(code) is int and language == "JSON"):
        return str(code)
    if isinstance(code, int | float):
        raise RxdbError(
            f"{place}: {language} made the number {code} of this code, which may have changed "
            "its digits. Write the code in full, in quotes."
        )
    raise RxdbError(f"{place}: expected a code in quotes, or an object with `{_CODE}`.")


def _document_counts(fields: dict[str, Any], names: _CountNames, place: str) -> dict[str, int]:
    nested = fields.pop(_COUNTS, None)
    if not isinstance(nested, dict | None):
        raise RxdbError(f"{place}: `{_COUNTS}` must map entities to counts.")
    counts = [(names.entity(str(name), place), count) for name, count in (nested or {}).items()]
    for name, value in fields.items():
        if entity := names.column(name, isinstance(value, int | float), place):
            counts.append((entity, value))
    return {
        entity: _document_count(count, f"{place}, {entity}")
        for entity, count in _once_each(counts, place).items()
        if count not in (None, "")
    }


def _document_count(count: object, place: str) -> int:
    if isinstance(count, float) and not count.is_integer():
        raise RxdbError(f"{place}: the count {count} is not a whole number. Correct it.")
    return sheets.parse_count(str(count), place)
