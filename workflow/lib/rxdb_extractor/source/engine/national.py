"""What we ask of the whole database: its areas, their variables and their counts of records.

Such a query is slow, so each is asked once and its answer kept. It may also fail, which must not
cost a run: then the result is None, and `failures` says why.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from rxdb_extractor.model.dictionary import ROOT_CODE, Dictionary, Entity, ValueLabels
from rxdb_extractor.model.tables import StoredColumn, Table
from rxdb_extractor.source.engine import spc
from rxdb_extractor.source.engine.freq_table import FreqTable
from rxdb_extractor.source.engine.labels import dictionary_labels
from rxdb_extractor.source.engine.records import RunProgram
from rxdb_extractor.source.engine.requirements import refusal
from rxdb_extractor.source.engine.spc import Dimension, ProgramBuilder
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

# The variables of an area in one query, of which one is usually its code. Each of the others
# doubles the rows, and a country has many areas.
AREA_BATCH_WIDTH = 4

_Result = TypeVar("_Result")


class _Areas(NamedTuple):
    """A table with a cell for each area. Areas are in the order of their codes."""

    freq: FreqTable
    cells: Numbers
    codes_by_level: dict[str, list[str]]


class NationalQueries:
    """Records are counted by `scope`. The first query of each area table also lists its areas."""

    def __init__(
        self,
        run: RunProgram,
        dictionary: Dictionary,
        scope: str,
        has_cmpcode: bool,
        area_tables: Sequence[Table] = (),
    ) -> None:
        self._run = run
        self._dictionary = dictionary
        self._root = dictionary.root.name
        self.scope = scope
        self._has_cmpcode = has_cmpcode
        self._builder = ProgramBuilder(dictionary, scope)
        self._first_batches = {
            table.entity: _batches(table)[0]
            for table in area_tables
            if has_cmpcode and table.stored and not refusal(table)
        }
        self._listed: dict[str, _Areas | None] = {}
        self._counted: dict[str, Counter[str] | None] = {}
        self.failures: list[str] = []
        self.labels: ValueLabels = {}

    def area_codes(self, entity: str) -> list[str] | None:
        if entity == self._root:
            return [ROOT_CODE]
        areas = self._list(entity)
        return areas.codes_by_level[entity] if areas else None

    def counts_by_scope(self, counted: str) -> Counter[str] | None:
        """From the one scan of these records. Without the scope's codes, all are in ROOT_CODE."""
        if counted not in self._counted:
            self._counted[counted] = self._attempt(lambda: self._scan(counted))
        return self._counted[counted]

    def area_counts(self, entity: str, counted: str) -> list[int] | None:
        """The counts of a coarser level are sums of those of the scope."""
        codes = self.area_codes(entity)
        counts = None if codes is None else self.counts_by_scope(counted)
        if codes is None or counts is None:
            return None
        if entity == self._root:
            return [counts.total()]
        scopes = self._list(self.scope)
        if not scopes or ROOT_CODE in counts:
            return None
        totals = dict.fromkeys(codes, 0)
        levels = scopes.codes_by_level
        for code, scope in zip(levels[entity], levels[self.scope], strict=True):
            totals[code] = totals.get(code, 0) + counts[scope]
        if len(totals) > len(codes) or sum(totals.values()) != counts.total():
            self._fail(
                f"Some {counted} records are in no listed {entity}: the full codes are not the "
                "levels' codes joined. Check the profile's `parent_map`."
            )
            return None
        return list(totals.values())

    def area_table(self, table: Table, counted: Sequence[Table]) -> pa.RecordBatch | None:
        """The table's rows, if they and the counts that go beside them can all be had."""
        if any(self.area_counts(table.entity, other.entity) is None for other in counted):
            return None
        if table.entity == self._root:
            root = arrays.from_texts([ROOT_CODE]).dictionary_encode()
            return None if table.stored else pa.record_batch(dict.fromkeys(table.geography, root))
        listed = self._list(table.entity) if self._has_cmpcode else None
        if not (listed and self._dictionary.entity(table.entity).selectable):
            return None
        return self._attempt(lambda: self._read_table(table, listed))

    def _read_table(self, table: Table, listed: _Areas) -> pa.RecordBatch:
        if refused := refusal(table):
            raise RxdbError(refused)
        columns = {
            name: arrays.from_texts(listed.codes_by_level[level]).dictionary_encode()
            for name, level in table.geography.items()
        }
        for batch in _batches(table):
            freq, cells, codes = self._ask_areas(table.entity, batch)
            if codes != listed.codes_by_level:
                raise freq.broken("batches have equal key sets", "they list different areas")
            places = [dimension[:2] for dimension in freq.program.dimensions]
            for column in batch:
                place = places.index((table.entity, column.variable.name))
                columns |= freq.columns(place, column, cells)
                if labels := dictionary_labels(column.variable, freq.labels[place]):
                    self.labels.setdefault(table.entity, {})[column.variable.name] = labels
        return pa.record_batch(columns)

    def _list(self, entity: str) -> _Areas | None:
        if entity not in self._listed and self._code_dimensions(entity):
            first = self._first_batches.get(entity, ())
            areas = self._attempt(lambda: self._ask_areas(entity, first))
            if first and not areas:
                # One of the variables may be the cause.
                areas = self._attempt(lambda: self._ask_areas(entity, ()))
            self._listed[entity] = areas
        return self._listed.get(entity)

    def _ask_areas(self, entity: str, batch: Sequence[StoredColumn]) -> _Areas:
        dimensions = self._code_dimensions(entity)
        variables = [spc.stored(entity, column.variable.name) for column in batch]
        program = self._builder.program(entity, None, *dict.fromkeys(dimensions + variables))
        freq = self._run(program)
        by_level = self._full_codes(freq, entity)
        codes = by_level[entity]
        if len(set(codes)) < len(codes):
            raise freq.broken(
                "each area has its own code",
                f"several have the code {Counter(codes).most_common(1)[0][0]!r}",
                "Check the profile's `parent_map`, or choose a coarser `identity_scope`.",
            )
        freq.require_single_counts()
        order = sorted(range(len(codes)), key=codes.__getitem__)
        by_level = {level: [column[i] for i in order] for level, column in by_level.items()}
        return _Areas(freq, np.array(order, np.int64), by_level)

    def _levels(self, entity: str) -> list[Entity]:
        return [
            e
            for e in map(self._dictionary.entity, self._dictionary.lineage(entity))
            if e.selectable
        ]

    def _numeric_levels(self, entity: str) -> list[str]:
        codes = ((level.name, level.find(level.code_variable)) for level in self._levels(entity))
        return [name for name, variable in codes if variable and variable.kind != "string"]

    def _code_dimensions(self, entity: str) -> list[Dimension]:
        """The code variables down to this level. There are none if they cannot all be read."""
        dimensions = []
        for level in self._levels(entity):
            variable = level.find(level.code_variable)
            if not variable or spc.why_unaddressable(variable):
                return []
            dimensions.append(spc.stored(level.name, variable.name))
        return [] if self._numeric_levels(entity) and not self._has_cmpcode else dimensions

    def _full_codes(self, freq: FreqTable, entity: str) -> dict[str, list[str]]:
        """Each level's code for each cell, from a table whose first dimensions are the codes."""
        by_level, codes = {}, [""] * len(freq)
        for place, level in enumerate(self._levels(entity)):
            if level.name in self._numeric_levels(entity):
                digits = self._digits(place)
                own = [f"{number:0{digits}}" for number in freq.code_number(place).tolist()]
            else:
                own = freq.code(place).to_pylist()
            by_level[level.name] = codes = list(map(str.__add__, codes, own))
        return by_level

    def _digits(self, place: int) -> int:
        """To how many digits the engine pads a level's numeric code. Only full codes show it."""
        records = (e.name for e in self._dictionary.below(self.scope) if not e.selectable)
        freq = self._run_scan(next(records, self.scope))
        if not len(freq):
            raise freq.broken("numeric codes are padded as in the records", "there are none")
        lengths = [0, *(len(freq.code(level)[0].as_py()) for level in range(place + 1))]
        return lengths[-1] - lengths[-2]

    def _run_scan(self, counted: str) -> FreqTable:
        # A full code is known to work only on an entity of records.
        is_area = self._dictionary.entity(counted).selectable
        if self._has_cmpcode and self.scope != self._root and not is_area:
            numeric = self._numeric_levels(self.scope)
            levels = [level.name for level in self._levels(self.scope)] if numeric else [self.scope]
            dimensions = [self._builder.full_code(counted, f"X{level}", level) for level in levels]
        else:
            dimensions = [*self._code_dimensions(self.scope), self._builder.constant(counted)]
        return self._run(self._builder.program(counted, None, *dimensions))

    def _scan(self, counted: str) -> Counter[str]:
        freq = self._run_scan(counted)
        dimensions = freq.program.dimensions
        if dimensions[-1].role == "geography":
            codes = freq.code(len(dimensions) - 1).to_pylist()
        elif len(dimensions) > 1:
            codes = self._full_codes(freq, self.scope)[self.scope]
        else:
            codes = [ROOT_CODE] * len(freq)
        return Counter(dict(zip(codes, freq.counts.tolist(), strict=True)))

    def _attempt(self, work: Callable[[], _Result]) -> _Result | None:
        try:
            return work()
        except RxdbError as error:
            self._fail(str(error))
            return None

    def _fail(self, message: str) -> None:
        if message not in self.failures:
            self.failures.append(message)


def _batches(table: Table) -> list[Sequence[StoredColumn]]:
    return spc.variable_batches(table.stored, AREA_BATCH_WIDTH)
