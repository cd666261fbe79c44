"""Count distinct keys and unresolved references.

Hashing a whole column of text is slow, and its memory grows with the partition. So a large
column is first put to a proof that streams, and is counted exactly only if the proof fails.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rxdb_extractor.support import arrays

_PIECE_ROWS = 1 << 14
_GATHERED_PIECES = 16


class Column(Protocol):
    def __len__(self) -> int: ...

    def pieces(self) -> Iterator[pa.Array]: ...

    def whole(self) -> pa.ChunkedArray: ...


class HeldColumn:
    def __init__(self, column: pa.ChunkedArray) -> None:
        self._column = column

    def __len__(self) -> int:
        return len(self._column)

    def pieces(self) -> Iterator[pa.Array]:
        for chunk in self._column.chunks:
            for start in range(0, len(chunk), _PIECE_ROWS):
                yield chunk.slice(start, _PIECE_ROWS)

    def whole(self) -> pa.ChunkedArray:
        return self._column


class FileColumn:
    def __init__(self, path: Path, name: str) -> None:
        self._file = pq.ParquetFile(path, pre_buffer=False)
        self._name = name

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def pieces(self) -> Iterator[pa.Array]:
        batches = self._file.iter_batches(_PIECE_ROWS, columns=[self._name], use_threads=False)
        return (batch.column(0) for batch in batches)

    def whole(self) -> pa.ChunkedArray:
        return self._file.read([self._name], use_threads=False).column(0)


def count_missing_and_distinct(column: Column) -> tuple[int, int]:
    if len(column) > _PIECE_ROWS and _proves_distinct(column):
        return 0, len(column)
    keys = column.whole()
    return keys.null_count, len(pc.unique(keys)) - bool(keys.null_count)


def count_unresolved(children: Column, parents: Column) -> int:
    """The child values that are null or not among the parents."""
    if len(children) + len(parents) > _PIECE_ROWS and _proves_resolved(children, parents):
        return 0
    found = pc.is_in(children.whole(), parents.whole(), skip_nulls=True)
    return sum(chunk.false_count for chunk in found.chunks)


def _proves_distinct(column: Column) -> bool:
    """Texts are distinct if they form ascending runs, each of one length, that never overlap."""
    runs: list[tuple[int, bytes, bytes]] = []
    for piece in column.pieces():
        if piece.null_count or piece.type != pa.string():
            return False
        texts = piece.view(pa.binary())
        lengths = arrays.to_numbers(pc.binary_length(texts))
        ascends = arrays.to_numbers(pc.less(texts[:-1], texts[1:]))
        breaks = np.flatnonzero(~ascends | (lengths[:-1] != lengths[1:]))
        firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(texts) - 1)
        ends = (arrays.take(texts, places).to_pylist() for places in (firsts, lasts))
        runs += zip(lengths[firsts].tolist(), *ends, strict=True)
        if len(runs) > len(column) // 4:
            return False
    runs.sort()
    return all((a[0], a[2]) < (b[0], b[1]) for a, b in pairwise(runs))


def _proves_resolved(children: Column, parents: Column) -> bool:
    """Children that follow their parents' order resolve in one pass over both."""
    windows = parents.pieces()
    window = next(windows, None)
    for pending in _without_repeats(children):
        while len(pending):
            if window is None or pending.null_count:
                return False
            found = _count_leading(pending[: len(window) + 1], window)
            pending = pending[found:]
            if len(pending) and found <= len(window):
                window = next(windows, None)
    return True


def _count_leading(values: pa.Array, window: pa.Array) -> int:
    """How many of the values, from the first on, are in the window."""
    # Where every parent has children, nothing needs hashing.
    if values[: len(window)].equals(window[: len(values)]):
        return min(len(values), len(window))
    found = arrays.to_numbers(pc.is_in(values, window))
    return len(values) if found.all() else int(found.argmin())


def _without_repeats(column: Column) -> Iterator[pa.Array]:
    """The values that differ from the one before, gathered so that few windows are hashed twice."""
    gathered: list[pa.Array] = []
    last = None
    for piece in column.pieces():
        if piece.null_count:
            yield piece
            return
        later = arrays.to_numbers(pc.not_equal(piece[1:], piece[:-1]))
        differs = np.append(piece[0].as_py() != last, later)
        gathered.append(arrays.take(piece, np.flatnonzero(differs)))
        last = piece[-1].as_py()
        if sum(map(len, gathered)) >= _GATHERED_PIECES * _PIECE_ROWS:
            yield pa.concat_arrays(gathered)
            gathered = []
    if gathered:
        yield pa.concat_arrays(gathered)
