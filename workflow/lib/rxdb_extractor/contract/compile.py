"""Check a profile against a source's hierarchy, and resolve it to tables."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from rxdb_extractor.contract.codes import OVERRIDES, stored_column
from rxdb_extractor.contract.derive import derive_profile
from rxdb_extractor.contract.names import ColumnNames
from rxdb_extractor.contract.profile import read_profile, with_selection, without_unreadable
from rxdb_extractor.model.dictionary import Entity, Variable
from rxdb_extractor.model.tables import Contract, ForeignKey, Key, StoredColumn, Table
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import (
    FALLBACK,
    QueriedSource,
    Source,
    quick_row_count,
    unreadable_files,
)
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError, suggest

DEFAULT_BATCH_WIDTH = 5


def contract_for(source: Source, settings: Settings) -> Contract:
    """The contract of the written or derived profile, under the settings that override it."""
    if settings.profile:
        profile = read_profile(Path(settings.profile))
    else:
        profile = derive_profile(source.dictionary, partial(quick_row_count, source))
    if settings.batch_width:
        profile = profile | {"batch_width": settings.batch_width}
    try:
        _arrange(source, profile)
        selection = settings.selection_entity or profile["selection_entity"]
        profile = with_selection(profile, source.dictionary, selection)
        if settings.skip_unreadable:
            profile = without_unreadable(profile, source.dictionary, unreadable_files(source))
        return compile_contract(source, profile)
    except RxdbError as error:
        raise RxdbError(f"{settings.profile}: {error}" if settings.profile else error) from None


def _arrange(source: Source, profile: Document) -> None:
    if isinstance(source, QueriedSource):
        source.arrange(profile)


def compile_contract(source: Source, profile: Document) -> Contract:
    _arrange(source, profile)
    compiler = _Compiler(source, profile)
    tables = tuple(compiler.table(spec) for spec in profile["entities"])
    for entity, times in Counter(table.entity for table in tables).items():
        if times > 1:
            raise RxdbError(f"entities: {entity} is listed {times} times.")
    by_entity = {table.entity: table for table in tables}
    return Contract(
        dictionary=source.dictionary,
        profile=profile,
        selection_entity=compiler.selection,
        identity_scope=compiler.scope,
        scope_field=profile["scope_field"],
        batch_width=profile.get("batch_width", DEFAULT_BATCH_WIDTH),
        tables=tables,
        area_tables=compiler.area_tables(),
        foreign_keys=tuple(
            compiler.foreign_key(spec, by_entity) for spec in profile.get("foreign_keys", [])
        ),
        geography_left_out=compiler.geography_left_out,
    )


class _Compiler:
    def __init__(self, source: Source, profile: Document) -> None:
        self._source = source
        self._profile = profile
        self._dictionary = source.dictionary
        self._check_parents()
        self.selection = self._area(profile["selection_entity"], "selection_entity")
        self.scope = self._area(profile["identity_scope"], "identity_scope")
        if self.selection not in self._dictionary.lineage(self.scope):
            raise RxdbError(
                f"selection_entity: {self.selection} is on another branch than the identity "
                f"scope {self.scope}. Choose one of its ancestors or descendants."
            )
        self._ids = {self._name(name): field for name, field in profile["id_fields"].items()}
        for field, times in Counter(self._ids.values()).items():
            if times > 1:
                raise RxdbError(f"id_fields: {times} entities share the sequence column {field}.")
        keys = (key["output_field"] for spec in profile["entities"] for key in spec.get("keys", []))
        self._names = ColumnNames(
            self._dictionary, (*self._ids.values(), *keys, profile["scope_field"])
        )
        listed = profile.get("geography_entities", [])
        self._geography = {
            self._geography_field(name): name
            for name in (self._area(name, "geography_entities") for name in listed)
        } | {profile["scope_field"]: self.scope}
        self.geography_left_out: tuple[str, ...] = ()
        if source.geography_key_mode == FALLBACK:
            # All that such a source knows of a record's place is the code that selected it.
            others = (field for field, name in self._geography.items() if name != self.scope)
            self.geography_left_out = tuple(others)

    def _name(self, entity: str) -> str:
        return self._dictionary.entity(entity).name

    def _area(self, name: str, key: str) -> str:
        entity = self._dictionary.entity(name)
        if not entity.selectable and entity.parent is not None:
            selectable = [other.name for other in self._dictionary.entities if other.selectable]
            raise RxdbError(
                f"{key}: {entity.name} is not selectable. "
                f"Choose from: {', '.join(selectable) or self._dictionary.root.name}."
            )
        return entity.name

    def _check_parents(self) -> None:
        for name, parent in self._profile.get("parent_map", {}).items():
            actual = self._dictionary.entity(name).parent
            # Profiles often leave the root out, and give the top level no parent.
            is_top = actual in (None, self._dictionary.root.name)
            if not (self._name(parent) == actual if parent else is_top):
                raise RxdbError(
                    f"parent_map: the parent of {name} is {actual or 'null'} in "
                    f"{self._dictionary.file_name}, not {parent or 'null'}."
                )

    def _geography_field(self, entity: str) -> str:
        scope_field: str = self._profile["scope_field"]
        if entity == self.scope and scope_field.rstrip("_") == f"X{entity}":
            return scope_field
        return self._names.get(f"X{entity}")

    def table(self, spec: Document) -> Table:
        entity = self._dictionary.entity(spec["entity"])
        if not self._dictionary.is_below(entity.name, self.scope):
            raise RxdbError(f"entities: {entity.name} is not below the scope {self.scope}.")
        if self._ids.get(entity.name) != spec["own_id"]:
            raise RxdbError(f"id_fields: {entity.name} must map to its own_id, {spec['own_id']}.")
        lineage = self._dictionary.lineage(entity.name)
        ancestors = lineage[lineage.index(self.scope) + 1 : -1]
        table = Table(
            entity=entity.name,
            sequences={self._ids[n]: n for n in (entity.name, *ancestors) if n in self._ids},
            geography={
                field: name
                for field, name in self._geography.items()
                if name in lineage and field not in self.geography_left_out
            },
            stored=self._stored_columns(entity, spec),
            keys=tuple(Key(**key) for key in spec.get("keys", [])),
            primary_key=spec.get("primary_key"),
            blocked_variables=self._blocked(entity, spec),
        )
        self._check_columns(table)
        return table

    def area_tables(self) -> tuple[Table, ...]:
        levels = self._dictionary.lineage(self.scope)
        specs: dict[str, Document] = {}
        for spec in self._profile.get("areas", []):
            name = self._name(spec["entity"])
            if name not in levels:
                raise RxdbError(
                    f"areas: {name} is not the scope or above it. Choose from: {', '.join(levels)}."
                )
            if specs.setdefault(name, spec) is not spec:
                raise RxdbError(f"areas: {name} is listed more than once.")
        return tuple(self._area_table(name, specs.get(name, {})) for name in levels)

    def _area_table(self, name: str, spec: Document) -> Table:
        entity, lineage = self._dictionary.entity(name), self._dictionary.lineage(name)
        levels = [level for level in lineage if self._dictionary.entity(level).selectable]
        return Table(
            entity=name,
            sequences={},
            geography={self._geography_field(level): level for level in levels or lineage[:1]},
            stored=self._stored_columns(entity, spec),
            blocked_variables=self._blocked(entity, spec),
        )

    def _variable(self, entity: Entity, name: str) -> Variable:
        """A variable of the entity, written as VAR or ENTITY.VAR."""
        owner, _, variable = name.rpartition(".")
        if owner and self._name(owner) != entity.name:
            is_area = self._name(owner) in self._dictionary.lineage(self.scope)
            raise RxdbError(
                f"{name} is listed under {entity.name}; move it to {owner}, in the profile's "
                f"`{'areas' if is_area else 'entities'}`."
            )
        return entity.variable(variable)

    def _blocked(self, entity: Entity, spec: Document) -> tuple[str, ...]:
        variables = (self._variable(entity, name) for name in spec.get("blocked_variables", []))
        return tuple(dict.fromkeys(f"{entity.name}.{variable.name}" for variable in variables))

    def _stored_columns(self, entity: Entity, spec: Document) -> tuple[StoredColumn, ...]:
        wanted = entity.variables
        if "variables" in spec:
            wanted = tuple(self._variable(entity, name) for name in spec["variables"])
        overrides: dict[str, Document] = defaultdict(dict)
        for key in OVERRIDES:
            for name, override in spec.get(key, {}).items():
                overrides[self._variable(entity, name).name][key] = override
        blocked = set(self._blocked(entity, spec))
        masks = spec.get("masks", self._profile.get("masks", True))
        columns = []
        for variable in wanted:
            if f"{entity.name}.{variable.name}" not in blocked:
                column = stored_column(self._source.column_type, variable, overrides[variable.name])
                if masks and self._source.column_type(variable, column.states).has_states:
                    column = column._replace(mask=self._names.get(f"{variable.name}__mask"))
                columns.append(column)
        return tuple(columns)

    def _check_columns(self, table: Table) -> None:
        for name, times in Counter(field.name.upper() for field in table.fields).items():
            if times > 1:
                raise RxdbError(f"{table.entity} would have {times} columns named {name}.")
        for key in table.keys:
            if key.sequence_field not in table.sequences:
                raise RxdbError(
                    f"keys: {table.entity} has no sequence {key.sequence_field!r}. "
                    + suggest(key.sequence_field, table.sequences)
                )
        if table.primary_key:
            _field_type(table, table.primary_key, "primary_key")

    def foreign_key(self, spec: Document, tables: dict[str, Table]) -> ForeignKey:
        child, parent = self._name(spec["child_entity"]), self._name(spec["parent_entity"])
        for entity in (child, parent):
            if entity not in tables:
                raise RxdbError(f"foreign_keys: {entity} is not listed under `entities`.")
        key = ForeignKey(child, spec["child_field"], parent, spec["parent_field"])
        child_type = _field_type(tables[child], key.child_field, "foreign_keys")
        if child_type != _field_type(tables[parent], key.parent_field, "foreign_keys"):
            raise RxdbError(
                f"foreign_keys: {child}.{key.child_field} and {parent}.{key.parent_field} "
                "are of different types."
            )
        return key


def _field_type(table: Table, name: str, key: str) -> str:
    types = {field.name: field.type for field in table.fields}
    if name not in types:
        raise RxdbError(f"{key}: {table.entity} has no column {name!r}. {suggest(name, types)}")
    return types[name]
