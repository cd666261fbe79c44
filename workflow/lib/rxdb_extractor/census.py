"""The Python interface: `open_run` and `open_database`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rxdb_extractor.model.meanings import Value
from rxdb_extractor.model.search import search_variables
from rxdb_extractor.query.areas import locate_areas
from rxdb_extractor.query.catalog import ALL_COLUMNS
from rxdb_extractor.query.labels import Labeller
from rxdb_extractor.query.opening import open_database_store, open_run_store
from rxdb_extractor.query.sample import Sampling
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.select import select
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.syntax import join_conditions
from rxdb_extractor.settings import settings_from_config
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.threads import usable_cores
from rxdb_extractor.tables.tabulation import TableRequest, Tabulation

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
Names = str | Iterable[str] | None


class Census:
    """The tables of a run or a database. Names are accepted in any letter case."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._catalog = store.catalog

    def __repr__(self) -> str:
        extent = "" if self.complete else " (a part of its database)"
        return f"<Census {str(self._store.path)!r}{extent}: {', '.join(self.entities)}>"

    @property
    def complete(self) -> bool:
        """False for a run that took only some areas, whose totals are not the census's."""
        return self._store.complete

    @property
    def entities(self) -> list[str]:
        """The entities that can be read: levels of areas first, then tables of records."""
        return list(self._catalog.tables)

    def variables(self, entity: str | None = None, search: str | None = None) -> "pd.DataFrame":
        """The variables of one entity or of all, by name. `search` is as in `rxdb variables`."""
        import pandas as pd

        tables = [self._catalog.table(entity)] if entity else self._catalog.tables.values()
        columns = {table.entity: table.stored for table in tables}
        matches = search_variables(self._store.contract.dictionary, columns, search or "")
        header = ["name", "label", "type", "categorical", "mask", "no_answer_codes", "entity"]
        rows = [match.describe() | {"mask": match.column.mask} for match in matches]
        return pd.DataFrame(rows, columns=header).set_index("name")

    def value_labels(self, entity: str, column: str) -> dict[Value, str]:
        """A variable's labels by code, as the dictionary gives them."""
        return dict(self._catalog.find(self._catalog.table(entity), column).labels)

    def table(
        self,
        entity: str,
        columns: Names = None,
        areas: Names = None,
        labels: bool = False,
        *,
        where: Names = None,
        sample: float | None = None,
        seed: int = 0,
        sample_by: str | None = None,
    ) -> pa.Table:
        """An entity's rows as an Arrow table, in source order.

        columns: its own or an ancestor's, as "VAR", "ENTITY.VAR" or "ENTITY.*"; "*" is its own.
        areas: full codes of any geographic level, as "CODE" or "ENTITY=CODE".
        labels: whether categories hold their labels, and no-answer codes become null.
        where: conditions that must all hold, such as "SEXO=1 EDAD>=65".
        sample, seed, sample_by: the share of the dwellings, or of another entity, to draw.
        """
        query = self._query(entity, columns, areas, where, sample, seed, sample_by)
        return Labeller(query).read_all() if labels else query.read_all()

    def to_pandas(
        self,
        entity: str,
        columns: Names = None,
        areas: Names = None,
        labels: bool = False,
        *,
        where: Names = None,
        sample: float | None = None,
        seed: int = 0,
        sample_by: str | None = None,
    ) -> "pd.DataFrame":
        """`table` as a DataFrame. Integers that can be null stay integers."""
        query = self._query(entity, columns, areas, where, sample, seed, sample_by)
        return _as_frame(Labeller(query).read_all() if labels else query.read_all())

    def batches(
        self,
        entity: str,
        columns: Names = None,
        areas: Names = None,
        *,
        where: Names = None,
        sample: float | None = None,
        seed: int = 0,
        sample_by: str | None = None,
    ) -> pa.RecordBatchReader:
        """`table` a batch at a time, for what does not fit in memory."""
        query = self._query(entity, columns, areas, where, sample, seed, sample_by)
        return pa.RecordBatchReader.from_batches(query.schema, query.batches())

    def tabulate(
        self,
        entity: str,
        by: Names = None,
        *,
        where: Names = None,
        across: str | None = None,
        cut: Names | Mapping[str, str | float | Iterable[float]] = None,
        mean: Names = None,
        percent: str | None = None,
        zeros: bool = False,
        weight: str | None = None,
        unweighted: bool = False,
        min_cell: int | None = None,
    ) -> "pd.DataFrame":
        """The table that `rxdb tabulate` prints. Its facts and notes are in the frame's `attrs`.

        cut: "EDAD=15,65" or {"EDAD": [15, 65]} for bounds, and "EDAD=/5" for steps.
        """
        if isinstance(cut, Mapping):
            cut = [f"{name}={','.join(map(str, _as_list(own)))}" for name, own in cut.items()]
        request = TableRequest(
            entity=entity,
            by=_as_list(by),
            where=join_conditions(_as_list(where)),
            across=across,
            cut=_as_list(cut),
            mean=_as_list(mean),
            percent=percent,
            zeros=zeros,
            weight=weight,
            unweighted=unweighted,
            min_cell=min_cell,
        )
        tabulation = Tabulation(self._store, request, usable_cores())
        frame = _table_frame(list(tabulation.rows))
        frame.attrs.update(tabulation.facts())
        for caution in tabulation.cautions():
            warnings.warn(caution, stacklevel=2)
        return frame

    def sql(self, query: str) -> "pd.DataFrame":
        """The rows that `rxdb sql` prints: DuckDB's SQL, with a view for each entity."""
        from rxdb_extractor.tables.sql.result import SqlResult

        result = SqlResult(self._store, query, usable_cores())
        rows = pa.Table.from_batches(result.rows)
        columns = list(map(_without_decimals, rows.columns))
        frame = _frame_as_found(pa.Table.from_arrays(columns, rows.column_names))
        frame.attrs.update(result.facts())
        for note in result.notes():
            warnings.warn(note, stacklevel=2)
        return frame

    def _query(
        self,
        entity: str,
        columns: Names,
        areas: Names,
        where: Names,
        sample: float | None,
        seed: int,
        sample_by: str | None,
    ) -> Query:
        store, table = self._store, self._catalog.table(entity)
        chosen = self._catalog.choose(
            table, [ALL_COLUMNS] if columns is None else _as_list(columns)
        )
        if not chosen:
            raise RxdbError("columns: the list is empty. Name at least one, or leave it out.")
        query = select(
            store,
            table,
            chosen,
            where=join_conditions(_as_list(where)),
            areas=None if areas is None else locate_areas(store, _as_list(areas), [table]),
            sampling=Sampling.of(sample, seed, sample_by),
            cores=usable_cores(),
        )
        for note in query.notes:
            warnings.warn(note, stacklevel=3)
        return query


