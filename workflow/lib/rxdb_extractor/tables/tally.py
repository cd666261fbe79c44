"""Add up the cells of many batches, within a fixed memory."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.support import arrays
from rxdb_extractor.tables.cells import Cells, Key, count_cells, joined

# Cells past this size go to a private temporary folder, where DuckDB adds them up.
_SPILL_BYTES = 32 << 20
_FETCHED_CELLS = 1 << 17
# What a part costs however few cells it has, and how much may wait before a first merge.
_PART_BYTES = 2000
_WAITING_BYTES = 32 * _PART_BYTES


class Tally:
    def __init__(self) -> None:
        self._parts: list[Cells] = []
        self._merged_bytes = self._waiting_bytes = 0
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._spilled: list[Path] = []

    def add(self, cells: Cells) -> None:
        self._parts.append(cells)
        self._waiting_bytes += _PART_BYTES + _bytes_of(cells)
        # Merging only once the size has doubled keeps the total work linear.
        if self._waiting_bytes > max(self._merged_bytes, min(_WAITING_BYTES, _SPILL_BYTES)):
            self._parts, self._waiting_bytes = [joined(self._parts).merged()], 0
            self._merged_bytes = _bytes_of(self._parts[0])
            if self._merged_bytes > _SPILL_BYTES:
                self._spill()

    def cells(self) -> Iterator[Cells]:
        """Each combination once, in order, some at a time."""
        if self._folder is None:
            yield from [joined(self._parts).merged()] if self._parts else []
            return
        if self._parts:
            self._spill()
        with self._folder:
            yield from self._from_spilled()

    def _spill(self) -> None:
        import pyarrow.parquet as pq

        cells = joined(self._parts)
        self._key_types, self._sum_names = [k.values.type for k in cells.keys], list(cells.sums)
        columns = [part for k in cells.keys for part in (arrays.from_numbers(k.states), k.values)]
        columns += map(arrays.from_numbers, cells.sums.values())
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="rxdb-")
        self._spilled.append(Path(self._folder.name, f"{len(self._spilled)}.parquet"))
        names = [f"c{place}" for place in range(len(columns))]
        pq.write_table(pa.Table.from_arrays(columns, names), self._spilled[-1])
        self._parts, self._merged_bytes = [], 0

    def _from_spilled(self) -> Iterator[Cells]:
        from rxdb_extractor.support import sql
        from rxdb_extractor.support.duck import connecting

        parts = 2 * len(self._key_types)
        selected = [f"c{place}" for place in range(parts)]
        selected += [f"sum(c{parts + place})" for place in range(len(self._sum_names))]
        statement = f"SELECT {', '.join(selected)} FROM {sql.read_parquet(self._spilled)}"
        with connecting("A large table", cores=2) as connection:
            result = connection.sql(f"{statement} GROUP BY ALL ORDER BY ALL")
            for batch in result.to_arrow_reader(_FETCHED_CELLS):
                keys = [
                    Key(batch.column(2 * n + 1).cast(kind), arrays.to_numbers(batch.column(2 * n)))
                    for n, kind in enumerate(self._key_types)
                ]
                sums = map(arrays.to_numbers, batch.columns[parts:])
                yield Cells(keys, dict(zip(self._sum_names, sums, strict=True)))


def count_by(query: Query, columns: Sequence[Column]) -> Iterator[Cells]:
    tally = Tally()
    for cells in query.of(*columns).map(lambda batch: count_cells(batch, columns)):
        tally.add(cells)
    return tally.cells()


def _bytes_of(cells: Cells) -> int:
    values: int = sum(key.values.nbytes for key in cells.keys)
    return values + cells.length * (len(cells.keys) + 8 * len(cells.sums))
