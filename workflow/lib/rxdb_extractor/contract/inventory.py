"""Read an inventory: the areas to extract, with the counts expected in each."""

import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.errors import RxdbError, suggest
from rxdb_extractor.limits import MAX_INVENTORY_ROWS, MAX_TABLE_BYTES, read_limited
from rxdb_extractor.model.tables import Contract


class InventoryRow(NamedTuple):
    """`place` is where the row stands, for messages."""

    code: str
    expected_counts: dict[str, int]
    place: str


def read_inventory(path: Path, contract: Contract) -> list[InventoryRow]:
    text = read_limited(path, MAX_TABLE_BYTES).decode("utf-8-sig", "replace")
    entities = [table.entity for table in contract.tables]
    suffix = path.suffix.lower()
    if suffix == ".json":
        rows = _json_rows(text, path, entities)
    elif suffix in (".csv", ".tsv"):
        rows = _table_rows(text, path, entities)
    else:
        lines = enumerate(map(str.strip, text.splitlines()), 1)
        rows = [
            InventoryRow(line, {}, f"{path}, line {number}")
            for number, line in lines
            if line and not line.startswith("#")
        ]
    if not rows:
        raise RxdbError(f"{path}: the inventory lists no area.")
    if len(rows) > MAX_INVENTORY_ROWS:
        raise RxdbError(f"{path}: past the limit of {MAX_INVENTORY_ROWS:,} inventory rows.")
    return rows


def _json_rows(text: str, path: Path, entities: list[str]) -> list[InventoryRow]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RxdbError(f"{path}: not valid JSON: {error}.") from None
    items = document.get("partitions") if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise RxdbError(f"{path}: expected a list, or an object with a `partitions` list.")
    rows = []
    for number, item in enumerate(items, 1):
        place = f"{path}, item {number}"
        entry = item if isinstance(item, dict) else {"selection_code": item}
        code, counts = entry.get("selection_code"), entry.get("expected_counts") or {}
        if not isinstance(code, str):
            raise RxdbError(f"{place}: `selection_code` must be text. Put the code in quotes.")
        if not isinstance(counts, dict):
            raise RxdbError(f"{place}: `expected_counts` must map entities to counts.")
        expected = {_entity(name, entities, place): _count(n, place) for name, n in counts.items()}
        rows.append(InventoryRow(code, expected, place))
    return rows


def _table_rows(text: str, path: Path, entities: list[str]) -> list[InventoryRow]:
    reader = csv.DictReader(io.StringIO(text), delimiter="\t" if path.suffix == ".tsv" else ",")
    headers = reader.fieldnames or []
    if "selection_code" not in headers:
        raise RxdbError(f"{path}: there is no `selection_code` column.")
    counted = {
        header: entity
        for header in headers
        for entity in entities
        if header.upper() in (entity.upper(), f"{entity.upper()}_COUNT")
    }
    rows = []
    for row in reader:
        place = f"{path}, line {reader.line_num}"
        counts = {entity: _count(row[name], place) for name, entity in counted.items() if row[name]}
        rows.append(InventoryRow(row["selection_code"], counts, place))
    return rows


def _entity(name: str, entities: list[str], place: str) -> str:
    for entity in entities:
        if entity.upper() == name.upper():
            return entity
    raise RxdbError(f"{place}: {name!r} is not an extracted entity. {suggest(name, entities)}")


def _count(value: object, place: str) -> int:
    if not str(value).isdecimal():
        raise RxdbError(f"{place}: the count {value!r} is not a whole number.")
    return int(str(value))
