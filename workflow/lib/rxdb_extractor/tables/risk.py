"""How many records some variables single out, at each level of geography."""

from collections.abc import Sequence

import numpy as np

from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.select import select
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.cells import RECORDS, Cells, add_up, combine, key_of, number_column
from rxdb_extractor.tables.headings import choose_variables
from rxdb_extractor.tables.tabulation import declared_minimum
from rxdb_extractor.tables.tally import Tally

DEFAULT_K = 5
_MEASURES = ("records", "groups", "unique", "under_k")


def assess_risk(
    store: Store, entity: str, by: Sequence[str], where: str, k: int | None, cores: int
) -> Document:
    """A group is the records of one area that agree on all the variables, states included."""
    catalog, dictionary = store.catalog, store.catalog.dictionary
    table = catalog.table(entity)
    variables = list(choose_variables(catalog, table, by).values())
    if not variables:
        raise RxdbError("--by names no variable. Give those that an outsider could know.")
    small = k or max(DEFAULT_K, declared_minimum(catalog, table))
    root, *below = dictionary.lineage(table.entity)
    levels = [level for level in below if level in table.geography.values()]
    # A table of areas has each code once, and so is cheaper to read than the records' own column.
    of_areas = {own.entity: own for own in store.contract.area_tables}
    areas = [own for n in levels if (own := catalog.geography(of_areas.get(n, table), n))]
    wide = sum(not dictionary.is_below(level, store.contract.identity_scope) for level in levels)

    query = select(store, table, where=where, cores=cores).of(*variables, *areas)
    measures = np.zeros((len(levels) + 1, len(_MEASURES)))
    tallies = [Tally() for _ in measures]
    for found in query.map(lambda batch: _groups(batch, variables, areas, wide, small)):
        for number, (settled, unfinished) in enumerate(found):
            measures[number] += settled
            tallies[number].add(unfinished)
    for number, tally in enumerate(tallies):
        for cells in tally.cells():
            measures[number] += _measure(cells.sums[RECORDS], small)
    return {
        "entity": table.entity,
        "by": [variable.full_name for variable in variables],
        "where": where,
        "k": small,
        "complete": store.complete,
        "notes": list(query.notes),
        "levels": [
            {"level": level, **dict(zip(_MEASURES, map(int, own), strict=True))}
            for level, own in zip([root, *levels], measures, strict=True)
        ],
    }


def _groups(
    batch: Batch, variables: list[Column], areas: list[Column], wide: int, small: int
) -> list[tuple[Numbers, Cells]]:
    """For the whole and for each level: the measures of the finished groups, and the other groups.

    Records come area by area, so only a batch's first and last areas may go on in another batch.
    Codes may repeat within the scope, so below the `wide` levels the scope's areas decide.
    """
    numberings = [number_column(batch, column) for column in areas]
    kinds = combine([number_column(batch, column) for column in variables], batch.length)
    rows, sums = np.arange(batch.length), dict[str, Numbers]()
    found = []
    # Each level adds up the groups of the one below it.
    for depth in range(len(areas), -1, -1):
        own = numberings[max(0, min(depth, wide) - 1) : depth]
        grouping = combine([numbering.at(rows) for numbering in (*own, kinds)], len(rows))
        examples, sums = add_up(grouping, sums)
        rows, sizes = rows[examples], sums[RECORDS]
        goes_on = np.ones(len(rows), np.bool_)
        if min(depth, wide):
            numbers = own[0].numbers
            goes_on = np.isin(numbers[rows], numbers[[0, -1]], kind="sort")
        columns = [*areas[max(0, depth - 1) : depth], *variables]
        keys = [key_of(batch, column, rows[goes_on]) for column in columns]
        found.append((_measure(sizes[~goes_on], small), Cells(keys, {RECORDS: sizes[goes_on]})))
    return found[::-1]


def _measure(sizes: Numbers, small: int) -> Numbers:
    return np.array([sizes.sum(), len(sizes), (sizes == 1).sum(), sizes[sizes < small].sum()])
