"""Write the engine's programs, in the few forms of SPC that are known to work."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rxdb_extractor.model.dictionary import Dictionary, Variable
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.support.documents import semantic_hash
from rxdb_extractor.support.errors import RxdbError

_NAME = re.compile(r"[^\W\d]\w*")
_CODE = re.compile(r"[\w .-]+")
_KEYWORDS = {"AS", "BY", "DEFINE", "FREQ", "NUMBER", "RUNDEF", "SELECTION", "SIZE", "TYPE"}


class Definition(NamedTuple):
    entity: str
    field: str
    expression: str


class Dimension(NamedTuple):
    """A variable that a table is by, with the definitions that bring it into being."""

    entity: str
    field: str
    role: str
    definitions: tuple[Definition, ...] = ()


class Selection(NamedTuple):
    entity: str
    code: str


@dataclass(frozen=True)
class Program:
    """One FREQ over the records of `entity`, in one area or everywhere."""

    entity: str
    scope: str
    selection: Selection | None
    dimensions: tuple[Dimension, ...]

    @property
    def definitions(self) -> list[Definition]:
        return [item for dimension in self.dimensions for item in dimension.definitions]

    @property
    def spc(self) -> str:
        lines = ["RUNDEF RXDB_ROWS"]
        if self.selection:
            lines.append(f'SELECTION {_entity(self.selection.entity)} == "{_code(self.selection)}"')
        lines += [f"DEFINE {_name(e, field)} AS {value}" for e, field, value in self.definitions]
        lines.append("FREQ " + " BY ".join(_name(d.entity, d.field) for d in self.dimensions))
        return "\n".join(lines) + "\n"

    @property
    def hash(self) -> str:
        return semantic_hash({"spc": self.spc})

    @property
    def place(self) -> str:
        """The area and the entity, for messages."""
        area = f"{self.selection.entity} {self.selection.code!r}" if self.selection else "all areas"
        return f"{area}, entity {self.entity}"


class ProgramBuilder:
    """Builds the programs for a database whose records are numbered within `scope`."""

    def __init__(self, dictionary: Dictionary, scope: str) -> None:
        self._scope = scope
        variables = [variable for entity in dictionary.entities for variable in entity.variables]
        self._taken = {name.upper() for v in variables for name in (v.name, v.alias)} | _KEYWORDS

    def program(self, entity: str, selection: Selection | None, *dimensions: Dimension) -> Program:
        return Program(entity, self._scope, selection, dimensions)

    def constant(self, entity: str) -> Dimension:
        """A table by this counts the entity's records, with no help from their numbers."""
        return self._defined(entity, "XONE", "constant", "1\nTYPE INTEGER")

    def full_code(self, entity: str, column: str, area: str) -> Dimension:
        expression = f"{_entity(area)}@cmpcode TYPE STRING SIZE 32"
        return self._defined(entity, column, "geography", expression)

    def sequence(self, entity: str, column: str, owner: str) -> Dimension:
        numbered = self._defined(owner, column, "own_id", f"NUMBER {_entity(self._scope)}")
        if owner == entity:
            return numbered
        # Straight from its owner: through an entity in between, a sequence arrives as null.
        inherited = Definition(entity, numbered.field, _name(owner, numbered.field))
        return Dimension(entity, numbered.field, "parent_id", (*numbered.definitions, inherited))

    def _defined(self, entity: str, wanted: str, role: str, expression: str) -> Dimension:
        """Tables are read by position, so a column's name need not be its name in the program."""
        field = wanted if _NAME.fullmatch(wanted) else f"X{wanted.encode().hex()}"
        while field.upper() in self._taken:
            field += "_"
        return Dimension(entity, field, role, (Definition(entity, field, expression),))


def stored(entity: str, variable: str, role: str = "variable") -> Dimension:
    return Dimension(entity, variable, role)


def variable_batches(columns: Sequence[StoredColumn], width: int) -> list[Sequence[StoredColumn]]:
    return [columns[start : start + width] for start in range(0, len(columns), width)]


def why_unaddressable(variable: Variable) -> str | None:
    """Why no program can ask for the variable."""
    if not _NAME.fullmatch(variable.name):
        return "its name is not a plain word"
    if variable.alias.upper() == variable.name.upper():
        return "its alias equals its name"
    return None


def _entity(name: str) -> str:
    if not _NAME.fullmatch(name) or name.upper() in _KEYWORDS:
        raise RxdbError(f"A program cannot name the entity {name!r}. Leave it out of the profile.")
    return name


def _name(entity: str, field: str) -> str:
    if not _NAME.fullmatch(field):
        raise RxdbError(f"A program cannot name the variable {field!r} of {entity}. Block it.")
    return f"{_entity(entity)}.{field}"


def _code(selection: Selection) -> str:
    if not _CODE.fullmatch(selection.code):
        raise RxdbError(
            f"The {selection.entity} code {selection.code[:60]!r} cannot enter a program. "
            "A code holds only letters, digits, spaces, `_`, `.` and `-`."
        )
    return selection.code
