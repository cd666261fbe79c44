"""Match inventory rows to the source's areas, before any work."""

from bisect import bisect
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.inventory import InventoryRow, read_inventory
from rxdb_extractor.contract.names import folder_names
from rxdb_extractor.errors import RxdbError
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import Area, Source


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
        raise RxdbError(
            f"This source cannot list its areas. Set `partitions` to the {entity} codes."
        )
    elif not known:
        raise RxdbError(f"{settings.database} has no area of {entity}.")
    else:
        rows = [InventoryRow(code, {}, settings.database) for code in known]
    areas = find_areas(entity, known, rows)
    # Folders follow from all of the database's codes, so that another inventory moves none.
    folders = folder_names(entity, known or [area.code for area in areas])
    partitions = [
        Partition(area.code, area.row, folders[area.code], row.expected_counts)
        for area, row in zip(areas, rows, strict=True)
    ]
    return partitions[: settings.limit]


def find_areas(entity: str, known: list[str] | None, rows: Sequence[InventoryRow]) -> list[Area]:
    """Refuse a code that is repeated, or that the source does not have."""
    positions = dict(zip(known or [], range(len(known or [])), strict=True))
    areas: dict[str, Area] = {}
    for code, _, place in rows:
        if known is not None and code not in positions:
            raise RxdbError(
                f"{place}: there is no {entity} with the code {code[:60]!r}. The nearest are "
                f"{', '.join(_nearest(code, known)) or 'none'}; `rxdb partitions` lists them all."
            )
        if code in areas:
            raise RxdbError(f"{place}: the code {code!r} is repeated. List each area once.")
        areas[code] = Area(code, positions.get(code))
    return list(areas.values())


def _nearest(code: str, known: list[str]) -> list[str]:
    """The codes that would stand beside it, after the one that it spells without its zeros."""
    ordered = sorted(known)
    place = bisect(ordered, code)
    same_number = [other for other in ordered if other.lstrip("0") == code.lstrip("0")]
    return list(dict.fromkeys(same_number + ordered[max(place - 2, 0) : place + 2]))
