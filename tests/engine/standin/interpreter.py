"""Interpret the attested SPC over a classic database. Any other form is a compile error."""

import random
import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from rxdb_extractor.model.states import declared_states
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.source.native.decode import decode_column
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.source import NativeSource

# A dimension's category is a value and a mask.
MARGIN, NOT_APPLICABLE = (None, 1), (None, 2)
_STATE_LABELS = {1: "__tot__", 2: "__na__", 3: "__mv__"}


class CompileError(Exception):
    def __init__(self, message, line=1):
        super().__init__(message)
        self.line = line


class Database:
    """Only the decoding of stored values is the product's. Rows are lists, one item a record."""

    def __init__(self, path):
        path = Path(path)
        # A stand-in .rxdb holds just the path of a classic database.
        self.path = Path(path.read_text("utf-8")) if path.suffix == ".rxdb" else path
        self._source = NativeSource(self.path)
        self._files = DataFiles(self.path)
        self.dictionary = self._source.dictionary
        self.stored, self.owners = cache(self._stored), cache(self._owners)

    def size(self, entity):
        return len(self.owners(entity, entity))

    def _owners(self, entity, ancestor):
        """For each record of the entity, the row of its ancestor."""
        described = self.dictionary.entity(entity)
        if described.parent is None:
            return [0]
        offsets = np.fromfile(self._files.require(described.pointer_path, entity), "<u4")
        children = np.diff(offsets[: self.size(described.parent) + 1])
        if ancestor == entity:
            return list(range(children.sum()))
        return np.repeat(self.owners(described.parent, ancestor), children).tolist()

    def _stored(self, entity, name):
        variable = self.dictionary.entity(entity).variable(name)
        states = declared_states(variable)
        column = StoredColumn(
            variable, self._source.column_type(variable, states).type, True, states, "mask"
        )
        path = self._files.require(variable.storage.path, name)
        values, masks = decode_column(path, column, self.dictionary.encoding, 0, self.size(entity))
        masks = [0] * len(values) if masks is None else masks.to_pylist()
        return list(zip(values.to_pylist(), masks, strict=True))

    def full_codes(self, entity):
        codes = [""] * self.size(entity)
        for level in map(self.dictionary.entity, self.dictionary.lineage(entity)):
            if level.selectable:
                variable = level.variable(level.code_variable)
                numeric = variable.kind != "string"
                digits = len(str(int(variable.ranges[-1][1]))) if numeric else 0
                own = [
                    str(value).zfill(digits) for value, _ in self.stored(level.name, variable.name)
                ]
                rows = self.owners(entity, level.name)
                codes = [code + own[row] for code, row in zip(codes, rows, strict=True)]
        return codes


