"""Cut two tables of any size into matching windows of keys, each small enough to join."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from rxdb_extractor.support import sql
from rxdb_extractor.support.errors import RxdbError

_WINDOW_VALUES = 10_000_000
_WINDOW_FILES = 500


class KeyedFiles(NamedTuple):
    """`key` names the scope's code and the own sequence, or just an area's code."""

    key: tuple[str, ...]
    paths: list[Path]

    @property
    def code(self) -> str:
        return f"{sql.identifier(self.key[0])}::VARCHAR"

    def page(self, rows: int) -> str:
        """SQL that numbers each run of so many sequences, so that a large area can be cut."""
        if len(self.key) == 1:
            return "0::BIGINT"
        return f"coalesce(TRY_CAST({sql.identifier(self.key[1])} AS BIGINT) // {rows}, 0)"


class _Page(NamedTuple):
    code: str
    number: int


class _Content:
    def __init__(self) -> None:
        self.rows = 0
        self.files: tuple[set[str], set[str]] = (set(), set())


def windows(
    database: duckdb.DuckDBPyConnection, sides: tuple[KeyedFiles, KeyedFiles]
) -> Iterator[list[duckdb.DuckDBPyRelation]]:
    """Each window's rows of both sides. All rows of one key fall in the same window."""
    samples = [_read(database, side, side.paths[:1]) for side in sides]
    rows = max(1, _WINDOW_VALUES // max(len(sample.columns) for sample in samples))
    for first, last, files in _cut(_count_pages(database, sides, rows), rows):
        yield [
            _read(database, side, sorted(map(Path, paths))).filter(
                _between(side, rows, first, last)
            )
            if paths
            else sample.limit(0)
            for side, paths, sample in zip(sides, files, samples, strict=True)
        ]


def _read(
    database: duckdb.DuckDBPyConnection, side: KeyedFiles, paths: Sequence[Path]
) -> duckdb.DuckDBPyRelation:
    records = database.sql(f"FROM {_scan(paths)}")
    present = {name.upper() for name in records.columns}
    if absent := [name for name in side.key if name not in present]:
        raise RxdbError(f"{paths[0]} lacks the column {absent[0]}. Extract again.")
    return records


def _scan(paths: Sequence[Path], *options: str) -> str:
    return sql.read_parquet(paths, "union_by_name = true", *options)


def _count_pages(
    database: duckdb.DuckDBPyConnection, sides: Sequence[KeyedFiles], rows: int
) -> dict[_Page, _Content]:
    pages: dict[_Page, _Content] = defaultdict(_Content)
    for place, side in enumerate(sides):
        for start in range(0, len(side.paths), _WINDOW_FILES):
            scan = _scan(side.paths[start : start + _WINDOW_FILES], "filename = 'in file'")
            counts = database.sql(
                f"SELECT coalesce({side.code}, ''), {side.page(rows)}, \"in file\", count(*) "
                f"FROM {scan} GROUP BY ALL"
            )
            for code, number, file, count in counts.fetchall():
                content = pages[_Page(code, number)]
                content.rows += count
                content.files[place].add(file)
    return pages


def _cut(
    pages: dict[_Page, _Content], rows: int
) -> Iterator[tuple[_Page, _Page, tuple[set[str], set[str]]]]:
    """There is a window even for no rows, so that the columns are still compared."""
    ordered = sorted(pages) or [_Page("", 0)]
    first, window = ordered[0], _Content()
    for page, following in zip(ordered, [*ordered[1:], None], strict=True):
        window.rows += pages[page].rows
        for files, added in zip(window.files, pages[page].files, strict=True):
            files |= added
        is_full = window.rows >= 2 * rows or max(map(len, window.files)) >= _WINDOW_FILES
        if is_full or following is None:
            yield first, page, window.files
            first, window = following or page, _Content()


def _between(side: KeyedFiles, rows: int, first: _Page, last: _Page) -> str:
    low, high, page = sql.literal(first.code), sql.literal(last.code), side.page(rows)
    # A bare column lets statistics skip row groups. A null code counts as the empty one.
    code = side.code if first.code else f"coalesce({side.code}, '')"
    return (
        f"{code} BETWEEN {low} AND {high} AND ({code} > {low} OR {page} >= {first.number}) "
        f"AND ({code} < {high} OR {page} <= {last.number})"
    )
