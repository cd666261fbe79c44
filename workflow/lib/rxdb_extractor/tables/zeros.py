"""The cells that could occur and do not: categories, groups and areas with no record."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.areas import extracted_areas, restated
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.labels import codes_array
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import trimmed
from rxdb_extractor.support import arrays
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.cells import RECORDS, Cells, Key, joined
from rxdb_extractor.tables.headings import Heading
from rxdb_extractor.tables.tally import count_by

# Zeros, percentages and columns need the whole table in memory.
MAX_CELLS = 3_000_000


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise RxdbError(
            f"The table has over {MAX_CELLS:,} cells, the limit with --across, --percent or "
            "--zeros. Count by fewer variables, or narrow it with --where."
        )


def possible_cells(query: Query, headings: Sequence[Heading], present: Cells) -> Cells:
    """Every combination of the variables' values, with sums of 0.

    A variable has the values that are present and those that the dictionary lists. Areas are
    combined only as they lie in each other.
    """
    areas = count_areas(query, headings)
    factors = [areas] if areas else []
    for place, heading in enumerate(headings):
        if not areas or place not in areas[0]:
            factors.append(([place], _values_of(query, heading, present.by([place])[0])))
    sizes = [cells.length for _, cells in factors]
    check_size(length := math.prod(sizes))
    keys: dict[int, Key] = {}
    for number, (places, cells) in enumerate(factors):
        rows = np.arange(length) // max(1, math.prod(sizes[number + 1 :])) % max(1, sizes[number])
        keys |= {place: key.at(rows) for place, key in zip(places, cells.keys, strict=True)}
    return Cells([keys[n] for n in sorted(keys)], dict.fromkeys(present.sums, np.zeros(length)))


def count_areas(query: Query, headings: Sequence[Heading]) -> tuple[list[int], Cells] | None:
    """The places of the headings that tell areas apart, and how many areas each of their cells has.

    The areas are those that were extracted and that the query's conditions on areas leave.
    """
    catalog = query.store.catalog
    named = [table for heading in headings if (table := _names_areas(query, heading.column))]
    if not named:
        return None
    table = max(named, key=lambda own: len(catalog.lineage(own)))
    columns = {
        place: own.column
        for place, heading in enumerate(headings)
        if (own := restated(catalog, Condition(heading.column), table)) and not heading.cut
    }
    conditions = [own for c in _conditions(query) if (own := restated(catalog, c, table))]
    conditions += extracted_areas(query.store, table)
    areas = Query(query.store, table, {}, conditions, query.scopes, cores=query.cores)
    counted = list(count_by(areas, list(columns.values())))
    return (list(columns), joined(counted)) if counted else None


def _names_areas(query: Query, column: Column) -> Table | None:
    """The table that lists the areas whose code or name the column holds."""
    catalog = query.store.catalog
    if column.level:
        listing = catalog.listing(column.level)
        return listing.table if listing else None
    entity = catalog.entity(column.table)
    own_names = (entity.code_variable.upper(), entity.label_variable.upper())
    is_area = entity.selectable and catalog.dictionary.below(entity.name)
    return column.table if is_area and column.name.upper() in own_names else None


def _conditions(query: Query) -> Iterator[Condition]:
    return (condition for condition in query.conditions if isinstance(condition, Condition))


def _values_of(query: Query, heading: Heading, present: Cells) -> Cells:
    column, (key,) = heading.column, present.keys
    if heading.cut:
        values = heading.cut.all_groups(key.values)
    else:
        # Stored text may be padded where its category's code is not.
        seen = set(trimmed(key.values).to_pylist()) if column.is_text else set()
        codes = [code for code in column.labels if column.is_categorical and code not in seen]
        values = codes_array(column, codes)
        for condition in _conditions(query):
            if condition.column == column:
                values = arrays.take(values, np.flatnonzero(condition.holds_for(values)))
    listed = Cells([Key(values, np.zeros(len(values), np.int8))], {RECORDS: np.zeros(len(values))})
    return joined([listed, present]).merged()
