"""Run a user's SQL, and give its rows and what to know about them."""

from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain

import duckdb
import pyarrow as pa

from rxdb_extractor.query.store import Store
from rxdb_extractor.query.weights import declared_weight
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.duck import connecting, interruptible
from rxdb_extractor.support.duck_scan import Scannable
from rxdb_extractor.support.sql import identifier
from rxdb_extractor.tables.sql.fields import KeyNumbers, fields_of
from rxdb_extractor.tables.sql.keys import only_matches_keys
from rxdb_extractor.tables.sql.mistakes import explained
from rxdb_extractor.tables.sql.script import Script
from rxdb_extractor.tables.sql.views import EntityView, codebook_views
from rxdb_extractor.tables.tabulation import declared_minimum

# With what the reading threads hold, this keeps the process under 1 GB.
_MEMORY = "500MB"
_MAX_SORTED_ROWS = 100_000
_FETCHED_ROWS = 1 << 15
_PLAIN_TYPES = (
    *("boolean", "varchar", "float", "double", "decimal", "tinyint", "smallint", "integer"),
    *("bigint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint"),
)


class SqlResult:
    """Take the `rows` before the facts and notes. There is always a batch, if an empty one."""

    def __init__(self, store: Store, text: str, cores: int, *, printed: bool = False) -> None:
        """For a result that is `printed`, dates, lists and the like become text."""
        self._store, self._cores, self._printed = store, cores, printed
        self._views: list[Scannable] = []
        self.rows = self._run(text)

    def facts(self) -> Document:
        return {"complete": self._store.complete, "notes": self.notes()}

    def notes(self) -> list[str]:
        """What would mislead if it went unsaid."""
        catalog, notes = self._store.catalog, list[str]()
        views = self._views_read()
        read = {column for view in views for column in view.columns_read}
        tables = dict.fromkeys(view.table for view in views)
        for table in tables:
            weight, obstacles = declared_weight(catalog, table)
            notes += obstacles
            if weight and weight not in read:
                name = weight.name if weight.table is table else weight.full_name.replace(".", "_")
                notes.append(
                    f"NOT WEIGHTED: the dictionary weights {table.entity} by {weight.full_name}, "
                    f"and SQL does not. Write sum({name}) in place of count(*)."
                )
        if (minimum := max((declared_minimum(catalog, t) for t in tables), default=0)) > 1:
            notes.append(f"The dictionary asks to hide counts under {minimum}, and SQL hides none.")
        return list(dict.fromkeys([*notes, *self._store.cautions]))

    def _run(self, text: str) -> Generator[pa.RecordBatch]:
        settings = {"memory_limit": _MEMORY, "preserve_insertion_order": True}
        with ExitStack() as stack:
            stack.callback(self._close_views)
            self._connection = stack.enter_context(connecting("The query", self._cores, **settings))
            batches = stack.enter_context(closing(self._execute(text)))
            yield from interruptible(self._connection, batches)

    def _execute(self, text: str) -> Generator[pa.RecordBatch]:
        try:
            script = Script(self._connection, text)
        except duckdb.Error as error:
            raise explained(error, text, self._store.catalog, has_read=False) from None
        self._connection.execute("SET errors_as_json = true")
        # A name that the query gives with AS must not be hidden by a column of that name.
        self._register(script, script.words - script.aliases)
        for statement in script.statements:
            try:
                relation = self._bind(script, statement)
                if statement is script.statements[-1]:
                    batches = _batches(relation, self._printed)
                    yield from _sorted_if_few(batches) if script.has_no_order else batches
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                failures = (view.failure for view in self._views if view.failure)
                has_read = script.may_read_files or bool(self._views_read())
                mistake = explained(error, statement, self._store.catalog, has_read)
                raise next(failures, mistake) from None

    def _bind(self, script: Script, statement: str) -> duckdb.DuckDBPyRelation:
        with suppress(duckdb.BinderException):
            return self._connection.sql(statement)
        self._register(script, script.words)
        return self._connection.sql(statement)

    def _register(self, script: Script, words: Collection[str]) -> None:
        store, tables = self._store, self._store.catalog.tables
        views = codebook_views(store.catalog)
        names = {name.upper() for name in (*tables, *views)}
        is_numbered = script.tree and only_matches_keys(script.tree, store.catalog, names)
        keys = KeyNumbers(store.catalog) if is_numbered else None
        for name, table in tables.items():
            fields = fields_of(store, table, words, keys)
            views[name] = EntityView(store, table, fields, self._cores)
        for name, view in views.items():
            view.register(self._connection, name)
        self._views += views.values()

    def _views_read(self) -> list[EntityView]:
        return [view for view in self._views if isinstance(view, EntityView) and view.columns_read]

    def _close_views(self) -> None:
        for view in self._views:
            view.close()


def _batches(relation: duckdb.DuckDBPyRelation, printed: bool) -> Iterator[pa.RecordBatch]:
    kinds = [kind.id for kind in relation.types]
    as_text = [kind == "enum" or (printed and kind not in _PLAIN_TYPES) for kind in kinds]
    names = _distinct_names(relation.columns)
    if any(as_text):
        columns = (
            f"#{place}{'::VARCHAR' if is_text else ''} AS {identifier(name)}"
            for place, (name, is_text) in enumerate(zip(names, as_text, strict=True), 1)
        )
        relation = relation.project(", ".join(columns))
    with relation.to_arrow_reader(_FETCHED_ROWS) as reader:
        empty = pa.RecordBatch.from_arrays([pa.nulls(0, t) for t in reader.schema.types], names)
        # Nothing is given until the query has shown that it runs.
        yield next(reader, empty).rename_columns(names)
        yield from (batch.rename_columns(names) for batch in reader)


def _distinct_names(names: list[str]) -> list[str]:
    """A join's `*` repeats names, and JSON or a DataFrame would keep one column of each."""
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        own, number = name, 0
        while own in distinct or (number and own in taken):
            number += 1
            own = f"{name}_{number}"
        distinct[own] = None
    return list(distinct)


def _sorted_if_few(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """By their columns from the left. Sorting many rows would cost more than finding them."""
    first, rows = [], 0
    for batch in batches:
        first.append(batch)
        rows += batch.num_rows
        if rows > _MAX_SORTED_ROWS:
            return chain(first, batches)
    whole = pa.concat_batches(first)
    order = [(own.name, "ascending") for own in whole.schema if _is_sortable(own.type)]
    return iter([whole.sort_by(order) if order else whole])


def _is_sortable(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or pa.types.is_interval(kind) or pa.types.is_null(kind))
