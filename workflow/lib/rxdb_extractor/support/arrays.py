"""Conversions between numpy and Arrow.

`pyarrow.array`, `pyarrow.scalar` and `Array.to_numpy` import pandas, which takes longer than
extracting a small area. These do not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[Any]


def from_numbers(values: Numbers, valid: NDArray[np.bool_] | None = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap, data])


def from_flags(flags: NDArray[np.bool_]) -> pa.Array:
    return from_numbers(flags.view(np.uint8)).cast(pa.bool_())


def to_numbers(array: pa.Array) -> Numbers:
    """A numeric or boolean array without nulls, as numpy."""
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(array)


def from_utf8(data: bytes | Numbers, lengths: Numbers) -> pa.Array:
    """Texts that lie end to end in `data`."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return pa.StringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(data))


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    return from_utf8(b"".join(encoded), np.array([len(text) for text in encoded], np.int32))


def text_scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def take(array: pa.Array, positions: Numbers) -> pa.Array:
    return array.take(from_numbers(positions))
