"""One area through the engine: its counts and codes, and then each table's records."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from rxdb_extractor.model.dictionary import ROOT_CODE, ValueLabels
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.engine.freq_table import FreqTable
from rxdb_extractor.source.engine.records import RecordReader, RunProgram
from rxdb_extractor.source.engine.spc import ProgramBuilder, Selection
from rxdb_extractor.source.interface import Area, Block
from rxdb_extractor.support.errors import RxdbError

_FULL_CODE = "Give the area's full code, with its leading zeros."


class AreaBlock:
    """A block of one area, as a SELECTION takes one code."""

    def __init__(self, run: RunProgram, contract: Contract, area: Area, has_cmpcode: bool) -> None:
        self.areas: Sequence[Area] = [area]
        self._run = run
        self._contract = contract
        dictionary, scope = contract.dictionary, contract.identity_scope
        self._builder = ProgramBuilder(dictionary, scope)
        whole = contract.selection_entity == dictionary.root.name
        self._selection = None if whole else Selection(contract.selection_entity, area.code)
        self._readers = {t: RecordReader(contract, t, self._selection) for t in contract.tables}
        levels = dictionary.lineage(scope)
        geography = contract.tables[0].geography.items()
        self._given_codes = {name: ROOT_CODE for name, of in geography if of == levels[0]}
        self._levels_to_ask = {n: of for n, of in geography if of in levels[1:] and has_cmpcode}
        self._scope_codes: dict[str, dict[str, str]] = {}
        if not self._levels_to_ask:
            self._scope_codes[area.code] = self._given_codes | {contract.scope_field: area.code}

    def counts(self, table: Table) -> list[int]:
        return [self._counts[table]]

    @cached_property
    def _counts(self) -> dict[Table, int]:
        counts = {table: self._count(table.entity) for table in self._contract.tables}
        # A mistyped code must not pass for an area with no records.
        is_doubtful = self.areas[0].row is None and not any(counts.values())
        if self._selection and is_doubtful and not self._count_by_constant(self._selection.entity):
            entity, code = self._selection
            raise RxdbError(f"The engine finds no {entity} with the code {code!r}. {_FULL_CODE}")
        return counts

    def _count(self, entity: str) -> int:
        """The topmost records are counted by their areas' codes, which serve all below them."""
        contract = self._contract
        is_top = not any(contract.dictionary.is_below(entity, t.entity) for t in contract.tables)
        if not (is_top and self._levels_to_ask):
            return self._count_by_constant(entity)
        codes = (self._builder.full_code(entity, *level) for level in self._levels_to_ask.items())
        freq = self._run(self._builder.program(entity, self._selection, *codes))
        self._note_codes(freq)
        return int(freq.counts.sum())

    def _count_by_constant(self, entity: str) -> int:
        program = self._builder.program(entity, self._selection, self._builder.constant(entity))
        return int(self._run(program).counts.sum())

    def _note_codes(self, freq: FreqTable) -> None:
        columns = [freq.code(place).to_pylist() for place in range(len(self._levels_to_ask))]
        for row in zip(*columns, strict=True):
            codes = self._given_codes | dict(zip(self._levels_to_ask, row, strict=True))
            self._check_selected(freq, codes)
            if self._scope_codes.setdefault(codes[self._contract.scope_field], codes) != codes:
                scope = self._contract.identity_scope
                raise freq.broken("each area has its own code", f"several {scope} share one")

    def _check_selected(self, freq: FreqTable, codes: dict[str, str]) -> None:
        if not self._selection:
            return
        entity, code = self._selection
        own = [codes[name] for name, of in self._levels_to_ask.items() if of == entity]
        if own not in ([], [code]) or not codes[self._contract.scope_field].startswith(code):
            rule = "records lie in the selected area"
            raise freq.broken(rule, f"some have another {entity} code", _FULL_CODE)

    def batches(self, table: Table) -> Iterator[pa.RecordBatch]:
        # Counting also finds the areas' codes.
        self.counts(table)
        if records := self._readers[table].read(self._run, self._scope_codes):
            for start in range(0, len(records), table.batch_rows):
                yield records.slice(start, table.batch_rows)

    def query_hashes(self, table: Table) -> list[str]:
        return [program.hash for program in self._readers[table].programs]

    def value_labels(self) -> ValueLabels:
        return {table.entity: it.labels for table, it in self._readers.items() if it.labels}

    def split(self) -> list[Block]:
        return [self]
