"""Copy a FREQ table out of the library, which calls back once for each row."""

from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p
from functools import lru_cache
from typing import Any

from rxdb_extractor.model.states import MARGIN
from rxdb_extractor.support.errors import RxdbError

# By a cell's type: an integer, a real or text. Each gives an object whose `value` is the cell's.
_READERS: dict[int, Callable[[int], Any]] = {
    1: c_int64.from_address,
    2: c_double.from_address,
    3: c_char_p,
}

# ctypes is quickest at following a pointer as text. This is an integer MARGIN, read in that way.
_MARGIN_BYTES = bytes([MARGIN])


class RowCollector:
    """A row has a value, a label and a mask for each dimension, and then its count."""

    def __init__(self, dimensions: int, labelled: Sequence[int]) -> None:
        self.width = 3 * dimensions + 1
        unwanted = {3 * place + 1 for place in range(dimensions) if place not in labelled}
        self._columns: dict[int, list[Any]] = {
            place: [] for place in range(self.width) if place not in unwanted
        }
        self._unknown_type: int | None = None
        self._margins = 0

    def callback(self) -> Callable[[int, int, int, int, int], None]:
        """Nearly all rows are margins, so the time that it takes to skip one decides our speed."""
        width = self.width
        # The first dimension is the record's number, which is seldom the one that is summed.
        masks = tuple(range(width - 2, 0, -3))
        columns = [(place, column.append) for place, column in self._columns.items()]
        # These are views, not copies, so each serves every row that comes at its address.
        kinds: tuple[Any, ...] = (c_char_p, c_void_p, c_int)
        as_texts, as_addresses, as_integers = (
            lru_cache(maxsize=8)((kind * width).from_address) for kind in kinds
        )

        def on_row(_row: int, length: int, types: int, cells: int, _user: int) -> None:
            if length != width:
                return
            texts = as_texts(cells)
            for place in masks:
                if texts[place] == _MARGIN_BYTES:
                    self._margins += 1
                    return
            addresses, cell_types = as_addresses(cells)[:], as_integers(types)[:]
            try:
                for place, append in columns:
                    address = addresses[place]
                    append(address and _READERS[cell_types[place]](address).value)
            except KeyError as error:
                # ctypes would print the exception and go on.
                self._unknown_type = error.args[0]

        return on_row

    def table(self, rows: int, encoding: str) -> dict[str, Any]:
        """The fields of a RawTable, once the announced number of rows has come."""
        if self._unknown_type is not None:
            raise RxdbError(f"garbled output: a cell is of the unknown type {self._unknown_type}.")
        counts = self._columns[self.width - 1]
        if (delivered := self._margins + len(counts)) != rows:
            raise RxdbError(f"garbled output: {delivered:,} whole rows of the {rows:,} announced.")
        try:
            columns = [_decoded(self._columns.get(i, []), encoding) for i in range(self.width)]
        except UnicodeDecodeError:
            raise RxdbError(
                f"its text is not {encoding}. Set `encoding`, such as to cp1252."
            ) from None
        return {
            "values": columns[0:-1:3],
            "labels": columns[1::3],
            "masks": columns[2::3],
            "counts": columns[-1],
        }


def _decoded(column: list[Any], encoding: str) -> list[Any]:
    texts = {cell: cell.decode(encoding) for cell in set(column) if isinstance(cell, bytes)}
    return list(map(texts.get, column, column)) if texts else column
