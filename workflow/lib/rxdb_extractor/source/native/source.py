"""The native source. It needs nothing from the vendor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rxdb_extractor.model.dictionary import Dictionary, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.interface import Area, Block, ColumnType, Unreadable
from rxdb_extractor.source.native import layout, soundness
from rxdb_extractor.source.native.dictionaries import declared_files, parse_dictionary
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.pointers import Hierarchy
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_DICTIONARY_BYTES, read_limited

if TYPE_CHECKING:
    import pyarrow as pa

    from rxdb_extractor.source.native.records import RecordReader


class NativeSource:
    transport = "native"
    geography_key_mode = "cmpcode"

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        data = read_limited(path, MAX_DICTIONARY_BYTES)
        self._path = path
        self._files = DataFiles(path)
        self.dictionary: Dictionary = parse_dictionary(data, path, encoding, self._files)
        self._hierarchy = Hierarchy(self.dictionary, self._files)
        self._area_codes: dict[str, list[str]] = {}

    @cached_property
    def reader(self) -> RecordReader:
        # Imported late, so that describing a database does not load Arrow.
        from rxdb_extractor.source.native.area_codes import AreaCodes
        from rxdb_extractor.source.native.records import RecordReader

        codes = AreaCodes(self.dictionary, self._files, self._hierarchy)
        return RecordReader(self.dictionary, self._files, self._hierarchy, codes)

    def capabilities(self) -> Document:
        return {
            "source": "native",
            "redengine_version": None,
            "redatamx_version": None,
            **dict.fromkeys(("selection", "number", "inherited_define", "cmpcode"), True),
            **dict.fromkeys(("freq", "table_view"), False),
        }

    def metadata(self) -> Document:
        return {
            "name": self.dictionary.file_name,
            "label": self.dictionary.label,
            "format": self._path.suffix.lower()[1:],
            "encoding": self.dictionary.encoding,
        }

    def files(self) -> list[Path]:
        found = map(self._files.find, declared_files(self.dictionary))
        return [self._path, *dict.fromkeys(filter(None, found))]

    def absent_files(self) -> list[str]:
        all_but_root_pointers = declared_files(self.dictionary)[1:]
        return [name for name in all_but_root_pointers if self._files.find(name) is None]

    def unreadable(self) -> list[Unreadable]:
        return list(soundness.find_unreadable(self.dictionary, self._files, self._hierarchy))

    def shared_files(self) -> dict[str, list[str]]:
        return soundness.find_shared_files(self.dictionary, self._files)

    def repeated_codes(self) -> dict[str, int]:
        repeats = {}
        for entity in self.dictionary.entities:
            # Codes that cannot be read are a finding of their own.
            with suppress(RxdbError):
                if entity.selectable and self.row_count(entity.name):
                    for level in self.dictionary.lineage(entity.name)[1:]:
                        self._hierarchy.pointers(level).check_order()
                    repeats[entity.name] = self.reader.codes.count_repeats(entity.name)
        return {entity: count for entity, count in repeats.items() if count}

    def row_count(self, entity: str) -> int | None:
        below_root = map(self.dictionary.entity, self.dictionary.lineage(entity)[1:])
        if all(self._files.find(level.pointer_path) for level in below_root):
            return self._hierarchy.row_count(entity)
        return None

    def column_type(self, variable: Variable, states: States) -> ColumnType:
        return layout.column_type(variable, states)

    def check(self, contract: Contract) -> None:
        tables = contract.area_tables + contract.tables
        levels = dict.fromkeys(n for t in tables for n in self.dictionary.lineage(t.entity)[1:])
        places = {contract.identity_scope, *(e for t in tables for e in t.geography.values())}
        above = [self.dictionary.entity(n) for e in places for n in self.dictionary.lineage(e)]
        needed = {
            *((entity, None) for entity in levels),
            *((table.entity, column.variable.name) for table in tables for column in table.stored),
            *((e.name, e.variable(e.code_variable).name) for e in above if e.selectable),
        }
        unreadable = list(
            soundness.find_unreadable(self.dictionary, self._files, self._hierarchy, needed)
        )
        if unreadable:
            raise soundness.refusal(self._path, unreadable)
        for entity in levels:
            self._hierarchy.pointers(entity).check_order()
        # Below the scope, a code is only a column: nothing is named or joined by it.
        for entity in self.dictionary.lineage(contract.identity_scope):
            if self.dictionary.entity(entity).selectable:
                self.area_codes(entity)

    def area_codes(self, entity: str) -> list[str]:
        if entity not in self._area_codes:
            self._area_codes[entity] = self.reader.codes.unique(entity)
        return self._area_codes[entity]

    def area_counts(self, entity: str, counted: str) -> list[int]:
        edges = np.arange(self._hierarchy.row_count(entity) + 1)
        counts: list[int] = np.diff(self._hierarchy.first_rows(entity, edges, counted)).tolist()
        return counts

    def area_records(self, table: Table) -> Iterator[pa.RecordBatch]:
        return self.reader.batches(table, table.entity, 0, self._hierarchy.row_count(table.entity))

    def blocks(self, contract: Contract, areas: Sequence[Area]) -> Iterator[Block]:
        return self.reader.blocks(contract, areas)

    def close(self) -> None:
        """No file stays open between reads."""
