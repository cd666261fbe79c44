"""Arrow batches as CSV that a person can read: only the cells that need quotes have them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.support import arrays
from rxdb_extractor.support.spreadsheet import FORMULA_STARTS

_FORMULA = "^'*[" + "".join(f"\\x{ord(start):02x}" for start in FORMULA_STARTS) + "]"


def csv_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    """The header, and then the rows. There has to be a batch, if only an empty one."""
    for number, batch in enumerate(batches):
        if number == 0:
            yield _lines([arrays.from_texts([name]) for name in batch.schema.names])
        if batch.num_rows:
            yield _lines(batch.columns)


def guarded(values: pa.Array) -> pa.Array:
    """`spreadsheet.as_text` for a column. Numbers, negative ones too, stay as they are."""
    if values.type != pa.string():
        return values
    risky = pc.match_substring_regex(values, _FORMULA)
    return pc.if_else(risky, _between("'", values, ""), values) if risky.true_count else values


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    cells = [_quoted(guarded(own)) if own.type == pa.string() else own for own in columns]
    # A line with nothing on it would be skipped by most readers.
    empty = '""' if len(cells) == 1 else ""
    lines = pc.binary_join_element_wise(
        *(own.cast(pa.string()) for own in cells),
        arrays.text_scalar(","),
        null_handling="replace",
        null_replacement=empty,
    )
    lines = _between("", lines, "\n")
    _, offsets, text = lines.buffers()
    return text[: int(np.frombuffer(offsets, np.int32)[len(lines)])]


def _quoted(texts: pa.Array) -> pa.Array:
    needs = pc.match_substring_regex(texts, '[",\r\n]')
    if not needs.true_count:
        return texts
    return pc.if_else(needs, _between('"', pc.replace_substring(texts, '"', '""'), '"'), texts)


def _between(before: str, texts: pa.Array, after: str) -> pa.Array:
    start, end, nothing = map(arrays.text_scalar, (before, after, ""))
    return pc.binary_join_element_wise(start, texts, end, nothing)
