"""Cut two tables of any size and order into windows of keys, each small enough to hold.

A key is one number: its code's place among the codes, times 2**32, plus its sequence.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.parallel import parallel_map, read_ahead

_WINDOW_ROWS = 1 << 20
# Wide rows come in short row groups, so this bounds a window's bytes.
_WINDOW_LONGEST_GROUPS = 8
# A window's files are all open at once, and macOS allows a process 256.
_WINDOW_GROUPS = 200
_PAGE_ROWS = 1 << 14
_CODE_STEP = 1 << 32
_SURVEY_FILES = 50
_MAX_THREADED_LOTS = 80
_TEXT = pa.string()
# No code holds this character, so it can stand for a null one.
_NULL_CODE = "\0"


class KeyedFiles(NamedTuple):
    """`key` names the scope's code and the own sequence, or just an area's code, in upper case."""

    key: tuple[str, ...]
    paths: list[Path]


class RowGroup(NamedTuple):
    path: Path
    number: int


class Window(NamedTuple):
    """Some keys, with the key at which each code starts, and each side's row groups of them."""

    starts: dict[str, int]
    keys: range
    groups: list[list[RowGroup]]

    def rows_and_keys(self, file: "KeyedFile", group: int) -> tuple[Numbers, Numbers]:
        """The rows of a row group that belong to the window, and their keys."""
        codes, places, sequences = file.keys(group)
        keys = np.array([self.starts.get(code, -_CODE_STEP) for code in codes])[places] + sequences
        rows = np.flatnonzero((keys >= self.keys.start) & (keys < self.keys.stop))
        return rows, keys[rows]


class Page(NamedTuple):
    """Keys of one code, from the sequence `first` on. A large area has many pages."""

    code: str
    first: int


@dataclass
class Survey:
    """One side's columns, by upper-case name, and how many rows of each page a row group holds."""

    columns: dict[str, str] = field(default_factory=dict)
    pages: list[tuple[Page, RowGroup, int]] = field(default_factory=list)


@contextmanager
def reading(subject: object) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # Arrow's own message may quote a value.
        raise RxdbError(
            f"{subject} cannot be read ({type(error).__name__}). "
            "`rxdb verify` names damaged or missing files."
        ) from None


class KeyedFile:
    """A Parquet file whose columns are asked for by upper-case name."""

    def __init__(self, path: Path, key: Sequence[str]) -> None:
        self._path, self._key = path, key
        # `ParquetFile` adds a third to the time of reading a small file. The system's allocator
        # holds half the memory that Arrow's own does for columns of such mixed sizes.
        self._file = pq.ParquetReader(pa.system_memory_pool())
        with reading(path):
            self._file.open(pa.OSFile(str(path)))
            self.names: tuple[str, ...] = tuple(map(".".join, self._file.column_paths))
        self._places = _places(self.names)
        self.row_groups = range(self._file.num_row_groups)
        if absent := [name for name in key if name not in self._places]:
            raise RxdbError(f"{path} lacks the column {absent[0]}. Extract again.")

    def texts(self) -> set[str]:
        schema = self._file.schema_arrow
        return {field.name.upper() for field in schema if not pa.types.is_primitive(field.type)}

    def read(self, group: int, names: Sequence[str]) -> pa.Table:
        """Those of the columns that the file has, or else its key, which gives the rows."""
        present = [name for name in names if name in self._places] or self._key
        with reading(self._path):
            table = self._file.read_row_group(group, [self._places[n] for n in present], False)
            return table.rename_columns(present)

    def keys(self, group: int) -> tuple[list[str], Numbers, Numbers]:
        """The distinct codes, each row's place among them, and each row's sequence."""
        code, *sequence = (c.combine_chunks() for c in self.read(group, self._key).columns)
        with reading(self._path):
            encoded = (code if code.type == _TEXT else code.cast(_TEXT)).dictionary_encode("encode")
            codes = [_NULL_CODE if c is None else c for c in encoded.dictionary.to_pylist()]
            sequences = _sequences(*sequence) if sequence else np.zeros(len(code), np.int64)
        return codes, arrays.to_numbers(encoded.indices), sequences


@lru_cache(maxsize=8)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name.upper(): place for place, name in enumerate(names)}


def _sequences(column: pa.Array) -> Numbers:
    """A null counts as the highest sequence, which no record has."""
    if column.null_count or column.type != pa.int32():
        column = column.cast(pa.int64(), safe=False).fill_null(-1)
    return arrays.to_numbers(column).astype(np.uint32).astype(np.int64)


def survey(tables: Sequence[KeyedFiles], cores: int) -> list[Survey]:
    lots = [
        (number, table._replace(paths=table.paths[start : start + _SURVEY_FILES]))
        for number, table in enumerate(tables)
        for start in range(0, len(table.paths), _SURVEY_FILES)
    ]
    many = len(lots) > _MAX_THREADED_LOTS
    parts = parallel_map(_survey_files, [lot for _, lot in lots], cores, processes=many)
    surveys = [Survey() for _ in tables]
    for (number, _), part in zip(lots, parts, strict=True):
        surveys[number].columns |= part.columns
        surveys[number].pages += part.pages
    return surveys


def _survey_files(files: KeyedFiles) -> Survey:
    found = Survey()
    names: tuple[str, ...] = ()
    read_ahead(map(str, files.paths))
    for path in files.paths:
        file = KeyedFile(path, files.key)
        if file.names != names:
            names = file.names
            found.columns |= {name.upper(): name for name in names}
        for number in file.row_groups:
            codes, places, sequences = file.keys(number)
            pages = places * np.int64(_CODE_STEP) + sequences // _PAGE_ROWS * _PAGE_ROWS
            distinct, counts = np.unique(pages, return_counts=True)
            for page, rows in zip(distinct.tolist(), counts.tolist(), strict=True):
                place, first = divmod(page, _CODE_STEP)
                found.pages.append((Page(codes[place], first), RowGroup(path, number), rows))
    return found


def windows(a: Survey, b: Survey) -> Iterator[Window]:
    """All rows of one key fall in the same window."""
    holders: dict[Page, dict[tuple[int, RowGroup], int]] = defaultdict(dict)
    lengths: Counter[tuple[int, RowGroup]] = Counter()
    for side, found in enumerate((a, b)):
        for page, group, rows in found.pages:
            holders[page][side, group] = rows
            lengths[side, group] += rows
    longest = max([_PAGE_ROWS, *lengths.values()])
    most_rows = min(_WINDOW_ROWS, _WINDOW_LONGEST_GROUPS * longest)
    pages: list[Page] = []
    groups: dict[tuple[int, RowGroup], int] = {}
    rows = 0
    for page in sorted(holders):
        fullness = max(rows / (2 * most_rows), len(groups) / _WINDOW_GROUPS)
        # A row group that two windows share is read twice, so end early where none is cut.
        if fullness >= 1 or (fullness >= 0.5 and groups.keys().isdisjoint(holders[page])):
            yield _window(pages, groups)
            pages, groups, rows = [], {}, 0
        pages.append(page)
        groups |= holders[page]
        rows += sum(holders[page].values())
    if pages:
        yield _window(pages, groups)


def _window(pages: Sequence[Page], groups: Collection[tuple[int, RowGroup]]) -> Window:
    codes = dict.fromkeys(page.code for page in pages)
    starts = {code: place * _CODE_STEP for place, code in enumerate(codes)}
    high = starts[pages[-1].code] + min(pages[-1].first + _PAGE_ROWS, _CODE_STEP)
    by_side = [[group for own, group in groups if own == side] for side in range(2)]
    return Window(starts, range(pages[0].first, high), by_side)
