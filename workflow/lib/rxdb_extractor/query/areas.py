"""From area codes of any level to the scope areas and the rows that they cover."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.codes import KnownCodes, bare
from rxdb_extractor.query.conditions import AnyOf, Condition
from rxdb_extractor.query.joins import JoinedReader
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.store import Store
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

# Full codes, by the entity that they are of.
Areas = dict[str, list[str]]


class OtherBranchError(RxdbError):
    """The areas say nothing about the table's rows."""


def known_areas(store: Store, level: str, wanted: Collection[str]) -> KnownCodes:
    """A level's codes. Below the scope, only those of the scope areas that may hold the wanted."""
    column = store.catalog.listing(level)
    if level == store.contract.identity_scope:
        return KnownCodes(store.scope_codes.to_pylist())
    if column is None:
        return KnownCodes([])
    scopes = None if store.catalog.is_of_areas(column.table) else _overlapping(store, wanted)
    return KnownCodes(Query(store, column.table, scopes=scopes).distinct(column).to_pylist())


def is_private(catalog: Catalog, level: str) -> bool:
    """Whether the level has nothing below it, and so may be the persons themselves."""
    return not catalog.dictionary.below(level)


def settle_area(store: Store, condition: Condition) -> Condition:
    """A condition on a geography column, with its codes as they are stored."""
    level, written = str(condition.column.level), list(map(str, condition.codes))
    known = known_areas(store, level, written)
    knows_all = store.complete or level in (table.entity for table in store.contract.area_tables)
    settled = known.settle(condition, strict=knows_all, private=is_private(store.catalog, level))
    if not condition.negated:
        _require_extracted(store, level, list(map(str, settled.codes)), known)
    return settled


def locate_areas(store: Store, wanted: Iterable[object], tables: Sequence[Table]) -> Areas:
    """Find each `CODE` or `ENTITY=CODE`, first among the levels that these tables lie in."""
    catalog, dictionary = store.catalog, store.catalog.dictionary
    named = [_split(catalog, text) for text in wanted]
    if not named:
        raise RxdbError("areas: the list is empty. Give at least one code, or leave it out.")
    own_levels = {level for table in tables for level in dictionary.lineage(table.entity)}
    levels = [entity.name for entity in dictionary.entities if catalog.listing(entity.name)]
    known = {level: known_areas(store, level, [code for _, code in named]) for level in levels}
    areas: Areas = {}
    for entity, code in named:
        among = [level for level in levels if entity in (None, level)]
        found = [(level, code) for level in among if code in known[level].codes]
        found = found or [(level, own) for level in among for own in known[level].spellings(code)]
        found = [pair for pair in found if pair[0] in own_levels] or found
        if not found:
            public = (known[n] for n in among if not is_private(catalog, n))
            near = KnownCodes(other for codes in public for other in codes.codes).nearest(code)
            part = "" if store.complete else "holds only a part of its database, and "
            raise RxdbError(
                f"{store.path} {part}has no {entity or 'area'} with the code {code[:60]!r}. "
                f"Give a full code{near}."
            )
        if len(found) > 1:
            choices = " or ".join(f"{level}={spelt}" for level, spelt in found)
            raise RxdbError(f"areas: several areas have the code {code!r}. Write {choices}.")
        areas.setdefault(found[0][0], []).append(found[0][1])
    for level, codes in areas.items():
        _require_extracted(store, level, codes, known[level])
    return areas


def in_areas(store: Store, table: Table, areas: Areas) -> AnyOf | None:
    """Holds for the rows that lie in the areas or contain one. None holds for all."""
    catalog = store.catalog
    if catalog.dictionary.root.name in (table.entity, *areas):
        return None
    conditions = []
    for level, codes in areas.items():
        listing, own = catalog.listing(level), catalog.geography(table, table.entity)
        if column := catalog.geography(table, level):
            conditions.append(Condition(column, tuple(codes)))
        elif listing and own and (theirs := catalog.geography(listing.table, table.entity)):
            inner = pruned(Query(store, listing.table, {}, [Condition(listing, tuple(codes))]))
            conditions.append(Condition(own, tuple(inner.distinct(theirs).to_pylist())))
    if not conditions:
        raise OtherBranchError(
            f"areas: the rows of {table.entity} do not lie in areas of {' or '.join(areas)}. "
            f"Give codes of {', '.join(table.geography.values())}."
        )
    return AnyOf(tuple(conditions))


