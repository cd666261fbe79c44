"""Parquet and CSV, written a batch at a time by several threads."""

import math
import shutil
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path
from threading import Event
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from tqdm import tqdm

from rxdb_extractor.export.destination import part_name
from rxdb_extractor.export.request import MAX_THREADS, Request
from rxdb_extractor.query.labels import with_labels
from rxdb_extractor.query.query import Query
from rxdb_extractor.support import spreadsheet

_ROWS_PER_PART = 4_000_000


class _Part(NamedTuple):
    """Neighbouring partitions of one entity, which one thread writes to one file."""

    query: Query
    number: int
    path: Path
    rows_to_read: int


def write_streamed(queries: list[Query], request: Request, staging: Path, cores: int) -> list[int]:
    """Gives the rows written for each query."""
    parts_by_query = [_cut(query, request, staging) for query in queries]
    rows = _write_parts([part for parts in parts_by_query for part in parts], request, cores)
    if request.format == "csv":
        for parts in parts_by_query:
            _concatenate(parts, staging / request.target_name(parts[0].query.table.entity))
    return [sum(rows[part.path] for part in parts) for parts in parts_by_query]


def _cut(query: Query, request: Request, staging: Path) -> list[_Part]:
    """Parts of about equal size, which do not depend on the number of cores."""
    entity = query.table.entity
    folder = staging / entity.lower()
    folder.mkdir()
    if entity in query.store.area_rows or not query.partitions:
        return [_Part(query, 1, folder / part_name(entity, 1), query.count())]
    counts = query.store.row_counts(query.table, query.partitions)
    total = max(1, sum(counts))
    size = total / math.ceil(total / _ROWS_PER_PART)
    ends = zip(query.partitions, counts, accumulate(counts), strict=True)
    parts: list[_Part] = []
    for _, group in groupby(ends, key=lambda entry: max(0, entry[2] - 1) // size):
        codes, rows, _ = zip(*group, strict=True)
        number = len(parts) + 1
        path = folder / part_name(entity, number)
        parts.append(_Part(replace(query, partitions=codes), number, path, sum(rows)))
    return parts


def _write_parts(parts: list[_Part], request: Request, cores: int) -> dict[Path, int]:
    stopped = Event()
    rows = dict.fromkeys((part.path for part in parts), 0)
    filtered = any(part.query.keep for part in parts)
    total = None if filtered else sum(part.rows_to_read for part in parts)
    progress = tqdm(total=total, unit=" rows", unit_scale=True, disable=None, leave=False)

    def tables(part: _Part) -> Iterator[pa.Table]:
        for batch in part.query.batches():
            if stopped.is_set():
                raise CancelledError
            yield _shown(pa.Table.from_batches([batch]), part.query, request)
            rows[part.path] += batch.num_rows
            progress.update(batch.num_rows)

    def write(part: _Part) -> None:
        schema = _shown(part.query.schema.empty_table(), part.query, request).schema
        writer = _write_csv if request.format == "csv" else _write_parquet
        writer(part, schema, tables(part))

    with progress, ThreadPoolExecutor(min(cores, MAX_THREADS)) as pool:
        try:
            largest_first = sorted(parts, key=lambda part: -part.rows_to_read)
            for finished in as_completed([pool.submit(write, part) for part in largest_first]):
                finished.result()
        finally:
            stopped.set()
    return rows


def _shown(rows: pa.Table, query: Query, request: Request) -> pa.Table:
    """Labels are written as plain text, so that every batch and file has the same schema."""
    if not request.labels:
        return rows
    rows = with_labels(rows, query.columns)
    fields = (
        f.with_type(pa.string()) if pa.types.is_dictionary(f.type) else f for f in rows.schema
    )
    return rows.cast(pa.schema(fields))


def _write_parquet(part: _Part, schema: pa.Schema, tables: Iterator[pa.Table]) -> None:
    columns = part.query.columns
    keys = {key.output_field for column in columns.values() for key in column.table.keys}
    with (
        pa.OSFile(str(part.path), "w") as sink,
        pq.ParquetWriter(
            sink,
            schema,
            compression="zstd",
            use_dictionary=[name for name, column in columns.items() if column.name not in keys],
            # With these, a reader that filters by area skips most row groups.
            write_statistics=[n for n, c in columns.items() if c.name in c.table.geography],
        ) as writer,
    ):
        for table in tables:
            writer.write_table(table)


def _write_csv(part: _Part, schema: pa.Schema, tables: Iterator[pa.Table]) -> None:
    options = pyarrow.csv.WriteOptions(include_header=part.number == 1)
    with (
        pa.OSFile(str(part.path), "w") as sink,
        pyarrow.csv.CSVWriter(sink, schema, write_options=options) as writer,
    ):
        for table in tables:
            writer.write_table(pa.table(list(map(_as_text, table.columns)), schema=schema))


def _as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """`spreadsheet.as_text` for a column. Numbers, negative ones too, stay as they are."""
    if values.type != pa.string():
        return values
    if not pc.any(_starts_with(values, ("'", *spreadsheet.FORMULA_STARTS))).as_py():
        return values
    risky = _starts_with(pc.ascii_ltrim(values, "'"), spreadsheet.FORMULA_STARTS)
    return pc.if_else(risky, pc.binary_join_element_wise("'", values, ""), values)


def _starts_with(texts: pa.ChunkedArray, characters: tuple[str, ...]) -> pa.ChunkedArray:
    first_bytes = pc.binary_slice(texts.cast(pa.binary()), 0, 1)
    return pc.is_in(first_bytes, pa.array(characters, pa.binary()))


def _concatenate(parts: list[_Part], target: Path) -> None:
    parts[0].path.rename(target)
    with target.open("ab") as whole:
        for part in parts[1:]:
            with part.path.open("rb") as piece:
                shutil.copyfileobj(piece, whole, 1 << 20)
            part.path.unlink()
