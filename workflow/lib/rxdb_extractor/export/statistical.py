"""Stata and SPSS files. A first pass over the rows sizes the variables, and a second writes."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from readstat_arrow import DtaWriter, Metadata, ReadstatError, SavWriter

from rxdb_extractor.export.codebook import label_of
from rxdb_extractor.export.fields import Cells, Field
from rxdb_extractor.export.legal_names import SPSS, STATA, clip, legal_names
from rxdb_extractor.export.request import Written
from rxdb_extractor.export.spss import display_format, measure_of, spss_fields
from rxdb_extractor.export.stata import stata_fields
from rxdb_extractor.export.variables import measure_variables, notes_on
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support.errors import RxdbError

# The time of writing, as each format's header has it, and a fixed one of the same length.
_TIMES = {
    "dta": (rb"(?<=<timestamp>\x11).{17}(?=</timestamp>)", b"01 Jan 1970 00:00"),
    "sav": (rb"(?<=\A.{92}).{17}", b"01 Jan 7000:00:00"),
}
_HEADER_BYTES = 1024
# The library lets the reading threads run only while this buffer is being flushed.
_BUFFER_BYTES = 1 << 16


def write_statistical(query: Query, file_format: str, path: Path) -> Written:
    is_stata, entity = file_format == "dta", query.table.entity
    variables, rows = measure_variables(query, needs_ranges=is_stata)
    fields_of = stata_fields if is_stata else spss_fields
    fields = [(field, v.column) for v in variables for field in fields_of(v)]
    wanted = [field.name for field, _ in fields]
    names = legal_names(wanted, STATA if is_stata else SPSS)
    by_name = dict(zip(names, fields, strict=True))
    schema = pa.schema((name, field.type) for name, (field, _) in by_name.items())
    metadata = _metadata(query, by_name, is_stata)

    def cells(batch: Batch) -> list[Cells]:
        return [field.cells(batch) for field, _ in fields]

    try:
        with (
            open(path, "wb", _BUFFER_BYTES) as file,
            DtaWriter(file, schema, rows, metadata)
            if is_stata
            else SavWriter(file, schema, rows, metadata, compression="rows") as writer,
        ):
            _write_rows(writer, query.map(cells))
    except ReadstatError as error:
        raise RxdbError(
            f"{path.name} could not be written: {error}. Leave columns out with --columns, or "
            "use another format."
        ) from None
    _fix_time(path, file_format)
    remarks = [(v.name, note) for v in variables for note in notes_on(v)]
    remarks += [(field.name, field.note) for field, _ in fields if field.note]
    return Written(
        rows,
        {name: column for name, (_, column) in by_name.items()},
        {old: new for old, new in zip(wanted, names, strict=True) if old != new},
        {name: field.missing for name, (field, _) in by_name.items()},
        [f"In {entity}, {name} {note}." for name, note in remarks],
    )


def _write_rows(writer: Any, batches: Iterable[list[Cells]]) -> None:
    try:
        for columns in batches:
            # `write_batch` takes Stata's missing values as letters, and spends a third of its
            # time turning them into these numbers.
            writer._impl.write(*map(list, zip(*columns, strict=True)))
    except ReadstatError:
        # If the cause was the file's own error, such as a full disk, closing raises that.
        with suppress(ReadstatError):
            writer.close()
        raise


def _metadata(query: Query, fields: Mapping[str, tuple[Field, Column]], is_stata: bool) -> Metadata:
    dictionary = query.store.contract.dictionary
    title = f"{query.table.entity}, {dictionary.label or dictionary.file_name}"
    for_spss: dict[str, Any] = {
        "missing_values": {name: field.spss_missing for name, (field, _) in fields.items()},
        "measures": {name: measure_of(column) for name, (_, column) in fields.items()},
        "formats": {n: display_format(c) for n, (f, c) in fields.items() if not f.text_bytes},
    }
    widths = {name: field.text_bytes for name, (field, _) in fields.items() if field.text_bytes}
    for_stata = {"formats": {name: f"%{min(max(9, n), 80)}s" for name, n in widths.items()}}
    return Metadata(
        file_label=clip(title[:80], 256) if is_stata else clip(title, 64),
        variable_labels={
            name: label_of(column)[:80] if is_stata else clip(label_of(column), 255)
            for name, (_, column) in fields.items()
        },
        value_labels={
            name: [{"value": code, "label": label} for code, label in field.labels.items()]
            for name, (field, _) in fields.items()
        },
        storage_widths=widths,
        **(for_stata if is_stata else for_spss),
    )


def _fix_time(path: Path, file_format: str) -> None:
    """So that the same export has the same bytes, and a referee can compare hashes."""
    pattern, time = _TIMES[file_format]
    with open(path, "r+b") as file:
        header = re.sub(pattern, time, file.read(_HEADER_BYTES), count=1, flags=re.DOTALL)
        file.seek(0)
        file.write(header)
