"""CSV, with all text in quotes. The reading threads format the rows, and one thread writes.

Most columns of a census have few values. So each value is formatted once, neighbouring columns are
joined in a small table of their combinations, and a line is put together from a few long pieces.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.export.request import Written
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.labels import Labeller
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import Batch, Values, is_present, raw_numbers
from rxdb_extractor.support import arrays
from rxdb_extractor.support.csv_text import between, guarded, text_of

# A table of combinations has to be much shorter than the batch to save any work.
_ROWS_PER_COMBINATION = 32
# Labels can make a line far longer than its record.
_MAX_LABEL_BYTES = 32 << 20
_MAX_RANGE = 1 << 15
_NOTHING = arrays.text_scalar("")


def write_csv(query: Query, labeller: Labeller | None, path: Path) -> Written:
    ends = [","] * (len(query.columns) - 1) + ["\n"]
    columns = list(zip(query.columns.values(), ends, strict=True))
    names = labeller.names if labeller else {}
    labels = {(c, end): _quoted(guarded(names[c]), end) for c, end in columns if c in names}

    def cells(batch: Batch, column: Column, end: str) -> Values:
        values = labeller.values(column, batch) if labeller else batch.values[column]
        if column in names:
            return _looked_up(labels[column, end], values, 0, end)
        return _formatted(values, end)

    def lines(batch: Batch) -> tuple[int, pa.Buffer]:
        return batch.length, _lines((cells(batch, *own) for own in columns), batch.length)

    longest = sum(pc.max(pc.binary_length(texts)).as_py() or 0 for texts in labels.values())
    size = max(1, _MAX_LABEL_BYTES // (longest + 1))
    spans = [
        (n, min(n + size, stop)) for start, stop in query.spans for n in range(start, stop, size)
    ]
    # No name holds a quote.
    header = ",".join(f'"{name}"' for name in query.columns) + "\n"
    digest, rows = hashlib.sha256(), 0
    with open(path, "wb") as file:
        for count, text in chain([(0, header.encode())], query.map(lines, spans)):
            file.write(text)
            digest.update(text)
            rows += count
    return Written(rows, query.columns, sha256=digest.hexdigest())


def _lines(columns: Iterable[Values], rows: int) -> pa.Buffer:
    """Take the pieces of all lines, in order, from one array of texts."""
    pieces = list(_combined(columns, rows // _ROWS_PER_COMBINATION))
    places, first = np.empty((len(pieces), rows), np.int32), 0
    for own, (texts, positions) in zip(places, pieces, strict=True):
        own[:] = np.arange(rows) if positions is None else positions
        own += first
        first += len(texts)
    texts = pa.concat_arrays([piece.array for piece in pieces])
    return text_of(arrays.take(texts, places.T.ravel()))


def _combined(columns: Iterable[Values], limit: int) -> Iterator[Values]:
    """Join neighbours for as long as their combinations stay within the limit."""
    left = None
    for right in columns:
        if left is None:
            left = right
        elif (
            left.positions is None
            or right.positions is None
            or len(left.array) * len(right.array) > limit
        ):
            yield left
            left = right
        else:
            firsts, seconds = np.divmod(
                np.arange(len(left.array) * len(right.array)), len(right.array)
            )
            pairs = arrays.take(left.array, firsts), arrays.take(right.array, seconds)
            positions = left.positions.astype(np.uint16, copy=False) * np.uint16(len(right.array))
            positions += right.positions.astype(np.uint16, copy=False)
            left = Values(pc.binary_join_element_wise(*pairs, _NOTHING), positions)
    if left:
        yield left


def _formatted(values: Values, end: str) -> Values:
    """The text of each cell, with the comma or line break that ends it. A null has only that."""
    array = values.array
    if array.type == pa.string():
        return values._replace(array=_quoted(guarded(array), end))
    if pa.types.is_integer(array.type):
        numbers = raw_numbers(array)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < min(len(array), _MAX_RANGE):
            return _looked_up(_integers(low, high, end), values, low, end)
    texts = between("", array.cast(pa.string()), end)
    return values._replace(array=texts.fill_null(arrays.text_scalar(end)))


def _looked_up(texts: pa.Array, values: Values, first: int, end: str) -> Values:
    """`texts` are those of the integers from `first` on."""
    kind = np.uint16 if len(texts) < 1 << 16 else np.uint32
    # Unsigned numbers wrap around, so the difference comes out right.
    places = raw_numbers(values.array).astype(kind) - np.array(first).astype(kind)
    if values.array.null_count:
        texts = pa.concat_arrays([arrays.from_texts([end]), texts])
        places += 1
        places *= is_present(values.array)
    return Values(texts, values.spread(places))


@lru_cache(256)
def _integers(low: int, high: int, end: str) -> pa.Array:
    numbers = arrays.from_numbers(np.arange(high - low + 1) + low)
    return between("", numbers.cast(pa.string()), end)


def _quoted(texts: pa.Array, end: str) -> pa.Array:
    if (np.frombuffer(text_of(texts), np.uint8) == ord('"')).any():
        texts = pc.replace_substring(texts, '"', '""')
    return between('"', texts, f'"{end}').fill_null(arrays.text_scalar(end))
