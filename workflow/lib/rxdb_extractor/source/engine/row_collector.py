"""Copy a FREQ table out of the library, which calls back once for each row."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_int64, c_void_p, sizeof
from functools import cache, lru_cache
from typing import Any

from rxdb_extractor.model.states import MARGIN
from rxdb_extractor.source.engine.labels import distinct_labels
from rxdb_extractor.support.errors import RxdbError

_NUMBER_TYPES: dict[int, Any] = {1: POINTER(c_int64), 2: POINTER(c_double)}
_TEXT_TYPE = 3

# ctypes is quickest at following a pointer as text. This is an integer MARGIN, read in that way.
_MARGIN_BYTES = bytes([MARGIN])


class RowCollector:
    """A row has a value, a label and a mask for each dimension, and then its count.

    The callback is most of our time, so it creates no ctypes object and skips margins first.
    """

    def __init__(self, dimensions: int, labelled: Sequence[int]) -> None:
        self.width = 3 * dimensions + 1
        self._places = [i for i in range(self.width) if i % 3 != 1 or i // 3 in labelled]
        self._cells: list[Any] = []
        self._addresses = ctypes.create_string_buffer(self.width * sizeof(c_void_p))
        self._unknown_types: set[int] = set()
        self._margins = 0

    def collect(self, iterate: Callable[[Callable[[int, int, int, int, int], None]], None]) -> None:
        """`iterate` calls back with each row's length, and where its types and its cells are."""
        width, append, addresses = self.width, self._cells.append, self._addresses
        # The first dimension is the record's number, which is seldom the one that is summed.
        masks = tuple(range(width - 2, 0, -3))
        texts_at: Any = (c_char_p * width).from_address
        addresses_at = _views(type(addresses))
        types_at = _views(c_char * (width * sizeof(c_int)))
        pointers_for = cache(self._pointers)
        margins, last_cells, texts = 0, 0, texts_at(0)

        def on_row(_row: int, length: int, types: int, cells: int, _user: int) -> None:
            nonlocal margins, last_cells, texts
            if length != width:
                return
            if cells != last_cells:
                last_cells, texts = cells, texts_at(cells)
            for place in masks:
                if texts[place] == _MARGIN_BYTES:
                    margins += 1
                    return
            addresses.raw = addresses_at(cells).raw
            for pointer in pointers_for(types_at(types).raw):
                append(pointer[0] if pointer else None)

        iterate(on_row)
        self._margins = margins

    def _pointers(self, types: bytes) -> list[Any]:
        """A pointer to each wanted cell of the row whose addresses were last copied."""
        pointers: list[Any] = []
        kinds = memoryview(types).cast("i")
        for place in self._places:
            kind, offset = kinds[place], place * sizeof(c_void_p)
            if kind == _TEXT_TYPE:
                pointers.append(ctypes.pointer(c_char_p.from_buffer(self._addresses, offset)))
            elif kind in _NUMBER_TYPES:
                pointers.append(_NUMBER_TYPES[kind].from_buffer(self._addresses, offset))
            else:
                # ctypes would print an exception raised here, and go on.
                self._unknown_types.add(kind)
                pointers.append(None)
        return pointers

    def table(self, rows: int, encoding: str) -> dict[str, Any]:
        """The fields of a RawTable, once the announced number of rows has come."""
        for kind in self._unknown_types:
            raise RxdbError(f"garbled output: a cell is of the unknown type {kind}.")
        step = len(self._places)
        if (delivered := self._margins + len(self._cells) // step) != rows:
            raise RxdbError(f"garbled output: {delivered:,} whole rows of the {rows:,} announced.")
        columns: list[list[Any]] = [[] for _ in range(self.width)]
        try:
            for start, place in enumerate(self._places):
                columns[place] = _decoded(self._cells[start::step], encoding)
        except UnicodeDecodeError:
            raise RxdbError(
                f"its text is not {encoding}. Set `encoding`, such as to cp1252."
            ) from None
        values, labels, masks = columns[0:-1:3], columns[1::3], columns[2::3]
        return {
            "values": values,
            "masks": masks,
            "labels": list(map(distinct_labels, values, labels, masks)),
            "counts": columns[-1],
        }


def _views(array_type: Any) -> Callable[[int], Any]:
    """Arrays by their address. Each is a view, so it serves every row that comes there."""
    return lru_cache(maxsize=8)(array_type.from_address)


def _decoded(column: list[Any], encoding: str) -> list[Any]:
    if bytes not in set(map(type, column)):
        return column
    texts = {cell: cell.decode(encoding) for cell in set(column) if isinstance(cell, bytes)}
    return list(map(texts.get, column, column))
