"""Parquet and CSV, written a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from rxdb_extractor.export.destination import part_name
from rxdb_extractor.export.request import Request
from rxdb_extractor.query.labels import Labeller
from rxdb_extractor.query.scan import Query, Span
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support.csv_text import guarded

_ROWS_PER_PART = 4_000_000

ToArrow = Callable[[Batch], pa.RecordBatch]


def write_streamed(queries: list[Query], request: Request, staging: Path) -> list[int]:
    """Gives the rows written for each query."""
    write = _write_csv if request.format == "csv" else _write_parquet
    return [
        write(
            query,
            Labeller(query, ordered=True).to_arrow if request.labels else query.to_arrow,
            staging / request.target_name(query.table.entity),
        )
        for query in queries
    ]


def _parts(spans: Sequence[Span]) -> Iterator[list[Span]]:
    part: list[Span] = []
    for span in spans:
        if sum(stop - start for start, stop in part) >= _ROWS_PER_PART:
            yield part
            part = []
        part.append(span)
    yield part


def _write_parquet(query: Query, to_arrow: ToArrow, folder: Path) -> int:
    folder.mkdir()
    columns, rows = query.columns, 0
    keys = {key.output_field for column in columns.values() for key in column.table.keys}
    for number, spans in enumerate(_parts(query.spans), 1):
        with (
            pa.OSFile(str(folder / part_name(query.table.entity, number)), "w") as sink,
            pq.ParquetWriter(
                sink,
                to_arrow(query.no_rows()).schema,
                compression="zstd",
                use_dictionary=[name for name, c in columns.items() if c.name not in keys],
                # With these, a reader that filters by area skips most row groups.
                write_statistics=[name for name, column in columns.items() if column.level],
            ) as writer,
        ):
            for batch in query.map(to_arrow, spans):
                writer.write_batch(batch)
                rows += batch.num_rows
    return rows


def _write_csv(query: Query, to_arrow: ToArrow, path: Path) -> int:
    def as_csv(batch: Batch, header: bool = False) -> tuple[int, pa.Buffer]:
        rows, text = to_arrow(batch), pa.BufferOutputStream()
        plain = (
            c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in rows.columns
        )
        rows = pa.RecordBatch.from_arrays(list(map(guarded, plain)), rows.schema.names)
        pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=header))
        return batch.length, text.getvalue()

    rows = 0
    with open(path, "wb") as file:
        file.write(as_csv(query.no_rows(), header=True)[1])
        for count, text in query.map(as_csv):
            file.write(text)
            rows += count
    return rows
