"""What the rest of the core needs from a source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from rxdb_extractor.model.dictionary import Dictionary, ValueLabels, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

if TYPE_CHECKING:
    import pyarrow as pa

    from rxdb_extractor.source.engine.overview import Overview

# A table with fewer rows than this in an area is small: it may share a block with its neighbours.
SMALL_ROWS = 1 << 14

# Where an area's code comes from: the records themselves, or the code that selected them.
CMPCODE = "cmpcode"
FALLBACK = "selection-code-fallback"


class Area(NamedTuple):
    """An area of the selection entity. `row` is its place in the source, where that is known."""

    code: str
    row: int | None = None


class ColumnType(NamedTuple):
    """`has_states` says that a value can be not applicable or missing."""

    type: str
    nullable: bool
    has_states: bool


class Unreadable(NamedTuple):
    """A variable's file, or with no variable an entity's pointers, that cannot be read.

    `problem` follows the file's name, as "is absent" does.
    A run cannot do without one that is `essential`.
    """

    entity: str
    variable: str | None
    file: str
    problem: str
    essential: bool

    @property
    def name(self) -> str:
        return f"{self.entity}.{self.variable}" if self.variable else f"{self.entity}'s pointers"


class Block(Protocol):
    """Areas that are read together: one of any size, or neighbours that fit one batch."""

    @property
    def areas(self) -> Sequence[Area]: ...

    def counts(self, table: Table) -> list[int]:
        """The source's own count of records in each area."""

    def batches(self, table: Table) -> Iterator[pa.RecordBatch]:
        """Every column but the keys, `table.batch_rows` at a time and in source order.

        Geography is dictionary-encoded.
        """

    def query_hashes(self, table: Table) -> list[str]: ...

    def value_labels(self) -> ValueLabels:
        """Those that came with the records read so far, where the dictionary has none."""

    def split(self) -> list[Block]:
        """A block for each area."""


class Source(Protocol):
    @property
    def dictionary(self) -> Dictionary: ...

    @property
    def transport(self) -> str: ...

    @property
    def geography_key_mode(self) -> str: ...

    def capabilities(self) -> Document: ...

    def metadata(self) -> Document:
        """Facts about the database, with no path among them."""

    def files(self) -> list[Path]:
        """The dictionary and those of its data files that are present."""

    def absent_files(self) -> list[str]: ...

    def row_count(self, entity: str) -> int | None:
        """The entity's records in the whole database, if the source can count them."""

    def column_type(self, variable: Variable, states: States) -> ColumnType: ...

    def check(self, contract: Contract) -> None:
        """Refuse a database from which the contract cannot be extracted."""

    def area_codes(self, entity: str) -> list[str] | None:
        """The full code of each area in source order, or None if they cannot be listed."""

    def area_counts(self, entity: str, counted: str) -> list[int] | None:
        """The records of `counted` in each area, in the order of `area_codes`."""

    def area_records(self, table: Table) -> Iterator[pa.RecordBatch] | None:
        """The rows of one of the contract's area tables, if the source can give them."""

    def blocks(self, contract: Contract, areas: Sequence[Area]) -> Iterator[Block]: ...

    def close(self) -> None: ...


@runtime_checkable
class QueriedSource(Protocol):
    """A source behind an engine. It may not know its hierarchy, and each count is a query."""

    def arrange(self, profile: Document) -> None:
        """Take the parents that the source does not know from the profile."""

    def draft(self, profile: Document) -> Document:
        """A derived profile, with what is guessed marked and what is out of reach blocked."""

    def overview(self, contract: Contract, answers: Document | None = None) -> Overview:
        """Fit the queries over the whole database to a run, reusing another process's `answers`."""

    def failed_queries(self) -> list[str]:
        """Why a count, a list of areas or an area table could not be had."""

    def add_labels(self, labels: ValueLabels) -> None: ...


def failed_queries(source: Source) -> list[str]:
    return source.failed_queries() if isinstance(source, QueriedSource) else []


@runtime_checkable
class FileSource(Protocol):
    """A source whose files we read ourselves, so that it can tell what is wrong with them."""

    def unreadable(self) -> list[Unreadable]: ...

    def shared_files(self) -> dict[str, list[str]]:
        """The variables that name one file, by that file."""

    def repeated_codes(self) -> dict[str, int]:
        """How many areas have the code of an earlier one, by entity."""


def unreadable_files(source: Source) -> list[Unreadable]:
    return source.unreadable() if isinstance(source, FileSource) else []


def quick_row_count(source: Source, entity: str) -> int | None:
    """The entity's records, if counting them takes no query and its pointers are sound."""
    try:
        return None if isinstance(source, QueriedSource) else source.row_count(entity)
    except RxdbError:
        return None
