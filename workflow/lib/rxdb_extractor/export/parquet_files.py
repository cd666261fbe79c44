"""Parquet that any reader opens. Each entity is cut into parts, and each thread writes one."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path
from threading import Event
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.export.destination import part_name
from rxdb_extractor.query.labels import Labeller
from rxdb_extractor.query.scan import Query, Span, rows_in

_ROWS_PER_PART = 4_000_000
# Past this, a column's categories would be written as plain text, and lose their order.
_MAX_CATEGORY_BYTES = 1 << 28


class Folder(NamedTuple):
    query: Query
    labeller: Labeller | None
    path: Path


class _Part(NamedTuple):
    folder: Folder
    spans: list[Span]
    path: Path


def write_parquet(folders: Sequence[Folder], cores: int) -> list[int]:
    """Gives the rows written to each folder."""
    parts_by_folder = [list(_cut(folder)) for folder in folders]
    parts = sorted((p for own in parts_by_folder for p in own), key=lambda p: -rows_in(p.spans))
    # Cores that have no part of their own read ahead for the others.
    readers = max(
        1, cores * rows_in(parts[0].spans) // max(1, sum(rows_in(p.spans) for p in parts))
    )
    stopped = Event()
    with ThreadPoolExecutor(cores) as pool:
        try:
            running = {part.path: pool.submit(_write, part, readers, stopped) for part in parts}
            for finished in as_completed(running.values()):
                finished.result()
        finally:
            stopped.set()
    rows = {path: finished.result() for path, finished in running.items()}
    for own in parts_by_folder:
        _drop_empty(own, rows)
    return [sum(rows[part.path] for part in own) for own in parts_by_folder]


def _cut(folder: Folder) -> Iterator[_Part]:
    """Parts of about equal size, which do not depend on the number of cores."""
    folder.path.mkdir()
    spans, entity = folder.query.spans, folder.query.table.entity
    total = max(1, rows_in(spans))
    count = math.ceil(total / _ROWS_PER_PART)
    ends = zip(spans, accumulate(stop - start for start, stop in spans), strict=True)
    groups = groupby(ends, lambda entry: (entry[1] - 1) * count // total)
    for number, own in enumerate([[span for span, _ in group] for _, group in groups] or [[]], 1):
        yield _Part(folder, own, folder.path / part_name(entity, number))


def _drop_empty(parts: list[_Part], rows: dict[Path, int]) -> None:
    """A condition can leave a part no rows. One stays even so, to give the columns."""
    kept = [part.path for part in parts if rows[part.path]] or [parts[0].path]
    for part in parts:
        if part.path not in kept:
            part.path.unlink()
    for path, part in zip(kept, parts, strict=False):
        path.replace(part.path)


def _write(part: _Part, readers: int, stopped: Event) -> int:
    query, labeller, _ = part.folder
    shown, columns = labeller or query, query.columns
    keys = {key.output_field for table in query.store.catalog.tables.values() for key in table.keys}
    options = {"dictionary_pagesize_limit": _MAX_CATEGORY_BYTES} if labeller else {}
    rows, waiting = 0, []
    with (
        pa.OSFile(str(part.path), "w") as sink,
        pq.ParquetWriter(
            sink,
            shown.schema,
            compression="zstd",
            use_dictionary=[name for name, column in columns.items() if column.name not in keys],
            # With these, a reader that filters by area skips most row groups.
            write_statistics=[name for name, column in columns.items() if column.level],
            **options,
        ) as writer,
    ):
        # A sample's batches are short, so several make a row group.
        enough = max((stop - start for start, stop in part.spans), default=0) // 2
        for batch in replace(query, cores=readers).map(shown.to_arrow, part.spans):
            if stopped.is_set():
                raise CancelledError
            rows += batch.num_rows
            waiting.append(batch)
            del batch
            if sum(map(len, waiting)) >= enough:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting.clear()
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))
    return rows
