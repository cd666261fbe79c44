"""Read the Parquet files that a run manifest lists."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rxdb_extractor.model.dictionary import ROOT_CODE
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.parquet_files import DamageError, ParquetFiles
from rxdb_extractor.query.store import Store
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.areas import count_columns
from rxdb_extractor.stored.manifest import StoredPartition
from rxdb_extractor.stored.run import StoredRun, open_stored_run
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.documents import file_hash
from rxdb_extractor.support.errors import RxdbError


class _Scopes(NamedTuple):
    """The scope's areas: their codes, their partitions' codes, and their records by entity."""

    codes: pa.Array
    partition_codes: pa.Array
    counts: dict[str, Numbers]


class RunStore(Store):
    def __init__(self, root: Path, run: StoredRun | None = None) -> None:
        """`run` is for one that is being finished, and has no manifest on disk yet."""
        run = self.run = run or open_stored_run(root)
        self.complete = run.manifest.complete
        if run.manifest.coverage.falls_short:
            self.cautions = ("PARTIAL: this run holds only some of the source's areas.",)
        elif not self.complete:
            self.cautions = ("This run may be partial: its source could not count all records.",)
        self.fingerprint = run.manifest.fingerprint
        self.study = run.manifest.study
        self._area_tables: dict[Table, pa.Table] = {}
        self._offsets: dict[Table, Numbers] = {}
        self._files = ParquetFiles()
        super().__init__(run.root, Catalog(run.contract, self._count_names))

    @property
    def source_hash(self) -> str:
        return self.run.manifest.source_hash

    @property
    def scope_codes(self) -> pa.Array:
        return self._scopes.codes

    @cached_property
    def extracted(self) -> Numbers:
        return arrays.to_numbers(self._partition_numbers.is_valid())

    @cached_property
    def partitions(self) -> list[StoredPartition]:
        """In source order, whatever the inventory's was."""
        numbers = pc.unique(self._partition_numbers.drop_null()).to_pylist()
        return [self.run.partitions[number] for number in numbers]

    def area_count(self, table: Table) -> int:
        return len(self._area_table(table))

    def seams(self, table: Table) -> Numbers:
        offsets, size = self._partition_offsets(table), table.batch_rows
        large = np.flatnonzero(np.diff(offsets) > size)
        row_groups = (np.arange(offsets[number], offsets[number + 1], size) for number in large)
        return np.concatenate([offsets, *row_groups])

    def check(self, columns: Iterable[Column]) -> None:
        """Each file is checked as it is opened."""

    def read(
        self, table: Table, columns: Collection[Column], start: int, stop: int
    ) -> dict[Column, pa.Array]:
        if self.catalog.is_of_areas(table):
            areas = self._area_table(table).slice(start, stop - start)
            return {column: areas[column.name].combine_chunks() for column in columns}
        offsets, wanted = self._partition_offsets(table), tuple(columns)
        pieces: list[list[pa.ChunkedArray]] = []
        first, end = np.searchsorted(offsets, start, "right") - 1, np.searchsorted(offsets, stop)
        for number in range(first, end):
            offset = int(offsets[number])
            if offsets[number + 1] > offset:
                partition = self.partitions[number]
                pieces += self._read_file(table, partition, wanted, start - offset, stop - offset)
        return {
            column: _joined([chunk for piece in pieces for chunk in piece[place].chunks])
            for place, column in enumerate(wanted)
        }

    def _read_file(
        self,
        table: Table,
        partition: StoredPartition,
        columns: tuple[Column, ...],
        start: int,
        stop: int,
    ) -> list[list[pa.ChunkedArray]]:
        path = f"{self.path}/{partition.folder}/{table.file_name}"
        with self._reading(path):
            rows = partition.row_counts[table.entity]
            return self._files.read(path, rows, columns, start, stop)

    @contextmanager
    def _reading(self, path: Path | str) -> Iterator[None]:
        try:
            yield
        except (DamageError, OSError, KeyError, pa.ArrowException) as error:
            # Arrow's own message could quote a value.
            absent = isinstance(error, FileNotFoundError)
            cause = "it is absent" if absent else "it is not the Parquet that was written"
            raise RxdbError(
                f"{Path(path)} cannot be read: {error if type(error) is DamageError else cause}. "
                f"Check the run with `rxdb verify {self.path}`, and run the workflow again to "
                "repair it."
            ) from None

    def _area_table(self, table: Table) -> pa.Table:
        if table not in self._area_tables:
            name = layout.area_path(table)
            with self._reading(self.path / name):
                # Every join rests on these small files, and nothing else says how long they are.
                if file_hash(self.path / name) != self.run.manifest.files.get(name):
                    raise DamageError(f"its hash is not that in {layout.RUN_MANIFEST}")
                with pq.ParquetFile(self.path / name) as file:
                    self._area_tables[table] = file.read(use_threads=False)
        return self._area_tables[table]

    def _count_names(self, table: Table) -> list[str]:
        return list(self._area_table(table).column_names[len(table.fields) :])

    def _partition_offsets(self, table: Table) -> Numbers:
        if table not in self._offsets:
            counts = [partition.row_counts[table.entity] for partition in self.partitions]
            self._offsets[table] = np.append(0, np.cumsum(counts, dtype=np.int64))
        return self._offsets[table]

    def _scope_counts(self, table: Table) -> Numbers:
        counts: Numbers = self._scopes.counts[table.entity] * self.extracted
        if counts.sum() != sum(p.row_counts[table.entity] for p in self.run.partitions):
            raise RxdbError(
                f"{self.path}: the areas' counts of {table.entity} are not the partitions'. "
                f"Check the run with `rxdb verify {self.path}`."
            )
        return counts

    @cached_property
    def _partition_numbers(self) -> pa.Array:
        """For each scope area, its partition's place in the manifest, or null."""
        listed = arrays.from_texts([partition.code for partition in self.run.partitions])
        return pc.index_in(self._scopes.partition_codes, listed)

    @cached_property
    def _scopes(self) -> _Scopes:
        table = self.catalog.tables.get(self.contract.identity_scope)
        counted = count_columns(self.contract, table).values() if table else ()
        if table is None or len(self._count_names(table)) < len(counted):
            return self._scopes_of_partitions()
        areas = {
            level: self._area_table(table)[name].combine_chunks()
            for name, level in table.geography.items()
        }
        counts = (self._area_table(table)[name] for name in self._count_names(table))
        codes = areas[table.entity]
        whole = pa.repeat(arrays.text_scalar(ROOT_CODE), len(codes))
        return _Scopes(
            codes,
            areas.get(self.contract.selection_entity, whole),
            {
                e: arrays.to_numbers(n.combine_chunks())
                for e, n in zip(counted, counts, strict=True)
            },
        )

    def _scopes_of_partitions(self) -> _Scopes:
        """For a run through an engine that could not list its areas. It sorts them by code."""
        contract = self.contract
        counts: dict[tuple[str, str], Counter[str]] = {}
        for partition in self.run.partitions:
            if contract.selection_entity == contract.identity_scope:
                counts[partition.code, partition.code] = Counter(partition.row_counts)
                continue
            for table in contract.tables:
                scope = (self.catalog.find(table, contract.scope_field),)
                for (codes,) in self._read_file(table, partition, scope, 0, 1 << 62):
                    for code, rows in map(dict.values, pc.value_counts(codes).to_pylist()):
                        counts.setdefault((partition.code, code), Counter())[table.entity] += rows
        areas = sorted(counts)
        return _Scopes(
            arrays.from_texts([code for _, code in areas]),
            arrays.from_texts([partition for partition, _ in areas]),
            {
                t.entity: np.array([counts[a][t.entity] for a in areas], int)
                for t in contract.tables
            },
        )


def _joined(chunks: list[pa.Array]) -> pa.Array:
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