def open_run(root: PathLike) -> Census:
    """Open the output root of a finished run."""
    return Census(open_run_store(Path(root).expanduser().absolute()))


def open_database(
    path: PathLike,
    *,
    profile: PathLike | None = None,
    encoding: str | None = None,
    skip_unreadable: bool = False,
    unpack_root: PathLike | None = None,
) -> Census:
    """Open a .dic or .dicx database, or its folder or ZIP. It gives the tables that a run would."""
    config = {
        "database": path,
        "profile": profile,
        "encoding": encoding,
        "skip_unreadable": skip_unreadable,
        "unpack_root": unpack_root,
    }
    return Census(open_database_store(settings_from_config(config).absolute()))


def _as_list(items: Any) -> list[Any]:
    if isinstance(items, Iterable) and not isinstance(items, str):
        return list(items)
    return [] if items is None else [items]


def _as_frame(rows: pa.Table) -> "pd.DataFrame":
    # Imported late, as it takes longer than most tables do.
    import pandas as pd

    integers = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}
    series = {
        field.name: values.to_pandas(types_mapper=integers.get if field.nullable else None)
        for field, values in zip(rows.schema, rows.columns, strict=True)
    }
    return pd.DataFrame(series, copy=False)


def _frame_as_found(rows: pa.Table) -> "pd.DataFrame":
    """Only the integer columns that have a null get a type that allows one."""
    fields = (field.with_nullable(rows[field.name].null_count > 0) for field in rows.schema)
    return _as_frame(rows.cast(pa.schema(fields)))


def _without_decimals(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB's sums are decimals, which pandas would hold as Python objects."""
    if not pa.types.is_decimal(values.type):
        return values
    if values.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
    # Arrow's own cast can miss the nearest float.
    return values.cast(pa.string()).cast(pa.float64())


def _table_frame(batches: list[pa.RecordBatch]) -> "pd.DataFrame":
    """The first column may hold the name of a row such as Total among its numbers."""
    import pandas as pd

    first, firsts = batches[0].schema.names[0], [batch.column(0) for batch in batches]
    is_mixed = len({values.type for values in firsts}) > 1
    rows = pa.Table.from_batches(b.drop_columns([first] if is_mixed else []) for b in batches)
    frame = _frame_as_found(rows)
    if is_mixed:
        cells = [cell for values in firsts for cell in values.to_pylist()]
        frame.insert(0, first, pd.Series(cells, dtype=object))
    return frame
