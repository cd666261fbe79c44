"""Read records with their sequences and geography."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rxdb_extractor.model.dictionary import Dictionary, ValueLabels
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.interface import SMALL_ROWS, Area, Block
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.area_codes import AreaCodes
from rxdb_extractor.source.native.decode import decode_column
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.pointers import Hierarchy, Owners, Rows
from rxdb_extractor.support import arrays
from rxdb_extractor.support.stretches import spread, stretch_numbers

# Also bounds the work between two reports of progress.
_MAX_BLOCK_AREAS = 256


@dataclass(frozen=True)
class RecordReader:
    dictionary: Dictionary
    files: DataFiles
    hierarchy: Hierarchy
    codes: AreaCodes

    def batches(self, table: Table, scope: str, start: int, stop: int) -> Iterator[pa.RecordBatch]:
        for first in range(start, stop, table.batch_rows):
            yield self.batch(table, scope, first, min(first + table.batch_rows, stop))

    def blocks(self, contract: Contract, areas: Sequence[Area]) -> Iterator[Block]:
        """Group small neighbours, as one decoding of many areas costs little more than of one."""
        rows = np.array([area.row for area in areas], np.int64)
        edges = np.sort(np.concatenate([rows, rows + 1]))
        places = np.searchsorted(edges, rows, side="right") - 1
        first_rows = np.stack(
            [
                self.hierarchy.first_rows(contract.selection_entity, edges, table.entity)
                for table in contract.tables
            ]
        )
        starts, stops = first_rows[:, places], first_rows[:, places + 1]
        capacity = np.array([table.batch_rows for table in contract.tables])
        small = (stops - starts).max(axis=0) < SMALL_ROWS
        first = 0
        for end in range(1, len(areas) + 1):
            if (
                end < len(areas)
                and end - first < _MAX_BLOCK_AREAS
                and rows[end] == rows[end - 1] + 1
                and small[first]
                and small[end]
                and (stops[:, end] - starts[:, first] <= capacity).all()
            ):
                continue
            bounds = np.column_stack([starts[:, first], stops[:, first:end]])
            by_entity = {t.entity: row for t, row in zip(contract.tables, bounds, strict=True)}
            yield _Block(self, contract.identity_scope, areas[first:end], by_entity)
            first = end

    def batch(self, table: Table, scope: str, start: int, stop: int) -> pa.RecordBatch:
        """Some rows of the table's columns. Only the files of those columns are read."""
        columns = {}
        if table.sequences or table.geography:
            top = self.dictionary.root.name if table.geography else scope
            owners = self.hierarchy.owners(table.entity, start, stop, top)
            for name, entity in table.sequences.items():
                columns[name] = self._sequence(entity, scope, owners, stop - start)
            if table.geography:
                columns |= self._geography(table, owners, stop - start)
        for column in table.stored:
            name = column.variable.name
            path = self.files.require(layout.storage_of(column.variable).path, name)
            columns[name], mask = decode_column(path, column, self.dictionary.encoding, start, stop)
            if column.mask:
                columns[column.mask] = mask
        if not columns:
            # A batch without columns still has to say how many rows it stands for.
            return pa.RecordBatch.from_arrays([pa.nulls(stop - start)], ["row"]).select([])
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def _sequence(self, entity: str, scope: str, owners: dict[str, Owners], rows: int) -> pa.Array:
        """For each row, the number within its scope of the `entity` that owns it, from 1."""
        own, scopes = owners[entity], owners[scope]
        firsts = self.hierarchy.first_rows(scope, scopes.rows, entity)
        in_scope = np.diff(np.searchsorted(own.starts, scopes.starts), append=len(own.rows))
        sequence = own.rows - np.repeat(firsts - 1, in_scope)
        return arrays.from_numbers(spread(sequence, own.starts, rows))

    def _geography(self, table: Table, owners: dict[str, Owners], rows: int) -> dict[str, pa.Array]:
        codes = self.codes.of_owners(self._deepest(table), owners)
        return {
            name: pa.DictionaryArray.from_arrays(
                arrays.from_numbers(stretch_numbers(owners[entity].starts, rows)),
                codes[entity],
                safe=False,
            )
            for name, entity in table.geography.items()
        }

    def _deepest(self, table: Table) -> str:
        return max(table.geography.values(), key=lambda name: len(self.dictionary.lineage(name)))


@dataclass(frozen=True)
class _Block:
    reader: RecordReader
    scope: str
    areas: Sequence[Area]
    bounds: dict[str, Rows]

    def counts(self, table: Table) -> list[int]:
        counts: list[int] = np.diff(self.bounds[table.entity]).tolist()
        return counts

    def batches(self, table: Table) -> Iterator[pa.RecordBatch]:
        bounds = self.bounds[table.entity]
        return self.reader.batches(table, self.scope, int(bounds[0]), int(bounds[-1]))

    def query_hashes(self, table: Table) -> list[str]:
        return []

    def value_labels(self) -> ValueLabels:
        return {}

    def split(self) -> list[Block]:
        return [
            _Block(
                self.reader, self.scope, [area], {e: b[i : i + 2] for e, b in self.bounds.items()}
            )
            for i, area in enumerate(self.areas)
        ]
