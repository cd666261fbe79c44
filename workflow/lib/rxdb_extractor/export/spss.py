"""Variables as SPSS holds them: doubles, whose codes for no answer are declared user-missing."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import count

import numpy as np
import pyarrow as pa

from rxdb_extractor.export.fields import Cells, Field, text_fields
from rxdb_extractor.export.legal_names import clip
from rxdb_extractor.export.variables import SPSS_MISSING_VALUES, UNKNOWN, Variable
from rxdb_extractor.model.meanings import Value
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.values import Batch, trimmed
from rxdb_extractor.support import arrays
from rxdb_extractor.support.documents import Document

_MAX_TEXT_BYTES = 32_767
_MAX_LABEL_BYTES = 120


def spss_fields(variable: Variable) -> Sequence[Field]:
    column = variable.column
    if column.is_text and column.is_categorical:
        # A right-justified code would not meet its label.
        labels = _clipped(column.labels)
        return text_fields(variable, lambda b: trimmed(variable.texts(b)), _MAX_TEXT_BYTES, labels)
    if variable.is_text:
        return text_fields(variable, variable.texts, _MAX_TEXT_BYTES, {})
    codes, declared = _missing_values(variable)
    # By reason. An answer adds nothing, and NaN is written as system-missing.
    addends = np.zeros(max([UNKNOWN, *codes]) + 1)
    addends[[UNKNOWN, *codes]] = [np.nan, *codes.values()]

    def cells(batch: Batch) -> Cells:
        numbers, reasons = variable.numbers(batch)
        filled = numbers + addends.take(reasons) if reasons.any() else numbers
        return Cells(arrays.from_numbers(filled.astype(np.float64, copy=False)))

    labels = variable.answer_labels | {codes[r]: text for r, text in variable.reason_labels.items()}
    missing: dict[Value, float | None] = {code: variable.codes.get(r) for r, code in codes.items()}
    moved = [f"{old} as {new}" for new, old in missing.items() if old not in (new, None)]
    note = f"has more missing codes than SPSS can declare, so it holds {', '.join(moved)}"
    return [
        Field(
            variable.name,
            pa.float64(),
            cells,
            _clipped(labels),
            missing,
            spss_missing=declared,
            note=note if moved else "",
        )
    ]


def measure_of(column: Column) -> str:
    return "scale" if column.is_quantity else "nominal"


def display_format(column: Column) -> str:
    """Only how a number is shown depends on it."""
    stated = column.stored.variable.decimals if column.stored else 0
    decimals = min(stated or 2, 16) if column.type == "double" else 0
    return f"F{(16 if column.type == 'int64' else 11) + decimals}.{decimals}"


def _clipped(labels: dict[Value, str]) -> dict[Value, str]:
    return {code: clip(label, _MAX_LABEL_BYTES) for code, label in labels.items()}


def _missing_values(variable: Variable) -> tuple[dict[int, float], Document]:
    """The number that stands for each reason, and their declaration.

    SPSS takes three values, or a range and one value. No answer may lie in that range, be it one
    that the rows have or one that has a label. Codes that do not fit move above all the others.
    """
    extent, codes = variable.extent, dict(variable.codes)
    labelled = [float(code) for code in variable.answer_labels]
    undeclared = sorted(extent.reasons - codes.keys())
    if len(codes) + len(undeclared) <= SPSS_MISSING_VALUES:
        lowest = math.floor(min([extent.low, *labelled, *codes.values()]))
        codes |= zip(undeclared, count(lowest - 1, -1))
        return codes, {"values": list(codes.values())}
    ascending = sorted(codes.values())
    answered = extent.answered_gaps | {bisect_left(ascending, code) for code in labelled}
    # Codes with no answer between them form a run. The last run lies above every answer.
    runs: list[list[float]] = [[]]
    for gap, code in enumerate(ascending):
        runs += [[]] if gap in answered else []
        runs[-1].append(code)
    runs += [[]] if len(ascending) in answered else []
    run = max(runs, key=len)
    if undeclared or len(ascending) - len(run) > 1:
        run = runs[-1]
    single = next((code for code in ascending if code not in run), None)
    moving = [r for r, code in codes.items() if code not in run and code != single] + undeclared
    codes |= zip(moving, count(math.ceil(max([extent.high, *labelled, *ascending])) + 1))
    in_range = [code for code in codes.values() if code != single]
    return codes, {"lo": min(in_range), "hi": max(in_range), "value": single}
