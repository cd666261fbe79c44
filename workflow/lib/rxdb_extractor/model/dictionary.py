"""A database's entities and variables."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

from rxdb_extractor.support.errors import RxdbError, suggest

Kind = Literal["integer", "real", "string"]

# Labels by entity, variable and code.
ValueLabels = dict[str, dict[str, dict[str, str]]]

# The code of the root's one row, and so of a database that is a single partition.
ROOT_CODE = "all"

# Names become file and column names, so they hold no separator, quote or blank.
NAME = re.compile(r"\w[\w$#@-]{0,99}")


@dataclass(frozen=True)
class Storage:
    """Where and how a classic database keeps a variable."""

    format: str
    size: int
    path: str


@dataclass(frozen=True)
class Variable:
    """Ranges, state codes and category codes are in the units of the extracted values."""

    name: str
    kind: Kind
    label: str = ""
    alias: str = ""
    group: str = ""
    documentation: str = ""
    decimals: int = 0
    ranges: tuple[tuple[Decimal, Decimal], ...] = ()
    not_applicable: Decimal | None = None
    missing: Decimal | None = None
    categories: tuple[tuple[str, str], ...] = ()
    storage: Storage | None = None


@dataclass(frozen=True)
class Entity:
    name: str
    parent: str | None
    variables: tuple[Variable, ...] = ()
    label: str = ""
    alias: str = ""
    documentation: str = ""
    selectable: bool = False
    code_variable: str = ""
    label_variable: str = ""
    weight_variable: str = ""
    disclosure_threshold: int = 0
    pointer_path: str = ""

    @cached_property
    def _variables_by_name(self) -> dict[str, Variable]:
        return {variable.name.upper(): variable for variable in self.variables}

    def find(self, name: str) -> Variable | None:
        """The variable of that name, in any letter case."""
        return self._variables_by_name.get(name.upper())

    def variable(self, name: str) -> Variable:
        variable = self.find(name)
        if variable is None:
            known = (variable.name for variable in self.variables)
            raise RxdbError(f"{self.name} has no variable {name!r}. {suggest(name, known)}")
        return variable


@dataclass(frozen=True)
class Dictionary:
    """The entities form a tree, listed root first and parents before their children."""

    file_name: str
    entities: tuple[Entity, ...]
    label: str = ""
    encoding: str = ""

    def __post_init__(self) -> None:
        self._check_names("entity", (entity.name for entity in self.entities))
        listed: set[str] = set()
        for entity in self.entities:
            if entity.parent is not None and entity.parent.upper() not in listed:
                raise RxdbError(
                    f"{self.file_name}: the parent of {entity.name}, {entity.parent[:60]!r}, is "
                    "not among the entities before it. Get a fresh copy."
                )
            listed.add(entity.name.upper())
            self._check_names(f"{entity.name} variable", (v.name for v in entity.variables))

    def _check_names(self, what: str, names: Iterable[str]) -> None:
        written = list(names)
        uses = Counter(name.upper() for name in written)
        for name in written:
            times = uses[name.upper()]
            if not NAME.fullmatch(name):
                raise RxdbError(
                    f"{self.file_name}: the {what} name {name[:60]!r} is not allowed. "
                    "Use up to 100 letters, digits and underscores."
                )
            if times > 1:
                raise RxdbError(f"{self.file_name}: the {what} {name} is declared {times} times.")

    @cached_property
    def _entities_by_name(self) -> dict[str, Entity]:
        return {entity.name.upper(): entity for entity in self.entities}

    @property
    def root(self) -> Entity:
        return self.entities[0]

    def entity(self, name: str) -> Entity:
        """The entity of that name, in any letter case."""
        entity = self._entities_by_name.get(name.upper())
        if entity is None:
            known = (entity.name for entity in self.entities)
            raise RxdbError(f"{self.file_name} has no entity {name!r}. {suggest(name, known)}")
        return entity

    def lineage(self, name: str) -> list[str]:
        """The entity and its ancestors, root first."""
        entity = self.entity(name)
        return [*(self.lineage(entity.parent) if entity.parent else []), entity.name]

    def is_below(self, name: str, ancestor: str) -> bool:
        return ancestor in self.lineage(name)[:-1]

    def below(self, ancestor: str) -> list[Entity]:
        return [entity for entity in self.entities if self.is_below(entity.name, ancestor)]


def with_line_breaks(documentation: str) -> str:
    """Redatam writes a line break as `#\\#n`."""
    return documentation.replace("#\\#n", "\n").replace("\r\n", "\n").strip()


def json_number(value: Decimal | None) -> int | float | None:
    if value is None:
        return None
    return int(value) if value == value.to_integral_value() else float(value)
