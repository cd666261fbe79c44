"""Turn what a user asks for into a query."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.areas import Areas, in_areas, pruned, settle_area
from rxdb_extractor.query.codes import KnownCodes, bare
from rxdb_extractor.query.columns import Column, Columns
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.hints import unmet_notes
from rxdb_extractor.query.sample import SAMPLE_WEIGHT, Sample, Sampling
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.syntax import parse_conditions
from rxdb_extractor.query.values import Batch, trimmed
from rxdb_extractor.support import arrays


def select(
    store: Store,
    table: Table,
    columns: Columns | None = None,
    *,
    where: str = "",
    areas: Areas | None = None,
    sampling: Sampling | None = None,
    cores: int = 1,
) -> Query:
    """The table's rows that meet `where`, lie in the areas, and are drawn."""
    parsed = parse_conditions(store.catalog, table, where)
    conditions = [settle_area(store, c) if c.column.level and c.codes else c for c in parsed]
    within = [own] if areas and (own := in_areas(store, table, areas)) else []
    on_places = [condition for condition in conditions if condition.column.level]
    query = pruned(Query(store, table, columns or {}, [*on_places, *within], cores=cores))
    others = settle_texts(query, [c for c in conditions if not c.column.level])
    query = pruned(replace(query, conditions=others))
    notes = [note for condition in others for note in unmet_notes(query, condition)]
    query = replace(query, conditions=[*on_places, *within, *others], notes=notes)
    if sampling is None:
        return query
    sample = Sample(store, table, sampling)
    name = SAMPLE_WEIGHT.name
    while name.upper() in map(str.upper, query.columns):
        name += "_"
    columns = query.columns | {name: SAMPLE_WEIGHT}
    return replace(query, columns=columns, sample=sample, notes=[*notes, *sample.notes])


def settle_texts(query: Query, conditions: Sequence[Condition]) -> list[Condition]:
    """Give the digits in conditions on text the leading zeros that the query's rows have."""
    wanted: dict[Column, set[str]] = {}
    for condition in conditions:
        for code in condition.codes if condition.column.is_text else ():
            if str(code).isdecimal() and code not in condition.column.labels:
                wanted.setdefault(condition.column, set()).add(bare(str(code)))
    known = {column: _alike(query, column, codes) for column, codes in wanted.items()}
    return [
        known[own.column].settle(own, strict=False) if own.column in known else own
        for own in conditions
    ]


def _alike(query: Query, column: Column, bare_codes: set[str]) -> KnownCodes:
    wanted = arrays.from_texts(sorted(bare_codes))

    def alike_in(batch: Batch) -> list[str]:
        texts = pc.unique(trimmed(batch.values[column].array))
        found: list[str] = texts.filter(
            pc.is_in(pc.ascii_ltrim(texts, characters="0"), wanted)
        ).to_pylist()
        return found

    own = Query(query.store, column.table, scopes=query.scopes, cores=query.cores).of(column)
    stored = (code for found in own.map(alike_in) for code in found)
    return KnownCodes([*stored, *map(str, column.labels)])
