"""The native source. It needs nothing from the vendor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rxdb_extractor.model.dictionary import Dictionary, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.interface import Area, Block, ColumnType
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.dic import parse_dic
from rxdb_extractor.source.native.dicx import parse_dicx
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.pointers import Hierarchy
from rxdb_extractor.source.native.ranges import too_short
from rxdb_extractor.source.native.text import canonical_encoding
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
        parse = parse_dic if path.suffix.lower() == ".dic" else parse_dicx
        data = read_limited(path, MAX_DICTIONARY_BYTES)
        self.dictionary: Dictionary = parse(data, path, encoding and canonical_encoding(encoding))
        self._path = path
        self._files = DataFiles(path)
        self._hierarchy = Hierarchy(self.dictionary, self._files)
        self._area_codes: dict[str, list[str]] = {}

    @cached_property
    def _reader(self) -> RecordReader:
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

    def _declared_files(self) -> list[str]:
        entities = self.dictionary.entities
        return [entity.pointer_path for entity in entities] + [
            layout.storage_of(variable).path for entity in entities for variable in entity.variables
        ]

    def files(self) -> list[Path]:
        found = map(self._files.find, self._declared_files())
        return [self._path, *dict.fromkeys(filter(None, found))]

    def absent_files(self) -> list[str]:
        all_but_root_pointers = self._declared_files()[1:]
        return [name for name in all_but_root_pointers if self._files.find(name) is None]

    def row_count(self, entity: str) -> int | None:
        below_root = map(self.dictionary.entity, self.dictionary.lineage(entity)[1:])
        if all(self._files.find(level.pointer_path) for level in below_root):
            return self._hierarchy.row_count(entity)
        return None

    def column_type(self, variable: Variable, states: States) -> ColumnType:
        has_states = bool(states.codes_by_mask)
        may_be_blank = variable.kind != "string" and layout.storage_of(variable).format == "CHR"
        return ColumnType(layout.value_type(variable), has_states or may_be_blank, has_states)

    def check(self, contract: Contract) -> None:
        tables = contract.area_tables + contract.tables
        levels = dict.fromkeys(n for t in tables for n in self.dictionary.lineage(t.entity)[1:])
        for entity in levels:
            self._hierarchy.pointers(entity).check_order()
        for table in tables:
            rows = self._hierarchy.row_count(table.entity)
            for column in table.stored:
                storage = layout.storage_of(column.variable)
                path = self._files.require(storage.path, f"{table.entity}.{column.variable.name}")
                if path.stat().st_size < layout.bytes_needed(storage, rows):
                    raise too_short(path, layout.bytes_needed(storage, rows))
        for entity in dict.fromkeys(name for table in tables for name in table.geography.values()):
            self.area_codes(entity)

    def area_codes(self, entity: str) -> list[str]:
        if entity not in self._area_codes:
            codes = self._reader.codes.of_entity(entity).to_pylist()
            if len(set(codes)) < len(codes):
                raise self._repeated_code(entity, codes)
            self._area_codes[entity] = codes
        return self._area_codes[entity]

    def _repeated_code(self, name: str, codes: list[str]) -> RxdbError:
        code, times = Counter(codes).most_common(1)[0]
        entity = self.dictionary.entity(name)
        path = self._files.find(layout.storage_of(entity.variable(entity.code_variable)).path)
        return RxdbError(
            f"{path}: {times} areas of {name} have the code {code!r}. Get a fresh copy, or use "
            f"a profile with {name} below its identity scope and not in `geography_entities`."
        )

    def area_counts(self, entity: str, counted: str) -> list[int]:
        edges = np.arange(self._hierarchy.row_count(entity) + 1)
        counts: list[int] = np.diff(self._hierarchy.first_rows(entity, edges, counted)).tolist()
        return counts

    def area_records(self, table: Table) -> Iterator[pa.RecordBatch]:
        return self._reader.batches(table, table.entity, 0, self._hierarchy.row_count(table.entity))

    def blocks(self, contract: Contract, areas: Sequence[Area]) -> Iterator[Block]:
        return self._reader.blocks(contract, areas)

    def close(self) -> None:
        """No file stays open between reads."""