def restated(catalog: Catalog, condition: Condition, table: Table) -> Condition | None:
    """The same condition on an ancestor's rows, if they alone decide it."""
    column = condition.column
    if column.level:
        own = catalog.geography(table, column.level)
        return replace(condition, column=own) if own else None
    return condition if column.table in catalog.lineage(table) else None


def scopes_meeting(store: Store, condition: Condition) -> Numbers | None:
    """For each scope area, whether it may hold a record that meets the condition, if that shows."""
    table = store.catalog.tables.get(store.contract.identity_scope)
    if table and (own := restated(store.catalog, condition, table)):
        return own.holds(JoinedReader(store, table, own.columns).read(0, store.area_count(table)))
    if condition.column.level and condition.only_lists_codes:
        return _overlapping(store, list(map(str, condition.codes)))
    return None


def pruned(query: Query) -> Query:
    """The same query, which skips the scope areas that its conditions rule out."""
    if query.store.catalog.is_of_areas(query.table):
        return query
    scopes = query.scopes
    for condition in query.conditions:
        choices = condition.conditions if isinstance(condition, AnyOf) else [condition]
        found = [own for c in choices if (own := scopes_meeting(query.store, c)) is not None]
        if len(found) == len(choices):
            possible = np.logical_or.reduce(found)
            scopes = possible if scopes is None else scopes & possible
    return replace(query, scopes=scopes)


def extracted_areas(store: Store, table: Table) -> list[Condition]:
    """Keeps a table of areas, which lists the whole database's, to those that a run took."""
    catalog = store.catalog
    scope = catalog.listing(store.contract.identity_scope)
    own = catalog.geography(table, table.entity)
    if store.complete or not (catalog.is_of_areas(table) and scope and own):
        return []
    theirs = catalog.geography(scope.table, table.entity)
    if theirs is None:
        return []
    codes = arrays.take(store.read_whole(theirs), np.flatnonzero(store.extracted))
    return [Condition(own, tuple(codes.unique().to_pylist()))]


def _overlapping(store: Store, codes: Collection[str]) -> Numbers:
    """The scope areas that may overlap these areas, as a full code begins with its parent's."""
    if store.contract.identity_scope == store.catalog.dictionary.root.name:
        return np.ones(len(store.scope_codes), np.bool_)
    wanted = set(map(bare, codes))
    beginnings = {code[:length].rstrip() for code in wanted for length in range(len(code) + 1)}
    lengths = {len(code) for code in wanted}
    scopes = map(bare, store.scope_codes.to_pylist())
    found = (own in beginnings or any(own[:n] in wanted for n in lengths) for own in scopes)
    return np.fromiter(found, np.bool_)


def _require_extracted(store: Store, level: str, codes: list[str], known: KnownCodes) -> None:
    """An area that a run did not take would seem to have no records."""
    present, table = known.codes, store.catalog.tables.get(level)
    for condition in extracted_areas(store, table) if table else ():
        present = set(map(str, condition.codes))
    if absent := [code for code in codes if code not in present]:
        raise RxdbError(
            f"{store.path} holds only a part of its database, and nothing of {level} "
            f"{absent[0][:60]!r}. Extract that area, or ask for another."
        )


def _split(catalog: Catalog, text: object) -> tuple[str | None, str]:
    if not isinstance(text, str):
        raise RxdbError(f"areas: {text!r} is not text. Put codes in quotes, so they keep zeros.")
    entity, separator, code = text.partition("=")
    levels = {level.name.upper(): level.name for level in catalog.dictionary.entities}
    if separator and entity.upper() in levels:
        return levels[entity.upper()], code
    return None, text