class Program:
    def __init__(self, database, spc, *, cmpcode=True, restarts=True, weights=True):
        self._database, self._cmpcode, self._restarts = database, cmpcode, restarts
        self._applies_weights, self._weights = weights, None
        self._variables = []
        self._selection, self._dimensions = None, None
        self._defined, self._inherited = {}, set()
        forms = {
            r'SELECTION (\w+) == "([^"]*)"': self._select,
            r"DEFINE (\w+)\.(\w+) AS NUMBER (\w+)": self._number,
            r"DEFINE (\w+)\.(\w+) AS (\w+)\.(\w+)": self._inherit,
            r"DEFINE (\w+)\.(\w+) AS (\w+)@cmpcode TYPE STRING SIZE 32": self._full_code,
            r"DEFINE (\w+)\.(\w+) AS 1\nTYPE INTEGER": self._constant,
            r"FREQ (\w+\.\w+(?: BY \w+\.\w+)*)": self._freq,
        }
        first, *clauses = re.split(r"\n(?!TYPE )", spc.strip())
        if not re.fullmatch(r"RUNDEF \w+", first):
            raise CompileError("RUNDEF expected")
        for line, clause in enumerate(clauses, 2):
            found = [(run, m) for form, run in forms.items() if (m := re.fullmatch(form, clause))]
            try:
                if not found or self._dimensions:
                    raise CompileError("not an attested form")
                found[0][0](*found[0][1].groups())
            except CompileError as error:
                raise CompileError(str(error), line) from None
        if not self._dimensions:
            raise CompileError("FREQ expected")

    def _owners(self, entity, ancestor):
        dictionary = self._database.dictionary
        known = [other.name for other in dictionary.entities]
        if entity not in known or ancestor not in dictionary.lineage(entity):
            raise CompileError(f"{ancestor} is not on the branch of {entity}")
        return self._database.owners(entity, ancestor)

    def _column(self, entity, name):
        if (entity, name) in self._defined:
            return self._defined[entity, name]
        variable = self._database.dictionary.entity(entity).find(name)
        if variable is None or variable.alias == variable.name:
            raise CompileError(f"identifier {entity}.{name} is unknown or ambiguous")
        return self._database.stored(entity, name)

    def _define(self, entity, name, column):
        if (entity, name) in self._defined or self._database.dictionary.entity(entity).find(name):
            raise CompileError(f"{entity}.{name} already exists")
        self._defined[entity, name] = column

    def _select(self, entity, code):
        self._owners(entity, entity)
        if self._selection or self._defined:
            raise CompileError("one SELECTION, before any DEFINE")
        codes = self._database.full_codes(entity)
        self._selection = entity, {row for row, other in enumerate(codes) if other == code}

    def _number(self, entity, name, scope):
        within = scope if self._restarts or not self._selection else self._selection[0]
        firsts = {}
        owners = enumerate(self._owners(entity, within))
        self._define(entity, name, [(row - firsts.setdefault(o, row) + 1, 0) for row, o in owners])

    def _inherit(self, entity, name, ancestor, variable):
        rows, column = self._owners(entity, ancestor), self._column(ancestor, variable)
        if (ancestor, variable) in self._inherited:
            column = [NOT_APPLICABLE] * len(column)
        self._define(entity, name, [column[row] for row in rows])
        self._inherited.add((entity, name))

    def _full_code(self, entity, name, area):
        if not self._cmpcode:
            raise CompileError("unexpected character @")
        if self._database.dictionary.entity(entity).selectable and not self._selection:
            raise CompileError("a code is not defined on all the areas themselves")
        rows, codes = self._owners(entity, area), self._database.full_codes(area)
        self._define(entity, name, [(codes[row], 0) for row in rows])

    def _constant(self, entity, name):
        self._define(entity, name, [(1, 0)] * len(self._owners(entity, entity)))

    def _freq(self, names):
        pairs = [name.split(".") for name in names.split(" BY ")]
        lineage = self._database.dictionary.lineage
        counted = max((entity for entity, _ in pairs), key=lambda entity: len(lineage(entity)))
        rows = self._owners(counted, counted)
        if self._selection:
            entity, selected = self._selection
            rows = [
                row for row, area in enumerate(self._owners(counted, entity)) if area in selected
            ]
        self._dimensions = []
        for entity, name in pairs:
            owners, column = self._owners(counted, entity), self._column(entity, name)
            self._dimensions.append([column[owners[row]] for row in rows])
            self._variables.append(self._database.dictionary.entity(entity).find(name))
        weight = self._database.dictionary.entity(counted).weight_variable
        if weight and self._applies_weights:
            self._weights = [self._database.stored(counted, weight)[row][0] for row in rows]

    @property
    def width(self):
        return len(self._dimensions)

    def cells(self):
        """The count of each combination of categories that occurs."""
        keys = zip(*self._dimensions, strict=True)
        if self._weights is None:
            return Counter(keys)
        cells = Counter()
        for key, weight in zip(keys, self._weights, strict=True):
            cells[key] += weight
        return cells

    def labels(self, place, categories):
        """The label of each of a dimension's categories. A value without one is its own label."""
        variable = self._variables[place]
        read = str if variable and variable.kind == "string" else float
        declared = {read(code): label for code, label in variable.categories} if variable else {}
        return {
            (value, mask): _STATE_LABELS.get(mask) or declared.get(value, str(value))
            for value, mask in categories
        }


def with_margins(cells, width):
    """The rows of a table: its cells and all 2^n patterns of margins, in no useful order."""
    table = Counter(cells)
    for place in range(width):
        for key, count in list(table.items()):
            if key[place] != NOT_APPLICABLE:
                table[(*key[:place], MARGIN, *key[place + 1 :])] += count
    rows = list(table.items())
    random.Random(len(rows)).shuffle(rows)
    return rows
