"""The Python interface: `open_run` and `open_database`."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from rxdb_extractor.model.columns import find_table, resolve_column
from rxdb_extractor.model.meanings import Value, category_labels
from rxdb_extractor.query.areas import locate_areas
from rxdb_extractor.query.database_store import DatabaseStore
from rxdb_extractor.query.labels import with_labels
from rxdb_extractor.query.query import ALL_COLUMNS, Query, choose_columns, plan_query
from rxdb_extractor.query.run_store import RunStore
from rxdb_extractor.query.store import Store
from rxdb_extractor.settings import Settings

PathLike = str | os.PathLike[str]
Names = str | Iterable[str] | None

_NULLABLE_INTEGERS = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}


class Census:
    """The tables of a run or a database. Names are accepted in any letter case."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._contract = store.contract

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
        return [table.entity for table in self._contract.area_tables + self._contract.tables]

    def variables(self, entity: str) -> pd.DataFrame:
        """An entity's variables: label, type, whether categorical, and the mask column."""
        rows = [
            (c.variable.name, c.variable.label, c.type, c.categorical, c.mask)
            for c in find_table(self._contract, entity).stored
        ]
        header = ["name", "label", "type", "categorical", "mask"]
        return pd.DataFrame(rows, columns=header).set_index("name")

    def value_labels(self, entity: str, column: str) -> dict[Value, str]:
        """A variable's labels by code, as the dictionary gives them."""
        stored = resolve_column(self._contract, entity, column).stored
        return category_labels(stored) if stored else {}

    def table(
        self, entity: str, columns: Names = None, areas: Names = None, labels: bool = False
    ) -> pa.Table:
        """An entity's rows as an Arrow table, in source order.

        columns: its own or an ancestor's, as "VAR" or "ENTITY.VAR"; "*" is all of its own.
        areas: full codes of any geographic level, as "CODE" or "ENTITY=CODE".
        labels: whether categorical variables hold their labels instead of their codes.
        """
        query = self._query(entity, columns, areas)
        rows = query.read_all()
        return with_labels(rows, query.columns) if labels else rows

    def to_pandas(
        self, entity: str, columns: Names = None, areas: Names = None, labels: bool = False
    ) -> pd.DataFrame:
        """`table` as a DataFrame. Integers that can be null stay integers."""
        rows = self.table(entity, columns, areas, labels)
        series = {
            field.name: values.to_pandas(
                types_mapper=_NULLABLE_INTEGERS.get if field.nullable else None
            )
            for field, values in zip(rows.schema, rows.columns, strict=True)
        }
        return pd.DataFrame(series, copy=False)

    def batches(
        self, entity: str, columns: Names = None, areas: Names = None
    ) -> pa.RecordBatchReader:
        """`table` a batch at a time, for what does not fit in memory."""
        query = self._query(entity, columns, areas)
        return pa.RecordBatchReader.from_batches(query.schema, query.batches())

    def _query(self, entity: str, columns: Names, areas: Names) -> Query:
        table = find_table(self._contract, entity)
        names = [ALL_COLUMNS] if columns is None else _as_list(columns)
        chosen = choose_columns(self._contract, table, names)
        located = None if areas is None else locate_areas(self._store, _as_list(areas), [table])
        return plan_query(self._store, table, chosen, located)


def open_run(root: PathLike) -> Census:
    """Open the output root of a finished run."""
    return Census(RunStore(Path(root).expanduser().absolute()))


def open_database(
    path: PathLike, *, profile: PathLike | None = None, encoding: str | None = None
) -> Census:
    """Open a .dic or .dicx database. It gives the tables that a run would, and writes nothing."""
    settings = Settings(
        database=os.path.expanduser(path),
        profile=None if profile is None else os.path.expanduser(profile),
        encoding=encoding,
    )
    return Census(DatabaseStore(settings.absolute()))


def _as_list(names: str | Iterable[str]) -> list[str]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
