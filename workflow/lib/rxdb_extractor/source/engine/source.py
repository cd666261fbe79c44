"""The RedEngine source."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rxdb_extractor.model.dictionary import Dictionary, ValueLabels, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.engine import catalog, requirements
from rxdb_extractor.source.engine.bridge import Bridge
from rxdb_extractor.source.engine.labels import with_labels
from rxdb_extractor.source.engine.library import Library
from rxdb_extractor.source.engine.protocol import Connection, RawTable
from rxdb_extractor.source.engine.spc import Program
from rxdb_extractor.source.interface import CMPCODE, FALLBACK, Area, Block, ColumnType
from rxdb_extractor.source.native.source import NativeSource
from rxdb_extractor.source.native.text import canonical_encoding
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

# Modules that load Arrow are imported late, so that describing a database does not.
if TYPE_CHECKING:
    import pyarrow as pa

    from rxdb_extractor.source.engine.freq_table import FreqTable
    from rxdb_extractor.source.engine.national import NationalQueries
    from rxdb_extractor.source.engine.overview import Overview

# The engine gives no ranges, so every integer gets the widest type.
_ARROW_TYPES = {"integer": "int64", "real": "double", "string": "string"}

_TO_CONFIRM = (
    "CONFIRM parent_map before you extract: the engine gives no parents, so they are guessed "
    "from the order of its entities. Then delete this line."
)


class EngineSource:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._path = Path(settings.database)
        if not self._path.is_file():
            raise RxdbError(f"{self._path}: no such file. Check the path.")
        self._encoding = canonical_encoding(settings.encoding) if settings.encoding else ""
        is_classic = self._path.suffix.lower() != ".rxdb"
        self._classic = NativeSource(self._path, settings.encoding) if is_classic else None
        self._contract: Contract | None = None
        self._national: NationalQueries | None = None
        self._answers: Document = {}
        with ExitStack() as stack, _naming(str(self._path)):
            self._engine = self._connect(stack)
            self.transport = self._engine.transport
            self._capabilities = requirements.read_capabilities(self._engine.capabilities())
            self._description = self._engine.inspect()
            self._entities = catalog.read_entities(self._description)
            self._known_parents = self._parents_in_source()
            self._root = catalog.find_root(self._entities, self._known_parents)
            self._build(self._known_parents or catalog.guessed_parents(self._entities))
            self._cleanup = stack.pop_all()
        self._has_cmpcode: bool = self._capabilities["cmpcode"]
        self.geography_key_mode = CMPCODE if self._has_cmpcode else FALLBACK

    def _connect(self, stack: ExitStack) -> Connection:
        # The engine writes logs into its working directory. Except on Windows, it also looks there
        # for a classic database's files, by lower-case name.
        folder = Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix="rxdb-engine-", ignore_cleanup_errors=True)
            )
        )
        needs_links = self._classic and os.name == "posix"
        linked = {path.name.lower(): path for path in self.files()} if needs_links else {}
        for name, path in linked.items():
            (folder / name).symlink_to(path.absolute())
        if self._settings.bridge:
            return stack.enter_context(closing(Bridge(self._settings, folder if linked else None)))
        return stack.enter_context(closing(Library(self._settings, folder, self._encoding)))

    def _parents_in_source(self) -> catalog.Parents:
        listed = {entity.name.upper() for entity in self._entities}
        parents = catalog.parents_of(
            self._classic.dictionary.entities if self._classic else self._entities
        )
        # An engine that does not list the root leaves the top level with no parent.
        return {name: parent if parent in listed else None for name, parent in parents.items()}

    def _build(self, parents: catalog.Parents) -> None:
        tree = catalog.as_tree(self._entities, self._root, parents)
        self.dictionary = Dictionary(self._path.name, tree, self._root.label, self._encoding)

    def arrange(self, profile: Document) -> None:
        if self._root not in self._entities:
            self._root = catalog.declared_root(profile, self._entities) or self._root
        self._build(
            self._known_parents
            or catalog.declared_parents(profile, self._entities, self._root.name)
        )

    def draft(self, profile: Document) -> Document:
        entities = [
            spec | {"blocked_variables": requirements.unreachable(self.dictionary, spec["entity"])}
            for spec in profile["entities"]
        ]
        note = {} if self._known_parents else {"description": _TO_CONFIRM}
        areas = [
            {"entity": level, "blocked_variables": blocked}
            for level in self.dictionary.lineage(profile["identity_scope"])
            if (blocked := requirements.unreachable(self.dictionary, level))
        ]
        return profile | note | {"entities": entities} | ({"areas": areas} if areas else {})

    def capabilities(self) -> Document:
        return {"source": self._engine.kind, **self._capabilities}

    def metadata(self) -> Document:
        given = self._description.get("metadata")
        facts = given.items() if isinstance(given, dict) else ()
        confirmed = "profile" if self._settings.profile else "guessed from the entities' order"
        return {key: fact for key, fact in facts if not re.search(r"/|\\\\", json.dumps(fact))} | {
            "name": self._path.name,
            "format": self._path.suffix.lower()[1:],
            "parents": "source" if self._known_parents else confirmed,
        }

    def files(self) -> list[Path]:
        if self._classic:
            return self._classic.files()
        data_file = re.compile(rf"{re.escape(self._path.stem)}-\d+\.rbfx", re.IGNORECASE)
        beside = sorted(self._path.parent.iterdir())
        return [self._path, *(path for path in beside if data_file.fullmatch(path.name))]

    def absent_files(self) -> list[str]:
        if self._classic:
            return self._classic.absent_files()
        return [] if self.files()[1:] else [f"{self._path.stem}-NNN.rbfx"]

    def row_count(self, entity: str) -> int | None:
        if entity == self._root.name:
            return 1
        counts = self._national_for(self._root.name).counts_by_scope(entity)
        return None if counts is None else counts.total()

    def column_type(self, variable: Variable, states: States) -> ColumnType:
        return ColumnType(_ARROW_TYPES[variable.kind], nullable=True, has_states=True)

    def check(self, contract: Contract) -> None:
        if not (self._known_parents or self._settings.profile):
            raise RxdbError(
                f"{self._path}: the engine does not say which entity lies under which, so this "
                "database needs a profile. Draft one with `rxdb inspect --emit-profile`, confirm "
                "its `parent_map`, and set `profile`."
            )
        with _naming(self._settings.profile or str(self._path)):
            if contract.identity_scope == self._root.name and self._root not in self._entities:
                raise RxdbError("identity_scope: choose an entity that the engine lists.")
            requirements.check_contract(contract, self._capabilities)
        self._contract = contract

    def overview(self, contract: Contract, answers: Document | None = None) -> Overview:
        from rxdb_extractor.source.engine.overview import Overview

        self._contract, self._answers = contract, answers or {}
        self._national = self._national_queries(contract.identity_scope, contract.area_tables)
        return Overview(self._national, contract, self._answers)

    def failed_queries(self) -> list[str]:
        return self._national.failures if self._national else []

    def add_labels(self, labels: ValueLabels) -> None:
        """They enter the dictionary when a contract is next compiled."""
        self._entities = [with_labels(e, labels.get(e.name, {})) for e in self._entities]
        self._root = next((e for e in self._entities if e.name == self._root.name), self._root)

    def area_codes(self, entity: str) -> list[str] | None:
        """In the order of the codes, as a table does not tell the source's."""
        return self._national_for(entity).area_codes(entity)

    def area_counts(self, entity: str, counted: str) -> list[int] | None:
        return self._national_for(entity).area_counts(entity, counted)

    def area_records(self, table: Table) -> Iterator[pa.RecordBatch] | None:
        counted = self._contract.tables if self._contract else ()
        records = self._national_for(table.entity).area_table(table, counted)
        return None if records is None else iter([records])

    def blocks(self, contract: Contract, areas: Sequence[Area]) -> Iterator[Block]:
        from rxdb_extractor.source.engine.block import AreaBlock

        return (AreaBlock(self._run, contract, area, self._has_cmpcode) for area in areas)

    def _national_for(self, entity: str) -> NationalQueries:
        """The contract's, unless the entity is not among its levels."""
        if not (self._national and entity in self.dictionary.lineage(self._national.scope)):
            scope = self._contract.identity_scope if self._contract else entity
            is_covered = entity in self.dictionary.lineage(scope)
            self._national = self._national_queries(scope if is_covered else entity)
        return self._national

    def _national_queries(self, scope: str, tables: Sequence[Table] = ()) -> NationalQueries:
        from rxdb_extractor.source.engine.national import NationalQueries

        run = partial(self._run, fetch=self._fetch_once)
        return NationalQueries(run, self.dictionary, scope, self._has_cmpcode, tables)

    def _run(
        self, program: Program, fetch: Callable[[Program], RawTable] | None = None
    ) -> FreqTable:
        from rxdb_extractor.source.engine.freq_table import FreqTable

        with _naming(str(self._path)):
            with _naming(program.place):
                raw = (fetch or self._engine.freq)(program)
            return FreqTable(program, raw)

    def _fetch_once(self, program: Program) -> RawTable:
        """A failure is remembered too, so that no job waits for it a second time."""
        if program.spc not in self._answers:
            try:
                self._answers[program.spc] = self._engine.freq(program)
            except RxdbError as error:
                self._answers[program.spc] = str(error)
        answer = self._answers[program.spc]
        if isinstance(answer, str):
            raise RxdbError(answer)
        return RawTable(*answer)

    def close(self) -> None:
        self._cleanup.close()


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except RxdbError as error:
        raise RxdbError(f"{place}: {error}") from None
