"""What the commands that read records share: their arguments, and how a table is printed."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import add_settings, add_workers, settings_from
from rxdb_extractor.query.opening import open_store
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.syntax import join_conditions
from rxdb_extractor.support.csv_text import csv_bytes
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

_MAX_TERMINAL_ROWS = 2000
_MAX_JSON_ROWS = 100_000


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "database",
        metavar="SOURCE",
        help="a finished run's output root, or a .dic or .dicx database, its folder or its ZIP",
    )


def add_reading(parser: ArgumentParser) -> None:
    """The last flags of a command that has `add_source`."""
    add_workers(parser)
    add_settings(parser, "profile", "encoding", "skip_unreadable", "unpack_root")


def add_list(parser: ArgumentParser, name: str, metavar: str, summary: str) -> None:
    """A flag that takes several words, and may be repeated."""
    parser.add_argument(
        f"--{name}", nargs="+", action="extend", default=[], metavar=metavar, help=summary
    )


def add_where(parser: ArgumentParser) -> None:
    summary = "such as SEXO=1, TIPO=1,2, EDAD=15..64, PARENT!=1 or 'EDAD>=65'; all must hold"
    add_list(parser, "where", "CONDITION", summary)


def where_in(args: Namespace) -> str:
    return join_conditions(args.where)


def store_from(args: Namespace) -> Store:
    return open_store(settings_from(args))


def print_notes(notes: Iterable[str]) -> None:
    sys.stderr.writelines(f"{note}\n" for note in notes)


def write_csv(batches: Iterable[pa.RecordBatch]) -> None:
    for text in csv_bytes(batches):
        sys.stdout.buffer.write(text)


def as_document(batches: Iterable[pa.RecordBatch]) -> Document:
    """JSON has no NaN or infinity, so those are given as text."""
    header, rows = _first_rows(batches, _MAX_JSON_ROWS + 1)
    if len(rows) > _MAX_JSON_ROWS:
        raise RxdbError(f"--json: the table has over {_MAX_JSON_ROWS:,} rows. Pipe it as CSV.")
    return {"columns": header, "rows": [dict(zip(header, row, strict=True)) for row in rows]}


def as_text_table(
    batches: Iterable[pa.RecordBatch],
    code_columns: int,
    last: Sequence[pa.RecordBatch] = (),
    *,
    rounded: bool = True,
) -> str:
    """`last` follows, unless the rows are cut off. It may be filled as they are read."""
    header, rows = _first_rows(chain(batches, last), _MAX_TERMINAL_ROWS + 1)
    columns = []
    for place, cells in enumerate(zip(*rows[:_MAX_TERMINAL_ROWS], strict=True)):
        if place < code_columns:
            # A code such as 2022 gets no thousands separator.
            cells = tuple(None if cell is None else str(cell) for cell in cells)
        elif rounded and (header[place].endswith("percent") or float in map(type, cells)):
            cells = tuple(_Rounded(n) if type(n) in (int, float) else n for n in cells)
        columns.append(cells)
    table = output.aligned(header, list(zip(*columns, strict=True)))
    if len(rows) > _MAX_TERMINAL_ROWS:
        return f"{table}\nThe rest is cut off. Pipe the table to a file for all."
    return table


class _Rounded(float):
    """Shown with two decimals, so that a column's points line up."""

    def __format__(self, specification: str) -> str:
        return f"{float(self):,.2f}" if not 0 < abs(self) < 0.005 else f"{float(self):.2g}"


def _first_rows(batches: Iterable[pa.RecordBatch], limit: int) -> tuple[list[str], list[list[Any]]]:
    rows: list[list[Any]] = []
    for batch in batches:
        columns = (values.to_pylist() for values in batch.slice(0, limit - len(rows)).columns)
        rows += ([_plain(cell) for cell in row] for row in zip(*columns, strict=True))
        if len(rows) == limit:
            break
    return batch.schema.names, rows


def _plain(cell: object) -> object:
    if isinstance(cell, Decimal):
        return int(cell) if cell == int(cell) else float(cell)
    if not isinstance(cell, float):
        return cell
    return str(cell) if not math.isfinite(cell) else int(cell) if cell.is_integer() else cell
