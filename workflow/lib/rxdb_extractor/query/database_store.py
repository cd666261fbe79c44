"""Decode a classic database into the tables that a run of it would hold."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.model.study import Study
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.store import Store
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.assemble import assemble
from rxdb_extractor.source.fingerprint import source_hash
from rxdb_extractor.source.native.source import NativeSource
from rxdb_extractor.stored.areas import count_columns
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers


class DatabaseStore(Store):
    """Opens only the files of the columns that are asked for."""

    def __init__(self, source: NativeSource, settings: Settings) -> None:
        self._source = source
        self.study = Study.from_setting(settings.study)
        self._checked: set[Column] = set()
        super().__init__(Path(settings.database), Catalog(contract_for(source, settings)))

    @cached_property
    def source_hash(self) -> str:
        return source_hash(self._source.files())

    @cached_property
    def scope_codes(self) -> pa.Array:
        return arrays.from_texts(self._source.area_codes(self.contract.identity_scope))

    def _scope_counts(self, table: Table) -> Numbers:
        return np.array(self._source.area_counts(self.contract.identity_scope, table.entity))

    def area_count(self, table: Table) -> int:
        return self._source.reader.hierarchy.row_count(table.entity)

    def check(self, columns: Iterable[Column]) -> None:
        unchecked = [column for column in columns if column not in self._checked]
        if not unchecked:
            return
        tables = dict.fromkeys(column.table for column in unchecked)
        narrowed = [self._narrowed(t, [c for c in unchecked if c.table is t]) for t in tables]
        self._source.check(replace(self.contract, tables=tuple(narrowed), area_tables=()))
        self._checked.update(unchecked)

    def read(
        self, table: Table, columns: Collection[Column], start: int, stop: int
    ) -> dict[Column, pa.Array]:
        if start == stop:
            return {column: pa.nulls(0, column.type) for column in columns}
        found = {c: self._counts(c).slice(start, stop - start) for c in columns if c.is_count}
        if decoded := [column for column in columns if not column.is_count]:
            narrow = self._narrowed(table, decoded)
            scope = (
                table.entity if self.catalog.is_of_areas(table) else self.contract.identity_scope
            )
            records = self._source.reader.batch(narrow, scope, start, stop)
            encoded = pa.dictionary(pa.int32(), pa.string())
            schema = pa.schema((c.name, encoded if c.level else c.type) for c in decoded)
            wanted = {name: of for name, of in narrow.geography.items() if name in schema.names}
            records = assemble(
                records, replace(narrow, geography=wanted), self.contract.scope_field, schema
            )
            found |= zip(decoded, records.columns, strict=True)
        return found

    def _counts(self, column: Column) -> pa.Array:
        counted = count_columns(self.contract, column.table)[column.name]
        counts = self._source.area_counts(column.table.entity, counted)
        return arrays.from_numbers(np.array(counts, np.int64))

    def _narrowed(self, table: Table, columns: Collection[Column]) -> Table:
        """The table without what these columns do not need decoded."""
        names = {column.name for column in columns}
        keys = tuple(key for key in table.keys if key.output_field in names)
        if keys:
            names |= {self.contract.scope_field, *(key.sequence_field for key in keys)}
        return replace(
            table,
            sequences={name: of for name, of in table.sequences.items() if name in names},
            geography={name: of for name, of in table.geography.items() if name in names},
            stored=tuple(c for c in table.stored if c.variable.name in names or c.mask in names),
            keys=keys,
        )
