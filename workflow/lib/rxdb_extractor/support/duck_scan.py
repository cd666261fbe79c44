"""Rows that DuckDB scans like a table: as often as it needs, and only the columns that it needs.

This is the one file that relies on DuckDB's internals. Its public way, a pyarrow Dataset, imports
pandas and hides the number of rows, without which DuckDB hashes the larger side of a join.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence

import duckdb
import pyarrow as pa
from duckdb._sources import ArrowScanSource
from duckdb._sources.nodes import Binary, Col, In, Lit, Node

# A column's name, and the texts of which it must hold one.
Choice = tuple[str, list[str]]


class Scannable(ArrowScanSource, ABC):
    schema_is_stable = True

    def __init__(self, schema: pa.Schema, choosable: Sequence[str] = ()) -> None:
        """`read` is left to apply the conditions that list texts of a `choosable` column."""
        super().__init__(None)
        self.schema = schema
        self._choosable = choosable
        self._scans: list[Generator[pa.RecordBatch]] = []
        # DuckDB passes on only the text of what a scan raises.
        self.failure: Exception | None = None

    @abstractmethod
    def read(self, schema: pa.Schema, choices: Sequence[Choice]) -> Iterator[pa.RecordBatch]:
        """`schema` is a part of its own."""

    def register(self, connection: duckdb.DuckDBPyConnection, name: str) -> None:
        connection._register_arrow_source(name, self)

    def close(self) -> None:
        """Ends the scans that were left unfinished, as by a LIMIT."""
        while self._scans:
            self._scans.pop().close()

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def accepts(self, predicate: Node) -> bool:
        choice = _as_choice(predicate)
        return choice is not None and choice[0] in self._choosable

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Node]) -> tuple[object, bool]:
        schema = self.schema if columns is None else pa.schema(map(self.schema.field, columns))
        scan = self._scan(schema, [choice for choice in map(_as_choice, filters) if choice])
        self._scans.append(scan)
        return pa.RecordBatchReader.from_batches(schema, scan).__arrow_c_stream__(), True

    def _scan(self, schema: pa.Schema, choices: list[Choice]) -> Generator[pa.RecordBatch]:
        try:
            yield from self.read(schema, choices)
        except Exception as error:
            self.failure = error
            raise


def _as_choice(predicate: Node) -> Choice | None:
    match predicate:
        case Binary(op="=", left=Col(parts=(name,)), right=Lit(value=str(text))):
            return name, [text]
        case In(operand=Col(parts=(name,)), values=values):
            texts = [v.value for v in values if isinstance(v, Lit) and isinstance(v.value, str)]
            return (name, texts) if len(texts) == len(values) else None
        case Binary(op="OR", left=left, right=right):
            one, other = _as_choice(left), _as_choice(right)
            return (one[0], one[1] + other[1]) if one and other and one[0] == other[0] else None
    return None
