"""The .ptr files, which say which rows belong to which parent."""

from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.ranges import read_items
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_ENTITY_ROWS

Rows = NDArray[np.int64]

_WINDOW = 1 << 18


class Owners(NamedTuple):
    """The rows of an ancestor that own a stretch of records, and where each one's begin."""

    rows: Rows
    starts: Rows


class PointerFile:
    """Parent row i owns child rows from entry i up to entry i + 1."""

    def __init__(self, path: Path, parent: str, parent_rows: int) -> None:
        self.path = path
        self._entries = parent_rows + 1
        size = path.stat().st_size
        if size != 4 * self._entries:
            raise self._damage(
                f"it has {size:,} bytes, and the {parent_rows:,} rows of its parent {parent} "
                f"need {4 * self._entries:,}"
            )
        if self._entry(0) != 0:
            raise self._damage("its first pointer is not 0")
        self.child_rows = self._entry(parent_rows)
        if self.child_rows > MAX_ENTITY_ROWS:
            raise self._damage(f"it counts more than the limit of {MAX_ENTITY_ROWS:,} rows")

    def _damage(self, problem: str) -> RxdbError:
        return RxdbError(f"{self.path}: {problem}. The file is damaged; get a fresh copy.")

    def _entry(self, index: int) -> int:
        return int(read_items(self.path, "<u4", index, index + 1)[0])

    def check_order(self) -> None:
        for start in range(0, self._entries, _WINDOW):
            window = read_items(self.path, "<u4", start, min(start + _WINDOW + 1, self._entries))
            backwards = window[1:] < window[:-1]
            if backwards.any():
                entry = start + int(backwards.argmax()) + 1
                raise self._damage(f"its pointers go backwards at entry {entry:,}")

    def first_children(self, parents: Rows) -> Rows:
        """The entries at ascending parent rows, read a window at a time."""
        children = np.empty_like(parents)
        done = 0
        while done < len(parents):
            first = int(parents[done])
            end = int(np.searchsorted(parents, first + _WINDOW))
            window = read_items(self.path, "<u4", first, int(parents[end - 1]) + 1)
            children[done:end] = window[parents[done:end] - first]
            done = end
        return children

    def span(self, start: int, stop: int) -> tuple[int, Rows]:
        """The parent of child `start`, and the edges between its children and the next parents'.

        The edges count from `start`, so they run from 0 to `stop - start`.
        """
        with open(self.path, "rb", buffering=0) as file:

            def entry(index: int) -> int:
                file.seek(4 * index)
                return int.from_bytes(file.read(4), "little")

            entries = range(self._entries)
            first = bisect_right(entries, start, key=entry) - 1
            end = bisect_left(entries, stop, lo=first + 1, key=entry)
        edges = read_items(self.path, "<u4", first, end + 1).astype(np.int64)
        edges[0], edges[-1] = start, stop
        return first, edges - start


class Hierarchy:
    """Moves between the rows of an entity, its ancestors and its descendants."""

    def __init__(self, dictionary: Dictionary, files: DataFiles) -> None:
        self._dictionary = dictionary
        self._files = files
        self._pointers: dict[str, PointerFile] = {}

    def pointers(self, name: str) -> PointerFile:
        if name not in self._pointers:
            entity = self._dictionary.entity(name)
            path = self._files.require(entity.pointer_path, f"{name}'s pointers")
            parent = self._dictionary.lineage(name)[-2]
            self._pointers[name] = PointerFile(path, parent, self.row_count(parent))
        return self._pointers[name]

    def row_count(self, name: str) -> int:
        # The root has one row, and its pointer file may be empty or absent.
        return 1 if name == self._dictionary.root.name else self.pointers(name).child_rows

    def first_rows(self, ancestor: str, rows: Rows, entity: str) -> Rows:
        """Where the entity's records begin, for each of an ancestor's ascending rows."""
        lineage = self._dictionary.lineage(entity)
        for name in lineage[lineage.index(ancestor) + 1 :]:
            rows = self.pointers(name).first_children(rows)
        return rows

    def owners(self, entity: str, start: int, stop: int, top: str = "") -> dict[str, Owners]:
        """Who owns the entity's rows from start to stop, at each level up to `top` or the root."""
        lineage = self._dictionary.lineage(entity)
        lineage = lineage[lineage.index(top) if top else 0 :]
        edges = np.arange(stop - start + 1)
        found = {entity: Owners(edges[:-1] + start, edges[:-1])}
        for child, parent in zip(lineage[:0:-1], lineage[-2::-1], strict=True):
            start, between = self.pointers(child).span(start, stop)
            stop = start + len(between) - 1
            edges = between if child == entity else edges[between]
            with_records = np.flatnonzero(edges[1:] > edges[:-1])
            found[parent] = Owners(with_records + start, edges[with_records])
        return found
