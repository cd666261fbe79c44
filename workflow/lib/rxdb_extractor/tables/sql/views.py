"""What a query can name: a view for each entity, and the codebook's variables and categories."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import pyarrow as pa

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.areas import extracted_areas, pruned
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support import arrays
from rxdb_extractor.support.duck_scan import Choice, Scannable
from rxdb_extractor.support.errors import REPORTED_ERRORS
from rxdb_extractor.tables.sql.fields import Field


class EntityView(Scannable):
    """In source order. The areas of a partial run are those that it took."""

    def __init__(self, store: Store, table: Table, fields: Sequence[Field], cores: int) -> None:
        super().__init__(pa.schema(field[:2] for field in fields), list(table.geography))
        self.table = table
        self.columns_read: set[Column] = set()
        self._store, self._cores = store, cores
        self._fields = {field.name: field for field in fields}

    def rows(self) -> int | None:
        """DuckDB plans its joins by this. It asks every view, so damage waits for a scan."""
        store, table = self._store, self.table
        with suppress(*REPORTED_ERRORS):
            is_of_areas = store.catalog.is_of_areas(table)
            return store.area_count(table) if is_of_areas else int(store.bounds(table)[-1])
        return None

    def read(self, schema: pa.Schema, choices: Sequence[Choice]) -> Iterator[pa.RecordBatch]:
        store, table = self._store, self.table
        fields = [self._fields[name] for name in schema.names]
        needed = [column for field in fields for column in field.needs]
        self.columns_read.update(needed)
        areas = [Condition(self._fields[name].needs[0], tuple(codes)) for name, codes in choices]
        query = Query(store, table, {}, areas + extracted_areas(store, table), cores=self._cores)

        def to_arrow(batch: Batch) -> pa.RecordBatch:
            return pa.RecordBatch.from_arrays([own.make(batch) for own in fields], schema=schema)

        return pruned(query).of(*needed, masks=False).map(to_arrow)


class CodebookView(Scannable):
    """Its rows are listed only if a query reads them."""

    def __init__(
        self,
        catalog: Catalog,
        types: dict[str, str],
        rows_of: Callable[[Column], Iterable[Sequence[object]]],
    ) -> None:
        super().__init__(pa.schema({"entity": "string", "variable": "string", **types}))
        self._catalog, self._rows_of = catalog, rows_of

    def read(self, schema: pa.Schema, choices: Sequence[Choice]) -> Iterator[pa.RecordBatch]:
        rows = [
            (table.entity, column.name, *row)
            for table in self._catalog.tables.values()
            for column in self._catalog.variables(table)
            for row in self._rows_of(column)
        ]
        places = map(self.schema.get_field_index, schema.names)
        columns = [_texts([row[place] for row in rows]) for place in places]
        yield pa.RecordBatch.from_arrays(columns, schema.names).cast(schema)


def codebook_views(catalog: Catalog) -> dict[str, Scannable]:
    """An entity of the same name comes first."""
    variables = {"label": "string", "type": "string", "categorical": "bool"}
    categories = {"code": "string", "label": "string", "is_answer": "bool"}
    views: dict[str, Scannable] = {
        "variables": CodebookView(catalog, variables, _description),
        "categories": CodebookView(catalog, categories, _categories),
    }
    entities = set(map(str.lower, catalog.tables))
    return {name: view for name, view in views.items() if name not in entities}


def _description(column: Column) -> Iterator[Sequence[object]]:
    assert column.stored
    yield column.stored.variable.label, column.type, column.is_categorical


def _categories(column: Column) -> Iterator[Sequence[object]]:
    assert column.stored
    no_answers = set(column.no_answer_codes)
    for code, label in column.labels.items():
        text = code if column.is_text else str(code).removesuffix(".0")
        yield text, label, code not in no_answers
    for state, number in column.stored.states.codes_by_mask.items():
        yield f"{number.normalize():f}", column.state_labels[state], False


def _texts(cells: Sequence[object]) -> pa.Array:
    return arrays.from_texts(list(map(str, cells)))
