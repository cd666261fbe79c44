"""Decode CHR data: text of a fixed width, and numbers written in digits."""

import codecs
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.ranges import read_items
from rxdb_extractor.source.native.text import character_table
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

_PADDING = " \0"
_WRITTEN_NUMBER = {"integer": r"^-?\d{1,18}$", "real": r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"}


def read_text(path: Path, variable: Variable, encoding: str, start: int, stop: int) -> pa.Array:
    """The text of some rows, without the padding that follows it."""
    storage = layout.storage_of(variable)
    raw = read_items(path, "u1", start * storage.size, stop * storage.size)
    widths = np.full(stop - start, storage.size)
    if raw.max(initial=0) < 128:
        texts = arrays.from_utf8(raw, widths)
    elif encoding == "utf-8":
        texts = arrays.from_utf8(_without_cut_characters(raw, storage.size), widths)
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:
            raise RxdbError(
                f"{path}: rows {start + 1} to {stop} of {variable.name} are not all UTF-8. "
                "Set `encoding` to cp1252 or cp850."
            ) from None
    else:
        return _to_utf8(raw, widths, character_table(encoding))
    return _trimmed(texts)


def _trimmed(texts: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(texts, characters=_PADDING)


def _to_utf8(raw: Numbers, widths: Numbers, table: str) -> pa.Array:
    """`table` has the character of each byte."""
    # Padding is the same in every encoding and often most of the bytes, so it goes first.
    texts = _trimmed(arrays.from_utf8(raw, widths))
    lengths = arrays.to_numbers(pc.binary_length(texts))
    decoded, _ = codecs.charmap_decode(texts.buffers()[2][: int(lengths.sum())], "strict", table)
    growth = raw.tobytes().translate(bytes(len(character.encode()) - 1 for character in table))
    added = np.frombuffer(growth, np.uint8).reshape(len(widths), -1).sum(axis=1, dtype=np.uint16)
    return arrays.from_utf8(decoded.encode(), lengths + added)


def _without_cut_characters(raw: Numbers, width: int) -> Numbers:
    """Text that was cut to fit its width may end in part of a UTF-8 character. That becomes `?`."""
    cells = raw.reshape(-1, width)
    # A first byte from C0, E0 or F0 begins a character of more than 1, 2 or 3 bytes.
    for kept, lowest in list(enumerate((0xC0, 0xE0, 0xF0), 1))[:width]:
        cut = (cells[:, -kept] >= lowest) & (cells[:, width - kept + 1 :] >> 6 == 2).all(axis=1)
        cells[cut, -kept:] = np.frombuffer(b"?".ljust(kept), np.uint8)
    return raw


def written_numbers(
    path: Path, variable: Variable, encoding: str, start: int, stop: int
) -> tuple[Numbers, NDArray[np.bool_]]:
    """Numbers stored as digits, and which cells are blank."""
    texts = pc.ascii_ltrim(read_text(path, variable, encoding, start, stop), characters=" +")
    blank = arrays.to_numbers(pc.binary_length(texts)) == 0
    matches = pc.match_substring_regex(texts, _WRITTEN_NUMBER[variable.kind])
    readable = arrays.to_numbers(matches)
    if not (readable | blank).all():
        raise RxdbError(
            f"{path}: row {start + int((readable | blank).argmin()) + 1} of {variable.name} is "
            "not a number. Get a fresh copy, or list the variable in `blocked_variables`."
        )
    numbers = pc.if_else(matches, texts, arrays.text_scalar("0"))
    return arrays.to_numbers(numbers.cast(layout.value_type(variable))), blank
