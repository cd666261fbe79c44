"""Pair the rows of a window by key, and count how they differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.verify.windows import KeyedFile, Window, reading

# The numbers that one side holds at once. A text counts as several.
_HELD_VALUES = 4_000_000
_TEXT_VALUES = 8
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"


class Comparison(NamedTuple):
    """`keys` names each side's key, and `columns` those that both sides have."""

    entity: str
    keys: tuple[tuple[str, ...], tuple[str, ...]]
    columns: list[str]
    window: Window


class Tally(NamedTuple):
    rows: Counter[str]
    differing: Counter[str]


class _Rows:
    """One side's rows of a window."""

    def __init__(self, window: Window, side: int, key: Sequence[str]) -> None:
        groups = window.groups[side]
        files = {path: KeyedFile(path, key) for path in {group.path for group in groups}}
        self._parts = []
        keys = [np.zeros(0, np.int64)]
        for group in groups:
            rows, own_keys = window.rows_and_keys(files[group.path], group.number)
            self._parts.append((files[group.path], group.number, _selection(rows)))
            keys.append(own_keys)
        self.keys = np.concatenate(keys)
        self.texts = self._parts[0][0].texts() if groups else set()

    def read(self, names: Sequence[str], rows: Numbers | slice) -> list[pa.ChunkedArray]:
        """A column that a file lacks is null there."""
        parts = [_pick(file.read(group, names), own) for file, group, own in self._parts]
        table = _pick(pa.concat_tables(parts, promote_options="permissive"), rows)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        absent = pa.chunked_array([pa.nulls(len(table))])
        return [columns.get(name, absent) for name in names]


def compare_window(comparison: Comparison) -> Tally:
    window = comparison.window
    a, b = (_Rows(window, side, key) for side, key in enumerate(comparison.keys))
    tally = Tally(Counter(rows_a=len(a.keys), rows_b=len(b.keys)), Counter())
    in_a, in_b = _pair(a.keys, b.keys, tally.rows)
    if len(in_a):
        ours, theirs = _selection(in_a), _selection(in_b)
        with reading(f"{comparison.entity}, in or after {window.groups[0][0].path},"):
            rows = max(len(a.keys), len(b.keys))
            for names in _lots(comparison.columns, a.texts | b.texts, rows):
                counts = map(_count_differing, a.read(names, ours), b.read(names, theirs))
                tally.differing.update(dict(zip(names, counts, strict=True)))
    return tally


def _pair(a: Numbers, b: Numbers, counts: Counter[str]) -> tuple[Numbers, Numbers]:
    """The rows to compare. Each row meets the other side's first row of the same key."""
    if np.array_equal(a, b) and np.diff(np.sort(a)).all():
        return np.arange(len(a)), np.arange(len(b))
    in_b, in_a = _first_rows(a, b), _first_rows(b, a)
    repeats_a, repeats_b = (_first_rows(keys, keys) != np.arange(len(keys)) for keys in (a, b))
    for side, partners, repeats in (("a", in_b, repeats_a), ("b", in_a, repeats_b)):
        counts[f"only_in_{side}"] = int((partners < 0).sum())
        counts[f"repeated_keys_{side}"] = int(repeats.sum())
    ours, theirs = np.flatnonzero(in_b >= 0), np.flatnonzero(repeats_b & (in_a >= 0))
    return np.append(ours, in_a[theirs]), np.append(in_b[ours], theirs)


def _first_rows(keys: Numbers, among: Numbers) -> Numbers:
    """The first row of `among` that has each key, or -1."""
    order = np.append(np.argsort(among, kind="stable"), -1)
    rows = order[np.searchsorted(among[order[:-1]], keys)]
    return np.where(np.append(among, -1)[rows] == keys, rows, -1)


def _selection(rows: Numbers) -> Numbers | slice:
    """Rows that follow one another are cut out without copying."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows


def _pick(table: pa.Table, rows: Numbers | slice) -> pa.Table:
    if isinstance(rows, slice):
        return table if rows == slice(0, len(table)) else table[rows]
    return table.take(arrays.from_numbers(rows))


def _lots(columns: Sequence[str], texts: set[str], rows: int) -> Iterator[list[str]]:
    """As many columns at a time as fit in memory."""
    names: list[str] = []
    values = 0
    for name in columns:
        names.append(name)
        values += rows * (_TEXT_VALUES if name in texts else 1)
        if values >= _HELD_VALUES:
            yield names
            names, values = [], 0
    if names:
        yield names


def _count_differing(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> int:
    """A null equals a null, and a NaN a NaN. Text equals a number when it spells it."""
    if not ours.null_count and ours.equals(theirs):
        return 0
    ours, theirs = _plain(ours), _plain(theirs)
    if ours.type == theirs.type:
        equal = pc.equal(ours, theirs)
        both_null = ours.null_count + theirs.null_count - equal.null_count
    else:
        both_null = _count_true(pc.and_(ours.is_null(), theirs.is_null()))
        ours, theirs = _as_real(ours), _as_real(theirs)
        equal = pc.equal(ours, theirs)
    if pa.types.is_floating(ours.type):
        equal = pc.or_(equal, pc.and_(ours.is_nan(), theirs.is_nan()))
    return int(len(ours) - both_null - _count_true(equal))


def _count_true(flags: pa.ChunkedArray) -> int:
    return sum(chunk.true_count for chunk in flags.chunks)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as they are, and all else as text."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if pa.types.is_boolean(column.type) or pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    texts = column.cast(pa.large_string())
    texts.validate(full=True)
    return texts


def _as_real(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that spells no number is null."""
    if pa.types.is_large_string(column.type):
        column = pc.utf8_trim_whitespace(column)
        spelt = pc.match_substring_regex(column, _NUMBER, ignore_case=True)
        column = pc.if_else(spelt, column, pa.nulls(len(column), column.type))
    return column.cast(pa.float64(), safe=False)
