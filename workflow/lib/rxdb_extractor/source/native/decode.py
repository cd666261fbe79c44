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

_LANES = 32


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
    """Each `width` words hold 32 values, so one shift a lane decodes all groups at once."""
    width = storage.size
    first_group, skipped = divmod(start, _LANES)
    groups = -(-stop // _LANES) - first_group
    raw = np.zeros(4 * groups * width, np.uint8)
    stored = read_items(path, "u1", 4 * first_group * width, layout.bytes_needed(storage, stop))
    raw[: len(stored)] = stored
    by_group = raw.view("<u4" if storage.format == "PCK" else ">u4").reshape(groups, width)
    words = np.ascontiguousarray(by_group.T, np.uint32)

    word, offset = np.divmod(np.arange(_LANES, dtype=np.uint32) * width, 32)
    lanes = words[word]
    lanes <<= offset[:, None]
    straddling = np.flatnonzero(offset + width > 32)
    lanes[straddling] |= words[word[straddling] + 1] >> (32 - offset[straddling, None])
    lanes >>= 32 - width
    # The narrowest type makes the transposition and the search for states cheap.
    values = lanes.astype(np.min_scalar_type(2**width - 1)).T.ravel()
    return values[skipped : skipped + stop - start]
