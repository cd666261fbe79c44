"""Match inventory rows to the source's areas, before any work."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.inventory import InventoryRow, read_inventory
from rxdb_extractor.contract.names import folder_names
from rxdb_extractor.contract.sheets import SCIENTIFIC
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import Area, Source, failed_queries, quick_row_count
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_INVENTORY_ROWS

# How a spreadsheet or a data frame dresses a code: '061, ="061", "061" or 61.0.
_DRESSED = re.compile(r"""'(.*)|=?"(.*)"|([0-9]+)[.,]00?""")


class Partition(NamedTuple):
    code: str
    row: int | None
    folder: str
    expected_counts: dict[str, int]

    @property
    def area(self) -> Area:
        return Area(self.code, self.row)


def list_partitions(source: Source, contract: Contract, settings: Settings) -> list[Partition]:
    """The inventory's rows in their order, or else every area."""
    entity = contract.selection_entity
    known = source.area_codes(entity)
    if settings.partitions:
        rows = read_inventory(Path(settings.partitions), contract)
    elif known is None:
        advice = f"This source cannot list its areas. Set `partitions` to the {entity} codes."
        raise RxdbError(" ".join([*failed_queries(source)[-1:], advice]))
    elif not known:
        raise RxdbError(f"{settings.database} has no area of {entity}.")
    else:
        rows = [InventoryRow(code, {}, settings.database) for code in known]
    areas = find_areas(source, entity, rows)
    # Folders follow from all of the database's codes, so that another inventory moves none.
    folders = folder_names(entity, known or [area.code for area in areas])
    partitions = [
        Partition(area.code, area.row, folders[area.code], row.expected_counts)
        for area, row in zip(areas, rows, strict=True)
    ]
    return partitions[: settings.limit]


def find_areas(source: Source, entity: str, rows: Sequence[InventoryRow]) -> list[Area]:
    """Refuse a code that is repeated, or that the source does not have."""
    try:
        return _find_areas(entity, source.area_codes(entity), rows)
    except RxdbError as error:
        level = _level_of(source, rows)
        if level in (None, entity):
            raise
        raise RxdbError(
            f"{error} As the codes given are those of {level}, set `selection_entity={level}` "
            f"(with rxdb, --selection-entity {level})."
        ) from None


def _level_of(source: Source, rows: Sequence[InventoryRow]) -> str | None:
    """The entity that has all these codes, where the source can tell quickly."""
    for entity in source.dictionary.entities:
        count = quick_row_count(source, entity.name) if entity.selectable else None
        if count and count <= MAX_INVENTORY_ROWS:
            with suppress(RxdbError):
                _find_areas(entity.name, source.area_codes(entity.name), rows)
                return entity.name
    return None


def _find_areas(entity: str, known: list[str] | None, rows: Sequence[InventoryRow]) -> list[Area]:
    codes = _KnownCodes(entity, known)
    areas: dict[str, Area] = {}
    for written, _, place in rows:
        area = codes.find(written, place)
        if area.code in areas:
            raise RxdbError(f"{place}: the code {area.code!r} is repeated. List each area once.")
        areas[area.code] = area
    return list(areas.values())


class _KnownCodes:
    def __init__(self, entity: str, known: list[str] | None) -> None:
        self._entity = entity
        self._can_list = known is not None
        self._rows = {code: row for row, code in enumerate(known or [])}

    def find(self, written: str, place: str) -> Area:
        if written in self._rows:
            return Area(written, self._rows[written])
        dressed = _DRESSED.fullmatch(written.strip())
        code = "".join(dressed.groups("")) if dressed else written.strip()
        if not code:
            raise RxdbError(f"{place}: the code is empty. Fill it in, or remove the row.")
        matches = [code] if code in self._rows else self._with_padding(code)
        if len(matches) == 1:
            return Area(matches[0], self._rows[matches[0]])
        if matches:
            raise RxdbError(
                f"{place}: {code!r} has lost its leading zeros, and could be {matches[0]!r} or "
                f"{matches[1]!r}. Write the code in full."
            )
        # Where codes cannot be listed, one such as 12E4 may be real.
        if SCIENTIFIC.fullmatch(code) and (self._can_list or not code.isalnum()):
            raise RxdbError(
                f"{place}: the code {code[:60]!r} is in scientific notation, so a spreadsheet has "
                "dropped digits. Format the column as text, and enter the codes again."
            )
        if not self._can_list:
            return Area(code)
        nearest = ", ".join(nearest_codes(code, self._rows)) or "none"
        raise RxdbError(
            f"{place}: there is no {self._entity} with the code {code[:60]!r}. The nearest are "
            f"{nearest}; `rxdb partitions` lists them all."
        )

    @cached_property
    def _by_unpadded(self) -> dict[str, list[str]]:
        codes: dict[str, list[str]] = {}
        for code in filter(None, self._rows):
            codes.setdefault(code.strip().lstrip("0"), []).append(code)
        return codes

    def _with_padding(self, code: str) -> list[str]:
        """The codes that become this one when leading zeros or blanks are dropped."""
        same = self._by_unpadded.get(code.lstrip("0"), [])
        return [
            other
            for other in same
            if other.strip() == code or (code.isdigit() and other.endswith(code))
        ]


def nearest_codes(code: str, known: Iterable[str]) -> list[str]:
    """The codes that would stand beside it, after any that differ from it only in their zeros."""
    ordered = sorted(known)
    place = bisect(ordered, code)
    same_number = [other for other in ordered if other.lstrip("0") == code.lstrip("0")]
    return list(dict.fromkeys(same_number + ordered[max(place - 2, 0) : place + 2]))
