"""A variable as a Stata or SPSS file holds it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.export.variables import Variable
from rxdb_extractor.model.meanings import Value
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support.documents import Document


class Cells(NamedTuple):
    """`tags` numbers Stata's missing values from 1, for .a, and is null for the other cells."""

    values: pa.Array
    tags: pa.Array | None = None


class Field(NamedTuple):
    """`missing` has the dictionary's code, or None, for each missing value of the file.

    `note` completes a sentence that begins with the variable's name.
    """

    name: str
    type: pa.DataType
    cells: Callable[[Batch], Cells]
    labels: Mapping[Value, str] = {}
    missing: Mapping[Value, float | None] = {}
    text_bytes: int = 0
    spss_missing: Document | None = None
    note: str = ""


def text_fields(
    variable: Variable,
    texts: Callable[[Batch], pa.Array],
    max_bytes: int,
    labels: Mapping[Value, str],
) -> Sequence[Field]:
    """One, unless the text is too wide for the format. Then it continues in further variables."""
    name, extent = variable.name, variable.extent
    if extent.text_bytes <= max_bytes:
        width = max(1, extent.text_bytes, *(len(str(code).encode()) for code in labels))
        return [
            Field(name, pa.string(), lambda batch: Cells(texts(batch)), labels, text_bytes=width)
        ]
    size = max_bytes // extent.character_bytes
    starts = range(0, extent.characters, size)
    note = f"is wider than {max_bytes:,} bytes, so it is split into {len(starts)} variables"

    def piece(start: int) -> Callable[[Batch], Cells]:
        return lambda batch: Cells(pc.utf8_slice_codeunits(texts(batch), start, start + size))

    return [
        Field(
            f"{name}__{number}" if start else name,
            pa.string(),
            piece(start),
            text_bytes=max_bytes,
            note="" if start else note,
        )
        for number, start in enumerate(starts, 1)
    ]
