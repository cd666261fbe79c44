"""The one way in which the bytes of a .dic are read."""

from rxdb_extractor.support.errors import RxdbError

_LONG_TEXT = 0xFFFF


class Cursor:
    def __init__(self, data: bytes, origin: str) -> None:
        self._data = data
        self._origin = origin
        self._position = 0

    def error(self, problem: str) -> RxdbError:
        return RxdbError(
            f"{self._origin}, byte {self._position}: {problem}. "
            "The dictionary is damaged; get a fresh copy."
        )

    def take(self, size: int, what: str) -> bytes:
        end = self._position + size
        if end > len(self._data):
            raise self.error(f"the file ends inside {what}")
        taken, self._position = self._data[self._position : end], end
        return taken

    def number(self, what: str, size: int = 2) -> int:
        return int.from_bytes(self.take(size, what), "little")

    def text(self, what: str) -> bytes:
        size = self.number(what)
        return self.take(self.number(what, 4) if size == _LONG_TEXT else size, what)
