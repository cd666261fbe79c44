"""Read some rows and columns of a partition's file, and notice if it is not what was written."""

import os
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.query.columns import Column

# Neighbouring batches share a large file's footer, and the row group in which they meet.
_KEPT_FOOTERS = 16
_KEPT_ROW_GROUPS = 4


class DamageError(Exception):
    """What is wrong with a file, in words that quote none of its values."""


class _File(NamedTuple):
    """With its size and time, so that nothing remembered of it outlives a change."""

    path: str
    size: int
    time: int


class ParquetFiles:
    """Uses the reader under `ParquetFile`, which takes longer to open than to read a small file."""

    def __init__(self) -> None:
        self._footer = lru_cache(_KEPT_FOOTERS)(_read_footer)
        self._shared_row_group = lru_cache(_KEPT_ROW_GROUPS)(self._row_group)

    def read(
        self, path: str, rows: int, columns: tuple[Column, ...], start: int, stop: int
    ) -> list[list[pa.ChunkedArray]]:
        """The columns of each row group that has some of the rows from `start` up to `stop`."""
        status = os.stat(path)
        file = _File(path, status.st_size, status.st_mtime_ns)
        footer, pieces = self._footer(file), []
        if footer.num_rows != rows:
            raise DamageError(f"it has {footer.num_rows:,} rows, and should have {rows:,}")
        for group in range(footer.num_row_groups if columns else 0):
            size = footer.row_group(group).num_rows
            if start <= 0 and size <= stop:
                pieces.append(self._row_group(file, group, columns))
            elif start < size and stop > 0:
                shared = self._shared_row_group(file, group, columns)
                pieces.append([values[max(start, 0) : stop] for values in shared])
            start, stop = start - size, stop - size
        return pieces

    def _row_group(
        self, file: _File, group: int, columns: tuple[Column, ...]
    ) -> list[pa.ChunkedArray]:
        footer, reader = self._footer(file), pq.ParquetReader()
        if footer.num_columns != len(columns[0].table.fields):
            raise DamageError("its columns are not those of the codebook")
        geography = [column.place for column in columns if column.level]
        with pa.OSFile(file.path) as source:
            reader.open(source, metadata=footer, read_dictionary=geography)
            records = reader.read_row_group(group, [c.place for c in columns], use_threads=False)
        found: list[pa.ChunkedArray] = records.columns
        for column, name, values in zip(columns, records.column_names, found, strict=True):
            kind = getattr(values.type, "value_type", values.type)
            if name != column.name or kind != column.type:
                raise DamageError("its columns are not those of the codebook")
            if values.null_count and not column.nullable:
                raise DamageError(f"{column.name} has nulls")
            for chunk in values.chunks if column.is_text else ():
                (chunk.dictionary if column.level else chunk).validate(full=True)
        return found


def _read_footer(file: _File) -> pq.FileMetaData:
    reader = pq.ParquetReader()
    with pa.OSFile(file.path) as source:
        reader.open(source)
        return reader.metadata
