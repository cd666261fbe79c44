"""From area codes of any level to the partitions and rows that they cover."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.contract.partitions import nearest_codes
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.store import RowFilter, Store
from rxdb_extractor.support import arrays
from rxdb_extractor.support.errors import RxdbError


class Areas(NamedTuple):
    """Full codes by the entity that they are of, and the partitions that may hold their rows."""

    codes_by_level: dict[str, list[str]]
    partitions: list[str]


def locate_areas(store: Store, wanted: Iterable[str], tables: Sequence[Table]) -> Areas:
    """Find each `CODE` or `ENTITY=CODE`, first among the levels that these tables lie in."""
    dictionary = store.contract.dictionary
    texts = list(map(_checked, wanted))
    if not texts:
        raise RxdbError("areas: the list is empty. Give at least one code, or leave it out.")
    named = [_split(text, store) for text in texts]
    own_levels = {level for table in tables for level in dictionary.lineage(table.entity)}
    known = _codes_by_level(store, [code for _, code in named])
    codes_by_level: dict[str, list[str]] = {}
    for entity, code in named:
        levels = [name for name in known if code in known[name] and entity in (None, name)]
        levels = [name for name in levels if name in own_levels] or levels
        if not levels:
            near = nearest_codes(code, set().union(*known.values()))
            raise RxdbError(
                f"{store.path} has no {entity or 'area'} with the code {code[:60]!r}. Give a full "
                f"code with its leading zeros; the nearest are {', '.join(near) or 'none'}."
            )
        if len(levels) > 1:
            choices = " or ".join(f"{level}={code}" for level in levels)
            raise RxdbError(f"areas: several levels have the code {code!r}. Write {choices}.")
        codes_by_level.setdefault(levels[0], []).append(code)
    return Areas(codes_by_level, _partitions_of(store, codes_by_level))


def row_filter(store: Store, table: Table, areas: Areas) -> RowFilter | None:
    """Keeps the rows that lie in the areas or contain one; None if no level bears on the table."""
    codes_by_column: dict[str, list[str]] = {}
    for level, codes in areas.codes_by_level.items():
        if (column := _geography_column(table, level)) is not None:
            codes_by_column.setdefault(column, []).extend(codes)
        elif translated := _translate(store, table, level, codes, areas.partitions):
            codes_by_column.setdefault(translated[0], []).extend(translated[1])
    if not codes_by_column:
        return None
    return RowFilter({name: arrays.from_texts(codes) for name, codes in codes_by_column.items()})


def _checked(code: object) -> str:
    if not isinstance(code, str):
        raise RxdbError(f"areas: {code!r} is not text. Put codes in quotes, so they keep zeros.")
    return code


def _split(text: str, store: Store) -> tuple[str | None, str]:
    entity, separator, code = text.partition("=")
    levels = {level.name.upper(): level.name for level in store.contract.dictionary.entities}
    if separator and entity.upper() in levels:
        return levels[entity.upper()], code
    return None, text


def _geography_column(table: Table, level: str) -> str | None:
    return next((name for name, of in table.geography.items() if of == level), None)


def _highest_table_of(store: Store, level: str) -> Table | None:
    """Of the tables that hold the level's codes, the one with the fewest rows."""
    contract = store.contract
    tables = (t for t in contract.area_tables + contract.tables if level in t.geography.values())
    return min(tables, key=lambda t: len(contract.dictionary.lineage(t.entity)), default=None)


def _distinct(batches: Iterable[pa.RecordBatch], name: str) -> set[str]:
    return {code for batch in batches for code in pc.unique(batch[name]).to_pylist()}


def _codes_by_level(store: Store, wanted: list[str]) -> dict[str, set[str]]:
    """Each level's codes; of those that only records hold, the ones near the wanted codes."""
    contract = store.contract
    known = {contract.selection_entity: set(store.partitions)}
    for entity in contract.dictionary.entities:
        if table := _highest_table_of(store, entity.name):
            column = _geography_column(table, entity.name) or ""
            in_memory = table.entity in store.area_rows
            partitions = [] if in_memory else _overlapping(store, entity.name, wanted)
            found = _distinct(store.read(table, [column], partitions), column)
            known.setdefault(entity.name, set()).update(found)
    return known


def _overlapping(store: Store, level: str, codes: Collection[str]) -> list[str]:
    """The partitions that may overlap these areas, as a full code begins with its parent's."""
    contract = store.contract
    if contract.selection_entity == contract.dictionary.root.name:
        return store.partitions
    if contract.dictionary.is_below(contract.selection_entity, level):
        beginnings = tuple(codes)
        everywhere = level == contract.dictionary.root.name
        return [code for code in store.partitions if everywhere or code.startswith(beginnings)]
    prefixes = {code[:length] for code in codes for length in range(len(code) + 1)}
    return [code for code in store.partitions if code in prefixes]


def _partitions_of(store: Store, codes_by_level: dict[str, list[str]]) -> list[str]:
    found: set[str] = set()
    for level, codes in codes_by_level.items():
        found.update(_overlapping(store, level, codes))
        if absent := _not_extracted(store, level, codes):
            raise RxdbError(
                f"{store.path} holds only a part of its database, and nothing of {level} "
                f"{min(absent)!r}. Extract that area, or ask for another."
            )
    return [code for code in store.partitions if code in found]


def _not_extracted(store: Store, level: str, codes: list[str]) -> set[str]:
    """Area tables list the whole database, whatever a run took of it."""
    for table in () if store.complete else store.contract.area_tables:
        of_level = _geography_column(table, level)
        of_partition = _geography_column(table, store.contract.selection_entity)
        if of_level and of_partition:
            keep = RowFilter({of_partition: arrays.from_texts(store.partitions)})
            return set(codes) - _distinct(store.read(table, [of_level], [], keep), of_level)
    return set()


def _translate(
    store: Store, table: Table, level: str, codes: list[str], partitions: list[str]
) -> tuple[str, set[str]] | None:
    """The same areas in a column that the table has, by way of a table that has both levels."""
    dictionary = store.contract.dictionary
    if dictionary.is_below(level, table.entity):
        own_level, bridge = table.entity, _highest_table_of(store, level)
    elif dictionary.is_below(store.contract.identity_scope, level):
        own_level = store.contract.identity_scope
        bridge = _highest_table_of(store, own_level)
    else:
        return None
    own_column = _geography_column(table, own_level)
    if not (bridge and own_column):
        return None
    known, wanted = _geography_column(bridge, level), _geography_column(bridge, own_level)
    if not (known and wanted):
        return None
    keep = RowFilter({known: arrays.from_texts(codes)})
    return own_column, _distinct(store.read(bridge, [wanted], partitions, keep), wanted)
