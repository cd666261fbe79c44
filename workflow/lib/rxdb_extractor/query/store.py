"""What a query needs from a run or a database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from rxdb_extractor.model.study import Study
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.support.arrays import Numbers


class Store(ABC):
    """Each table's rows are numbered from 0, in source order, across all partitions."""

    # Whether it holds every area and record of the database.
    complete = True
    # What a result has to say of that.
    cautions: tuple[str, ...] = ()
    fingerprint: str | None = None
    study = Study()

    def __init__(self, path: Path, catalog: Catalog) -> None:
        self.path = path
        self.catalog = catalog
        self.contract = catalog.contract
        self._bounds: dict[Table, Numbers] = {}

    @property
    @abstractmethod
    def source_hash(self) -> str: ...

    @property
    @abstractmethod
    def scope_codes(self) -> pa.Array:
        """The areas of the identity scope, in the order of their table, extracted or not."""

    @cached_property
    def extracted(self) -> Numbers:
        """For each scope area, whether its records are here."""
        return np.ones(len(self.scope_codes), np.bool_)

    def bounds(self, table: Table) -> Numbers:
        """The row at which a table's records begin in each scope area, and then their number."""
        if table not in self._bounds:
            self._bounds[table] = np.append(0, np.cumsum(self._scope_counts(table), dtype=np.int64))
        return self._bounds[table]

    @abstractmethod
    def _scope_counts(self, table: Table) -> Numbers: ...

    @abstractmethod
    def area_count(self, table: Table) -> int:
        """The rows of a table of areas."""

    def seams(self, table: Table) -> Numbers:
        """Rows at which it is cheapest to begin reading a table of records."""
        return np.zeros(0, np.int64)

    @abstractmethod
    def check(self, columns: Iterable[Column]) -> None:
        """Refuse, before any is read, columns whose files are known to be unusable."""

    @abstractmethod
    def read(
        self, table: Table, columns: Collection[Column], start: int, stop: int
    ) -> dict[Column, pa.Array]:
        """Some rows of the table's own columns. Geography may come dictionary-encoded."""

    def read_whole(self, column: Column) -> pa.Array:
        """A column of a table of areas."""
        array = self.read(column.table, [column], 0, self.area_count(column.table))[column]
        return array.cast(column.type)
