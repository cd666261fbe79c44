"""A variable that a table counts by: its heading, and how its values are shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.states import VALID
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column, Columns
from rxdb_extractor.query.labels import labels_of
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import is_answer
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.cells import Key
from rxdb_extractor.tables.cuts import Cut


@dataclass(frozen=True)
class Heading:
    name: str
    column: Column
    cut: Cut | None = None
    # For a geography column, the areas' codes and their names.
    area_names: pa.Table | None = None

    @property
    def is_labelled(self) -> bool:
        has_names = self.area_names is not None
        return bool(self.cut or has_names or self.column.labels or self.column.nullable)

    def grouped(self, key: Key) -> Key:
        return key._replace(values=self.cut.groups_of(key.values)) if self.cut else key

    def is_answer(self, key: Key) -> Numbers:
        return self.cut.is_answer(key.values) if self.cut else is_answer(self.column, key.values)

    def shown(self, key: Key) -> tuple[pa.Array, pa.Array]:
        """The values and their labels."""
        values = key.values
        if self.cut:
            values, labels = self.cut.describe(values)
        elif self.area_names is not None:
            codes, names = self.area_names.columns
            labels = names.take(pc.index_in(values, codes)).combine_chunks().cast(pa.string())
        else:
            labels = labels_of(self.column, values)
        for state in np.unique(key.states[key.states != VALID]).tolist():
            label = arrays.text_scalar(self.column.state_labels.get(state, f"State {state}"))
            labels = pc.if_else(arrays.from_flags(key.states == state), label, labels)
        return values, labels


def choose_variables(catalog: Catalog, table: Table, names: Sequence[str]) -> Columns:
    """Names may come one by one, or with commas between them."""
    names = " ".join(names).replace(",", " ").split()
    chosen = [pair for name in names for pair in catalog.choose(table, [name]).items()]
    seen = set()
    for _, column in chosen:
        if column in seen:
            raise RxdbError(f"{column.name} is named twice. Count by each variable once.")
        seen.add(column)
    return dict(chosen)


def area_names(query: Query, column: Column) -> pa.Table | None:
    """The codes of a geography column's level, and the names that the dictionary gives them."""
    catalog = query.store.catalog
    table = catalog.tables.get(column.level or "")
    if table is None:
        return None
    name = catalog.columns(table).get(catalog.entity(table).label_variable.upper())
    code = catalog.geography(table, table.entity)
    if name is None or code is None:
        return None
    return Query(query.store, table, {"code": code, "name": name}, scopes=query.scopes).read_all()
