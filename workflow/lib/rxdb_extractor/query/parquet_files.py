"""Read some rows and columns of a partition's file, and notice if it is not what was written."""

import os
from collections import deque
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.query.columns import Column

# Neighbouring batches share a large file's footer, and the row group in which they meet.
_KEPT_FOOTERS = 8
_KEPT_ROW_GROUPS = 4


class DamageError(Exception):
    """What is wrong with a file, in words that quote none of its values."""


class ParquetFiles:
    def __init__(self) -> None:
        self._footers: deque[tuple[object, Any]] = deque(maxlen=_KEPT_FOOTERS)
        self._row_groups: deque[tuple[object, Any]] = deque(maxlen=_KEPT_ROW_GROUPS)

    def read(
        self, path: str, rows: int, columns: tuple[Column, ...], start: int, stop: int
    ) -> list[list[pa.ChunkedArray]]:
        """The columns of each row group that has some of the rows from `start` up to `stop`."""
        # This is the reader under `ParquetFile`, which takes longer to set up than a small read.
        reader, pieces = pq.ParquetReader(), []
        with pa.OSFile(path) as source:
            # Nothing that is kept of a file outlives a change to it.
            file = (path, os.fstat(source.fileno()).st_mtime_ns, source.size())
            kept = _find(self._footers, file)
            geography = [column.place for column in columns if column.level]
            reader.open(source, metadata=kept, read_dictionary=geography, pre_buffer=False)
            footer = reader.metadata
            if footer.num_rows != rows:
                raise DamageError(f"it has {footer.num_rows:,} rows, and should have {rows:,}")
            if kept is None and footer.num_row_groups > 1:
                self._footers.append((file, footer))
            for group in range(footer.num_row_groups if columns else 0):
                size = footer.row_group(group).num_rows
                if start <= 0 and size <= stop:
                    pieces.append(_read_row_group(reader, group, columns))
                elif start < size and stop > 0:
                    if (whole := _find(self._row_groups, (file, group, columns))) is None:
                        whole = _read_row_group(reader, group, columns)
                        self._row_groups.append(((file, group, columns), whole))
                    pieces.append([values[max(start, 0) : stop] for values in whole])
                start, stop = start - size, stop - size
        return pieces


def _find(recent: deque[tuple[object, Any]], key: object) -> Any:
    # On a copy, as another thread may be adding to it.
    return next((value for own, value in recent.copy() if own == key), None)


def _read_row_group(
    reader: pq.ParquetReader, group: int, columns: Sequence[Column]
) -> list[pa.ChunkedArray]:
    if reader.metadata.num_columns != len(columns[0].table.fields):
        raise DamageError("its columns are not those of the codebook")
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
