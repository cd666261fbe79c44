"""The RedEngine source."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rxdb_extractor.model.dictionary import ROOT_CODE, Dictionary, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.engine import catalog, requirements
from rxdb_extractor.source.engine.bridge import Bridge
from rxdb_extractor.source.engine.library import Library
from rxdb_extractor.source.engine.protocol import Engine
from rxdb_extractor.source.engine.spc import Query, obstacle
from rxdb_extractor.source.interface import CMPCODE, FALLBACK, Area, Block, ColumnType
from rxdb_extractor.source.native.source import NativeSource
from rxdb_extractor.source.native.text import canonical_encoding
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

# Modules that load Arrow are imported late, so that describing a database does not.
if TYPE_CHECKING:
    import pyarrow as pa

    from rxdb_extractor.source.engine.cells import Cells
    from rxdb_extractor.source.engine.records import RecordReader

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
        self._area_counts: dict[tuple[str, str], dict[str, int] | None] = {}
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

    def _connect(self, stack: ExitStack) -> Engine:
        # The engine writes logs into its working directory, and looks there for a classic
        # database's files, by lower-case name.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rxdb-engine-")))
        linked = {path.name.lower(): path for path in self.files()} if self._classic else {}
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
        return profile | note | {"entities": entities}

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

    def row_count(self, entity: str) -> int:
        return 1 if entity == self._root.name else self._reader(entity).count(entity, None)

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

    def area_codes(self, entity: str) -> list[str] | None:
        """In the order of the codes, as a table does not tell the source's."""
        counts = self._count_by_area(entity, entity)
        return None if counts is None else sorted(counts)

    def area_counts(self, entity: str, counted: str) -> list[int] | None:
        codes, counts = self.area_codes(entity), self._count_by_area(entity, counted)
        return None if codes is None or counts is None else [counts.get(c, 0) for c in codes]

    def _count_by_area(self, entity: str, counted: str) -> dict[str, int] | None:
        from rxdb_extractor.source.engine.areas import count_by_area

        if (entity, counted) not in self._area_counts:
            self._area_counts[entity, counted] = (
                {ROOT_CODE: self.row_count(counted)}
                if entity == self._root.name
                else count_by_area(self._ask, self.dictionary, entity, counted, self._has_cmpcode)
            )
        return self._area_counts[entity, counted]

    def area_records(self, table: Table) -> Iterator[pa.RecordBatch] | None:
        import pyarrow as pa

        if table.entity == self._root.name:
            codes = {name: pa.array([ROOT_CODE]).dictionary_encode() for name in table.geography}
            return None if table.stored else iter([pa.record_batch(codes)])
        reachable = not any(obstacle(column.variable) for column in table.stored)
        is_area = self.dictionary.entity(table.entity).selectable
        if not (self._has_cmpcode and reachable and is_area and self.area_codes(table.entity)):
            return None
        batches = list(self._reader(table.entity).batches(table, None))
        own = next(name for name, area in table.geography.items() if area == table.entity)
        if [code for b in batches for code in b[own].to_pylist()] != self.area_codes(table.entity):
            raise RxdbError(
                f"{self._path}: the full codes of {table.entity} are not its levels' codes "
                "joined. Check the profile's `parent_map`."
            )
        return iter(batches)

    def blocks(self, contract: Contract, areas: Sequence[Area]) -> Iterator[Block]:
        from rxdb_extractor.source.engine.records import AreaBlock

        reader = self._reader(contract.identity_scope, contract.batch_width)
        return (AreaBlock(reader, contract, area) for area in areas)

    def _reader(self, scope: str, batch_width: int = 1) -> RecordReader:
        from rxdb_extractor.source.engine.records import RecordReader

        return RecordReader(self._ask, self.dictionary, scope, batch_width, self._has_cmpcode)

    def _ask(self, query: Query) -> Cells:
        from rxdb_extractor.source.engine.cells import Cells

        with _naming(str(self._path)):
            with _naming(query.place):
                columns = self._engine.freq(query)
            return Cells(query, columns)

    def close(self) -> None:
        self._cleanup.close()


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except RxdbError as error:
        raise RxdbError(f"{place}: {error}") from None
