"""Arrow batches as CSV that a person can read: only the cells that need quotes have them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.support import arrays
from rxdb_extractor.support.spreadsheet import FORMULA_STARTS

_FORMULA = "^'*[" + "".join(f"\\x{ord(start):02x}" for start in FORMULA_STARTS) + "]"
_IS_RISKY = np.isin(np.arange(256), [ord(start) for start in ("'", *FORMULA_STARTS)])


def csv_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    """The header, and then the rows. There has to be a batch, if only an empty one."""
    for number, batch in enumerate(batches):
        if number == 0:
            yield _lines([arrays.from_texts([name]) for name in batch.schema.names])
        if batch.num_rows:
            yield _lines(batch.columns)


def guarded(values: pa.Array) -> pa.Array:
    """`spreadsheet.as_text` for a column. Numbers, negative ones too, stay as they are."""
    if values.type != pa.string() or not _may_be_risky(values):
        return values
    risky = pc.match_substring_regex(values, _FORMULA)
    return pc.if_else(risky, between("'", values, ""), values) if risky.true_count else values


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    cells = [_quoted(guarded(own)) if own.type == pa.string() else _written(own) for own in columns]
    # A line with nothing on it would be skipped by most readers.
    empty = '""' if len(cells) == 1 else ""
    lines = pc.binary_join_element_wise(
        *cells,
        arrays.text_scalar(","),
        null_handling="replace",
        null_replacement=empty,
    )
    return text_of(between("", lines, "\n"))


def _written(numbers: pa.Array) -> pa.Array:
    """Arrow gives a float an exponent from 1e+10 on, and a national sum is often larger."""
    texts = numbers.cast(pa.string())
    if numbers.type != pa.float64():
        return texts
    is_large = pc.ends_with(pc.utf8_slice_codeunits(texts, 0, -1), "e+1")
    if not is_large.true_count:
        return texts
    large = pc.if_else(is_large, texts, arrays.text_scalar("0")).cast(pa.decimal128(38, 6))
    digits = pc.replace_substring_regex(large.cast(pa.string()), r"\.?0*$", "", max_replacements=1)
    return pc.if_else(is_large, digits, texts)


def text_of(texts: pa.Array) -> pa.Buffer:
    """The texts, end to end."""
    offsets = _offsets(texts)
    return (texts.buffers()[2] or pa.py_buffer(b""))[int(offsets[0]) : int(offsets[-1])]


def _offsets(texts: pa.Array) -> arrays.Numbers:
    if not len(texts):
        return np.zeros(1, np.int32)
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def _may_be_risky(texts: pa.Array) -> bool:
    """A look at the first bytes is many times as fast as the pattern."""
    offsets, text = _offsets(texts), np.frombuffer(text_of(texts), np.uint8)
    return bool(len(text) and _IS_RISKY.take(text.take(offsets - offsets[0], mode="clip")).any())


def _quoted(texts: pa.Array) -> pa.Array:
    needs = pc.match_substring_regex(texts, '[",\r\n]')
    if not needs.true_count:
        return texts
    return pc.if_else(needs, between('"', pc.replace_substring(texts, '"', '""'), '"'), texts)


def between(before: str, texts: pa.Array, after: str) -> pa.Array:
    start, end, nothing = map(arrays.text_scalar, (before, after, ""))
    return pc.binary_join_element_wise(start, texts, end, nothing)
