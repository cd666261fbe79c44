"""Variables as Stata holds them: in the narrowest type, with .a to .z for missing values."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import pyarrow as pa

from rxdb_extractor.export.fields import Cells, Field, text_fields
from rxdb_extractor.export.legal_names import clip
from rxdb_extractor.export.variables import UNKNOWN, Extent, Variable
from rxdb_extractor.model.meanings import Value
from rxdb_extractor.model.states import NOT_APPLICABLE, VALID
from rxdb_extractor.query.labels import distinct_names
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support import arrays

_MAX_TEXT_BYTES = 2045
# This leaves room for the code that a repeated label gains.
_MAX_LABEL_BYTES = 31_900
# Stata keeps the top of each type for its missing values.
_INTEGERS = {"int8": (-127, 100), "int16": (-32_767, 32_740), "int32": (1 - 2**31, 2_147_483_620)}
_MAX_FLOAT = 2.0**127
# By reason: .a is not applicable, .b is missing, and the no-answer codes follow.
_TAGS = dict(enumerate(ascii_lowercase, NOT_APPLICABLE))


def stata_fields(variable: Variable) -> Sequence[Field]:
    if variable.is_text:
        return text_fields(variable, variable.texts, _MAX_TEXT_BYTES, {})
    dtype = np.dtype(_narrowest(variable.extent))

    def cells(batch: Batch) -> Cells:
        numbers, reasons = variable.numbers(batch)
        tags = (np.minimum(reasons, max(_TAGS)) - UNKNOWN).astype(np.int8)
        return Cells(
            arrays.from_numbers(numbers.astype(dtype), reasons == VALID),
            arrays.from_numbers(tags, reasons > UNKNOWN),
        )

    low, high = _INTEGERS["int32"]
    labels: dict[Value, str] = {
        int(code): label
        for code, label in variable.answer_labels.items()
        if low <= float(code) <= high and code == int(code)
    }
    labels |= {_TAGS[r]: label for r, label in variable.reason_labels.items() if r in _TAGS}
    missing: dict[Value, float | None] = {
        f".{_TAGS[r]}": variable.codes.get(r) for r in variable.reason_labels if r in _TAGS
    }
    note = ""
    if not _TAGS.keys() >= variable.codes.keys():
        labels["z"], missing[".z"] = "No answer", None
        note = "has more no-answer codes than Stata has missing values, so the highest share .z"
    # pandas refuses a file in which two codes share a label.
    shown = {code: clip(label, _MAX_LABEL_BYTES) for code, label in labels.items() if label}
    names = distinct_names({f".{c}" if isinstance(c, str) else c: shown[c] for c in shown})
    labels = dict(zip(shown, names.values(), strict=True))
    return [Field(variable.name, pa.from_numpy_dtype(dtype), cells, labels, missing, note=note)]


def _narrowest(extent: Extent) -> str:
    """The first of byte, int, long, float and double that holds every answer exactly."""
    for name, (low, high) in () if extent.has_fractions else _INTEGERS.items():
        if low <= extent.low and extent.high <= high:
            return name
    is_small = max(-extent.low, extent.high) < _MAX_FLOAT
    return "float32" if extent.has_fractions and is_small and not extent.needs_double else "float64"
