"""The tables that a profile asks a source for."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from rxdb_extractor.model.dictionary import Dictionary, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.file_names import file_stem

_BATCH_BYTES = 64 << 20
_MAX_BATCH_ROWS = 1 << 17


class StoredColumn(NamedTuple):
    """A stored variable. `type` is an Arrow type's name; `mask` is its mask column, if any.

    The last two fields are inferred from the labels, unless a profile sets them. They guide what
    is computed, and never change what is stored.
    """

    variable: Variable
    type: str
    nullable: bool
    states: States
    mask: str | None
    categorical: bool = False
    no_answer_codes: tuple[Decimal, ...] = ()


class Key(NamedTuple):
    """A text column of `<scope code>:<sequence>`."""

    sequence_field: str
    output_field: str


class ForeignKey(NamedTuple):
    child_entity: str
    child_field: str
    parent_entity: str
    parent_field: str


class Field(NamedTuple):
    name: str
    type: str
    nullable: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """One entity's columns. `sequences` and `geography` map a column to the entity it is of."""

    entity: str
    sequences: dict[str, str]
    geography: dict[str, str]
    stored: tuple[StoredColumn, ...]
    keys: tuple[Key, ...] = ()
    primary_key: str | None = None
    blocked_variables: tuple[str, ...] = ()
    # Release 0.1.0 gave every file its entity's name, even one that Windows reserves.
    has_plain_file_name: bool = False

    @property
    def file_name(self) -> str:
        stem = self.entity.lower() if self.has_plain_file_name else file_stem(self.entity)
        return f"{stem}.parquet"

    @cached_property
    def fields(self) -> list[Field]:
        return [
            *(Field(name, "int32") for name in self.sequences),
            *(Field(name, "string") for name in self.geography),
            *(Field(column.variable.name, column.type, column.nullable) for column in self.stored),
            *(Field(column.mask, "int8") for column in self.stored if column.mask),
            *(Field(key.output_field, "string") for key in self.keys),
        ]

    @cached_property
    def row_bytes(self) -> int:
        """About how much memory a row takes."""
        storages = (column.variable.storage for column in self.stored)
        text = sum(storage.size for storage in storages if storage and storage.format == "CHR")
        return 4 * len(self.fields) + 16 * len(self.keys) + text + 1

    @property
    def batch_rows(self) -> int:
        """The rows in a batch and a row group: fewer for wide tables, so memory stays bounded."""
        return max(1, min(_MAX_BATCH_ROWS, _BATCH_BYTES // self.row_bytes))


@dataclass(frozen=True, eq=False)
class Contract:
    """A profile, checked against a dictionary and resolved to columns."""

    dictionary: Dictionary
    profile: Document
    selection_entity: str
    identity_scope: str
    scope_field: str
    batch_width: int
    tables: tuple[Table, ...]
    area_tables: tuple[Table, ...]
    foreign_keys: tuple[ForeignKey, ...]
    # Columns of the profile that the source cannot fill.
    geography_left_out: tuple[str, ...] = ()

    @property
    def columns(self) -> dict[str, tuple[StoredColumn, ...]]:
        """The stored variables by entity, those of areas first."""
        return {table.entity: table.stored for table in self.area_tables + self.tables}
