"""Go through a query's rows twice, and read them only once if they are few."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from rxdb_extractor.query.scan import Query, rows_in
from rxdb_extractor.query.values import Batch
from rxdb_extractor.support.threads import ordered_map

Result = TypeVar("Result")


class Rereader:
    """Keeps the batches of its first pass, unless they grow past `max_bytes`."""

    def __init__(self, query: Query, max_bytes: int) -> None:
        self.query = query
        self._room = max_bytes
        self._kept: list[Batch] = []

    def first(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        for batch, result in self.query.map(lambda batch: (batch, function(batch))):
            self._room -= sum(
                array.nbytes + (0 if positions is None else positions.nbytes)
                for array, positions in batch.values.values()
            )
            self._kept = [*self._kept, batch] if self._room >= 0 else []
            yield result

    def again(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        if self._room < 0:
            return self.query.map(function)
        if self.query.on_read:
            self.query.on_read(rows_in(self.query.spans))
        return ordered_map(function, self._kept, self.query.cores)
