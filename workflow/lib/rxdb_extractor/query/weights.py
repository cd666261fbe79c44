"""The variable that a record counts for."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.values import is_answer, raw_numbers
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError


class Weight(NamedTuple):
    """`notes` say why a declared weight is not used."""

    column: Column | None = None
    notes: tuple[str, ...] = ()


def named_weight(catalog: Catalog, table: Table, name: str) -> Column:
    weight = catalog.find(table, name)
    if weight.is_text:
        raise RxdbError(f"{weight.name} holds text, so it cannot be a weight. Name a number.")
    return weight


def declared_weight(catalog: Catalog, table: Table) -> Weight:
    """That of the entity, or else of its nearest ancestor that declares one."""
    dictionary = catalog.dictionary
    for entity in map(dictionary.entity, reversed(dictionary.lineage(table.entity))):
        if not entity.weight_variable:
            continue
        name = entity.weight_variable
        name = name if "." in name else f"{entity.name}.{name}"
        try:
            weight = catalog.find(table, name)
            if weight.table is not table and not catalog.is_of_areas(weight.table):
                catalog.sequence(table, weight.table)
        except RxdbError:
            obstacle = "was left out of these data"
        else:
            if not weight.is_text:
                return Weight(weight)
            obstacle = "holds text"
        return Weight(None, (f"NOT WEIGHTED: the dictionary's weight, {name}, {obstacle}.",))
    return Weight()


def usable_numbers(column: Column, array: pa.Array) -> tuple[Numbers, Numbers]:
    """The numbers that may enter a sum, with 0 in place of the others, and which those are."""
    numbers, usable = raw_numbers(array), is_answer(column, array)
    if column.type == "double":
        usable = usable & np.isfinite(numbers)
    return (numbers if usable.all() else np.where(usable, numbers, 0)), usable
