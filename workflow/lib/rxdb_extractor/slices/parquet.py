"""Write a table as Parquet, hashing the bytes as they go."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.model.tables import Table
from rxdb_extractor.slices.assemble import arrow_schema
from rxdb_extractor.source.interface import SMALL_ROWS
from rxdb_extractor.support.documents import Document, semantic_hash


class Written(NamedTuple):
    rows: int
    sha256: str


class Layout(NamedTuple):
    """How a table is stored. It depends on the row count alone, so the bytes do too."""

    schema: pa.Schema
    options: dict[str, Any]


def layout_for(table: Table, *, small: bool) -> Layout:
    """The options that measured best for time and size; see docs/performance.md."""
    integers = [field.name for field in table.fields if field.type.startswith("int")]
    others = [field.name for field in table.fields if not field.type.startswith("int")]
    keys = [key.output_field for key in table.keys]
    texts = [column.variable.name for column in table.stored if column.type == "string"]
    # Delta encoding leaves little in a variable to compress, and much in a mask or a sequence.
    variables = {column.variable.name for column in table.stored}
    repetitive = [name for name in integers if name not in variables]
    options = {
        "use_dictionary": [name for name in others if name not in keys],
        "column_encoding": dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        "compression": dict.fromkeys(keys + texts if small else others + repetitive, "zstd"),
        "write_statistics": False if small else list(table.geography),
        "store_schema": False,
        "write_batch_size": SMALL_ROWS,
        # Each page sets up its compression anew, which costs as much as a few thousand values.
        "max_rows_per_page": table.batch_rows,
    }
    return Layout(arrow_schema(table, encoded_geography=not small), options)


def schema_hash(schema: pa.Schema) -> str:
    fields: list[Document] = [
        {"name": field.name, "type": str(field.type), "nullable": field.nullable}
        for field in schema
    ]
    return semantic_hash({"fields": fields})


class _HashingFile(io.FileIO):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "w")
        self.digest = hashlib.sha256()

    def write(self, data: Any, /) -> int:
        self.digest.update(data)
        rest = memoryview(data)
        # A raw write may stop early, as the disk fills; the next one then gives the cause.
        while rest:
            rest = rest[super().write(rest) :]
        return len(data)


def write_parquet(path: Path, layout: Layout, batches: Iterable[pa.RecordBatch]) -> Written:
    """Each batch becomes a row group."""
    footers: list[pq.FileMetaData] = []
    with (
        _HashingFile(path) as file,
        pa.BufferedOutputStream(pa.PythonFile(file, "w"), 1 << 18) as sink,
        pq.ParquetWriter(sink, layout.schema, metadata_collector=footers, **layout.options) as out,
    ):
        for batch in batches:
            out.write_batch(batch)
    return Written(footers[0].num_rows, file.digest.hexdigest())


def one_ahead(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A second thread makes the next batch while this one is written."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
