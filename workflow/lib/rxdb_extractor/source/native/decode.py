"""Decode a range of rows of one .rbf file."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from rxdb_extractor.model.dictionary import Storage, Variable
from rxdb_extractor.model.states import MISSING, VALID
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.characters import read_text, written_numbers
from rxdb_extractor.source.native.declarations import implied_decimals
from rxdb_extractor.source.native.ranges import read_items
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers

# So many packed values fill a whole number of 32-bit words, whatever their width.
_GROUP = 32


def decode_column(
    path: Path, column: StoredColumn, encoding: str, start: int, stop: int
) -> tuple[pa.Array, pa.Array | None]:
    """The values, null where they are a state, and the mask if the column has one."""
    variable = column.variable
    if variable.kind == "string":
        return decode_text(path, variable, encoding, start, stop), None
    mask = np.zeros(stop - start, np.int8)
    if layout.storage_of(variable).format == "CHR":
        values, blank = written_numbers(path, variable, encoding, start, stop)
        mask[blank] = MISSING
    else:
        values = _stored_numbers(path, variable, start, stop)
    if places := implied_decimals(variable):
        values = values / 10.0**places
    for state, code in column.states.codes_by_mask.items():
        whole = values.dtype.kind != "f" and code == int(code)
        is_state = values == (int(code) if whole else float(code))
        # Arithmetic is several times faster than assigning through a boolean index.
        mask += (is_state & (mask == VALID)).view(np.int8) * np.int8(state)
    values = values.astype(column.type, copy=False)
    return (
        arrays.from_numbers(values, mask == VALID if column.nullable else None),
        arrays.from_numbers(mask) if column.mask else None,
    )


def decode_text(path: Path, variable: Variable, encoding: str, start: int, stop: int) -> pa.Array:
    """A variable as text, without the padding that follows it."""
    storage = layout.storage_of(variable)
    if storage.format != "CHR":
        return arrays.from_numbers(_stored_numbers(path, variable, start, stop)).cast(pa.string())
    return read_text(path, variable, encoding, start, stop)


def _stored_numbers(path: Path, variable: Variable, start: int, stop: int) -> Numbers:
    storage = layout.storage_of(variable)
    if storage.format in ("PCK", "BIN"):
        return _unpack(path, storage, start, stop)
    sign = "i" if layout.is_signed(variable) else "u"
    dtype = {"INT": f"<{sign}2", "LNG": f"<{sign}4", "DBL": "<f8"}[storage.format]
    return read_items(path, dtype, start, stop)


def _unpack(path: Path, storage: Storage, start: int, stop: int) -> Numbers:
    """Values of any bit width, in the narrowest type that holds them."""
    width = storage.size
    first_group, skipped = divmod(start, _GROUP)
    groups = -(-stop // _GROUP) - first_group
    stored = read_items(path, "u1", 4 * first_group * width, layout.bytes_needed(storage, stop))
    # The last value is read as 64 bits, like the others.
    stream = np.zeros(4 * groups * width + 8 + width, np.uint8)
    if storage.format == "PCK":
        stream[: len(stored)].view(">u4")[:] = stored.view("<u4")
    else:
        stream[: len(stored)] = stored
    return _split_bits(stream, width, groups * _GROUP)[skipped : skipped + stop - start]


def _split_bits(stream: Numbers, width: int, count: int) -> Numbers:
    """Cut a stream of bits into `count` values, a multiple of 8.

    Up to 8 values are loaded into one 64-bit cell. Each round then moves the first half of a
    cell's values to its low half and the rest to its high half, until each has a cell of its own.
    That takes a few whole-array operations for 8 values.
    """
    per_cell = 8 if width <= 8 else 4 if width <= 16 else 1
    cells: Numbers = np.empty((count // 8, 8 // per_cell), "<u8")
    for place in range(8 // per_cell):
        byte, bit = divmod(place * per_cell * width, 8)
        loaded: Numbers = np.ndarray(count // 8, ">u8", stream, byte, strides=(width,))
        cells[:, place] = loaded << bit if bit else loaded
    cells = cells.ravel()
    cells >>= 64 - per_cell * width
    while per_cell > 1:
        per_cell //= 2
        rest = cells & (1 << per_cell * width) - 1
        rest <<= 4 * cells.itemsize
        cells >>= per_cell * width
        cells |= rest
        cells = cells.view(f"<u{cells.itemsize // 2}")
    return cells if width <= 16 else cells.astype(np.uint32)
