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
_MAX_TEXT_BYTES = 32 << 20
_COMMA, _NOTHING = arrays.text_scalar(","), arrays.text_scalar("")


def write_csv(query: Query, labeller: Labeller | None, path: Path) -> Written:
    names = {c: _quoted(own) for c, own in (labeller.names if labeller else {}).items()}
    longest = sum(pc.max(pc.binary_length(own)).as_py() or 0 for own in names.values())

    def cells(column: Column, batch: Batch) -> Values:
        values = labeller.values(column, batch) if labeller else batch.values[column]
        if column in names:
            return _looked_up(names[column], values, 0)
        return _formatted(values)

    def lines(batch: Batch) -> tuple[int, pa.Buffer]:
        columns = (cells(column, batch) for column in query.columns.values())
        return batch.length, _lines(columns, batch.length)

    header = (Values(_quoted(arrays.from_texts([name]), guard=False)) for name in query.columns)
    size, rows = max(1, _MAX_TEXT_BYTES // (longest + 1)), 0
    spans = [
        (at, min(at + size, stop)) for start, stop in query.spans for at in range(start, stop, size)
    ]
    digest = hashlib.sha256()
    with open(path, "wb") as file:
        for count, text in chain([(0, _lines(header, 1))], query.map(lines, spans)):
            file.write(text)
            digest.update(text)
            rows += count
    return Written(rows, query.columns, sha256=digest.hexdigest())


def _lines(columns: Iterable[Values], rows: int) -> pa.Buffer:
    *pieces, last = _combined(columns, rows // _ROWS_PER_COMBINATION)
    pieces.append(last._replace(array=between("", last.array, "\n")))
    return text_of(pc.binary_join_element_wise(*(own.expanded() for own in pieces), _COMMA))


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
            left = Values(pc.binary_join_element_wise(*pairs, _COMMA), positions)
    if left:
        yield left


def _formatted(values: Values) -> Values:
    """The text of each cell. A null's is empty."""
    array = values.array
    if array.type == pa.string():
        return values._replace(array=_quoted(array))
    if pa.types.is_integer(array.type):
        numbers = raw_numbers(array)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < min(len(array), 1 << 15):
            return _looked_up(_integers(low, high), values, low)
    return values._replace(array=array.cast(pa.string()).fill_null(_NOTHING))


def _looked_up(texts: pa.Array, values: Values, first: int) -> Values:
    """`texts` are those of the integers from `first` on."""
    numbers = raw_numbers(values.array)
    kind = np.uint16 if len(texts) < 1 << 16 else np.uint32
    # In unsigned arithmetic, which wraps around, the difference comes out right.
    places = numbers.astype(kind) - np.array(first).astype(kind)
    if values.array.null_count:
        texts = pa.concat_arrays([arrays.from_texts([""]), texts])
        places += 1
        places *= is_present(values.array)
    return Values(texts, values.spread(places))


@lru_cache(256)
def _integers(low: int, high: int) -> pa.Array:
    return arrays.from_numbers(np.arange(high - low + 1) + low).cast(pa.string())


def _quoted(texts: pa.Array, *, guard: bool = True) -> pa.Array:
    texts = guarded(texts) if guard else texts
    if (np.frombuffer(text_of(texts), np.uint8) == ord('"')).any():
        texts = pc.replace_substring(texts, '"', '""')
    return between('"', texts, '"').fill_null(_NOTHING)
