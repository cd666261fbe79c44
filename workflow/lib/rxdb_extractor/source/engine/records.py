"""Rebuild an entity's records: an identity query, then batches of variables merged by key."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import ROOT_CODE
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.engine import spc
from rxdb_extractor.source.engine.freq_table import FreqTable
from rxdb_extractor.source.engine.labels import dictionary_labels
from rxdb_extractor.source.engine.spc import Program, ProgramBuilder, Selection
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers

RunProgram = Callable[[Program], FreqTable]

# By the code of each area of the scope: its geography columns, down to its own.
ScopeCodes = Mapping[str, Mapping[str, str]]


class _Keys(NamedTuple):
    """The records' keys in ascending order, and the cell that each is in.

    A key's high half is the place of its scope's code in `scopes`, and its low half the sequence.
    """

    scopes: pa.Array
    keys: Numbers
    cells: Numbers


class RecordReader:
    """Reads one table within one selection. `labels` fills as the batches come."""

    def __init__(self, contract: Contract, table: Table, selection: Selection | None) -> None:
        self._table = table
        self._selection = selection
        self.labels: dict[str, dict[str, str]] = {}
        entity, scope = table.entity, contract.identity_scope
        builder = ProgramBuilder(contract.dictionary, scope)
        self._spans_scopes = contract.selection_entity != scope
        # The codes above the scope follow from the scope's, so no record is asked for them.
        self._identity = {
            column: builder.sequence(entity, column, owner)
            for column, owner in table.sequences.items()
        } | {
            column: builder.full_code(entity, column, area)
            for column, area in table.geography.items()
            if contract.dictionary.is_below(area, scope) or (area == scope and self._spans_scopes)
        }
        self._key = [next(iter(table.sequences)), *[contract.scope_field] * self._spans_scopes]
        key = [self._identity[column] for column in self._key]
        self._batches = spc.variable_batches(table.stored, contract.batch_width)
        self.programs = [builder.program(entity, selection, *self._identity.values())] + [
            builder.program(
                entity, selection, *key, *(spc.stored(entity, c.variable.name) for c in batch)
            )
            for batch in self._batches
        ]

    def read(self, run: RunProgram, scope_codes: ScopeCodes) -> pa.RecordBatch | None:
        identity = run(self.programs[0])
        if not len(identity):
            return None
        keys = self._sorted_keys(identity, [list(self._identity).index(c) for c in self._key])
        _check_numbering(identity, keys)
        columns = self._identity_columns(identity, keys, scope_codes)
        for program, batch in zip(self.programs[1:], self._batches, strict=True):
            freq = run(program)
            own = self._sorted_keys(freq, list(range(len(self._key))))
            if not (own.scopes.equals(keys.scopes) and np.array_equal(own.keys, keys.keys)):
                names = ", ".join(column.variable.name for column in batch)
                raise freq.broken(
                    "batches have equal key sets",
                    f"the {len(freq):,} records with {names} are not the {len(identity):,} "
                    "of the identity query",
                    "If the engine suppresses cells, these variables cannot be extracted: "
                    "list them in `blocked_variables`.",
                )
            for place, column in enumerate(batch, len(self._key)):
                columns |= freq.columns(place, column, own.cells)
                if labels := dictionary_labels(column.variable, freq.labels[place]):
                    self.labels[column.variable.name] = labels
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def _sorted_keys(self, freq: FreqTable, places: list[int]) -> _Keys:
        keys = freq.sequence(places[0]).astype(np.int64)
        scopes = arrays.from_texts([self._selection.code if self._selection else ROOT_CODE])
        if self._spans_scopes:
            codes = freq.code(places[1])
            scopes = pc.unique(codes).sort()
            keys |= arrays.to_numbers(pc.index_in(codes, scopes)).astype(np.int64) << 32
        order = np.argsort(keys)
        keys = keys[order]
        if repeats := np.count_nonzero(keys[1:] == keys[:-1]):
            raise freq.broken(
                "no duplicate record ID",
                f"{repeats:,} of {len(freq):,} cells repeat another's {' and '.join(self._key)}",
                "Check the profile's `parent_map` and `identity_scope`.",
            )
        freq.require_single_counts()
        return _Keys(scopes, keys, order)

    def _identity_columns(
        self, freq: FreqTable, keys: _Keys, scope_codes: ScopeCodes
    ) -> dict[str, pa.Array]:
        scopes = keys.scopes.to_pylist()
        if not all(scope in scope_codes for scope in scopes):
            raise freq.broken(
                "records lie in the selected area",
                f"some are in a {freq.program.scope} that the count of records lacks",
            )
        columns = {}
        for name in self._table.geography.keys() - self._identity.keys():
            codes = arrays.from_texts([scope_codes[s][name] for s in scopes]).dictionary_encode()
            columns[name] = arrays.take(codes, keys.keys >> 32)
        for place, name in enumerate(self._identity):
            if name in self._table.sequences:
                columns[name] = arrays.from_numbers(freq.sequence(place)[keys.cells])
            else:
                columns[name] = arrays.take(freq.code(place), keys.cells).dictionary_encode()
        return columns


def _check_numbering(freq: FreqTable, keys: _Keys) -> None:
    """Otherwise a record's key would depend on how the run is cut."""
    scope, sequence = np.divmod(keys.keys, 1 << 32)
    if not np.array_equal(sequence, np.arange(len(scope)) - np.searchsorted(scope, scope) + 1):
        raise freq.broken(
            f"sequences run from 1 in each {freq.program.scope}",
            "the numbers have gaps or do not restart",
            f"Select by {freq.program.scope}. If that fails too, the engine suppresses cells, "
            "and the records cannot be extracted.",
        )
