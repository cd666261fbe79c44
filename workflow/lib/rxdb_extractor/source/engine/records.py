"""Rebuild an entity's records: an identity query, then batches of variables merged by key."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import ROOT_CODE, Dictionary
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.engine import spc
from rxdb_extractor.source.engine.cells import Cells
from rxdb_extractor.source.engine.spc import Dimension, Planner, Query, Selection
from rxdb_extractor.source.interface import Area, Block
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

Ask = Callable[[Query], Cells]


class _Keys(NamedTuple):
    """The records' keys in ascending order, and the cell that each is in."""

    scopes: pa.Array
    keys: Numbers
    cells: Numbers


@dataclass(frozen=True)
class RecordReader:
    """Reads tables of records within an area, and tables of areas everywhere."""

    ask: Ask
    dictionary: Dictionary
    scope: str
    batch_width: int
    has_cmpcode: bool

    def queries(self, table: Table, selection: Selection | None) -> list[Query]:
        """The identity query, then one for each batch of variables."""
        planner, entity = Planner(self.dictionary, self.scope), table.entity
        identity = self._identity_dimensions(planner, table)
        key = [identity[column] for column in self._key_columns(table, selection)]
        return [planner.query(entity, selection, *identity.values())] + [
            planner.query(
                entity, selection, *key, *(spc.stored(entity, c.variable.name) for c in batch)
            )
            for batch in spc.variable_batches(table, self.batch_width)
        ]

    def count(self, entity: str, selection: Selection | None) -> int:
        planner = Planner(self.dictionary, self.scope)
        return int(
            self.ask(planner.query(entity, selection, planner.constant(entity))).counts.sum()
        )

    def batches(self, table: Table, selection: Selection | None) -> Iterator[pa.RecordBatch]:
        identity_query, *variable_queries = self.queries(table, selection)
        identity = self.ask(identity_query)
        if not len(identity):
            return
        key_columns = self._key_columns(table, selection)
        asked = list(self._identity_dimensions(Planner(self.dictionary, self.scope), table))
        keys = _sorted_keys(identity, table, {name: asked.index(name) for name in key_columns})
        columns = self._identity_columns(identity, table, asked, keys)
        batches = spc.variable_batches(table, self.batch_width)
        for query, batch in zip(variable_queries, batches, strict=True):
            cells = self.ask(query)
            own = _sorted_keys(cells, table, {name: i for i, name in enumerate(key_columns)})
            if not (own.scopes.equals(keys.scopes) and np.array_equal(own.keys, keys.keys)):
                names = ", ".join(column.variable.name for column in batch)
                raise cells.broken(
                    "batches have equal key sets",
                    f"the {len(cells):,} records with {names} are not the {len(identity):,} "
                    "of the identity query",
                    "If the engine suppresses cells, these variables cannot be extracted: "
                    "list them in `blocked_variables`.",
                )
            for place, column in enumerate(batch, len(key_columns)):
                values, mask = cells.variable(place, column)
                columns[column.variable.name] = arrays.take(values, own.cells)
                if column.mask:
                    columns[column.mask] = arrays.from_numbers(mask[own.cells])
        records = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
        for start in range(0, len(records), table.batch_rows):
            yield records.slice(start, table.batch_rows)

    def _identity_dimensions(self, planner: Planner, table: Table) -> dict[str, Dimension]:
        entity, root = table.entity, self.dictionary.root.name
        return {
            column: planner.sequence(entity, column, owner)
            for column, owner in table.sequences.items()
        } | {
            column: planner.full_code(entity, column, area)
            for column, area in table.geography.items()
            if self.has_cmpcode and area != root
        }

    def _key_columns(self, table: Table, selection: Selection | None) -> list[str]:
        """The own sequence, and the scope's code where the selection spans several."""
        own = list(table.sequences)[:1]
        within = self.scope if own else table.entity
        if within == (selection.entity if selection else self.dictionary.root.name):
            return own
        return [*own, next(name for name, area in table.geography.items() if area == within)]

    def _identity_columns(
        self, cells: Cells, table: Table, asked: list[str], keys: _Keys
    ) -> dict[str, pa.Array]:
        if table.sequences:
            _check_numbering(cells, keys)
        columns = {
            name: arrays.from_numbers(cells.sequence(asked.index(name))[keys.cells])
            for name in table.sequences
        }
        selection = cells.query.selection
        for name, area in table.geography.items():
            if name in asked:
                codes = arrays.take(cells.code(asked.index(name)), keys.cells)
                columns[name] = codes.dictionary_encode()
                if selection and area in (selection.entity, self.scope):
                    _check_selected(cells, selection, area, columns[name].dictionary)
            else:
                code = selection.code if selection and area == selection.entity else ROOT_CODE
                indices = arrays.from_numbers(np.zeros(len(cells), np.int32))
                columns[name] = pa.DictionaryArray.from_arrays(indices, arrays.from_texts([code]))
        return columns


def _sorted_keys(cells: Cells, table: Table, places: dict[str, int]) -> _Keys:
    """A key is the rank of the scope's code in its high half, and the sequence in its low."""
    keys = np.zeros(len(cells), np.int64)
    scopes = arrays.from_texts([])
    for name, place in places.items():
        if name in table.sequences:
            keys |= cells.sequence(place)
        else:
            codes = cells.code(place)
            scopes = pc.unique(codes).sort()
            keys |= arrays.to_numbers(pc.index_in(codes, scopes)).astype(np.int64) << 32
    order = np.argsort(keys)
    keys = keys[order]
    if repeats := np.count_nonzero(keys[1:] == keys[:-1]):
        raise cells.broken(
            "no duplicate record ID",
            f"{repeats:,} of {len(cells):,} cells repeat another's {' and '.join(places)}",
            "Check the profile's `parent_map` and `identity_scope`.",
        )
    cells.require_single_counts()
    return _Keys(scopes, keys, order)


def _check_numbering(cells: Cells, keys: _Keys) -> None:
    """Otherwise a record's key would depend on how the run is cut."""
    scope, sequence = np.divmod(keys.keys, 1 << 32)
    if not np.array_equal(sequence, np.arange(len(scope)) - np.searchsorted(scope, scope) + 1):
        raise cells.broken(
            f"sequences run from 1 in each {cells.query.scope}",
            "the numbers have gaps or do not restart",
            f"Select by {cells.query.scope}. If that fails too, the engine suppresses cells, "
            "and the records cannot be extracted.",
        )


def _check_selected(cells: Cells, selection: Selection, area: str, codes: pa.Array) -> None:
    if area == selection.entity:
        inside = codes.to_pylist() == [selection.code]
    else:
        inside = pc.starts_with(codes, selection.code).false_count == 0
    if not inside:
        raise cells.broken(
            "records lie in the selected area",
            f"some have another {area} code",
            "Give the area's full code, with its leading zeros.",
        )


class AreaBlock:
    """One area, as a SELECTION takes one code."""

    def __init__(self, reader: RecordReader, contract: Contract, area: Area) -> None:
        self.areas: Sequence[Area] = [area]
        self._reader = reader
        self._tables = contract.tables
        whole = contract.selection_entity == contract.dictionary.root.name
        self._selection = None if whole else Selection(contract.selection_entity, area.code)
        self._counts: dict[str, int] = {}

    def counts(self, table: Table) -> list[int]:
        if not self._counts:
            counts = {t.entity: self._reader.count(t.entity, self._selection) for t in self._tables}
            if not any(counts.values()):
                self._require_area()
            self._counts = counts
        return [self._counts[table.entity]]

    def _require_area(self) -> None:
        """A mistyped code must not pass for an area with no records."""
        if self._selection and not self._reader.count(self._selection.entity, self._selection):
            raise RxdbError(
                f"The engine finds no {self._selection.entity} with the code "
                f"{self._selection.code!r}. Give the area's full code, with its leading zeros."
            )

    def batches(self, table: Table) -> Iterator[pa.RecordBatch]:
        return self._reader.batches(table, self._selection)

    def query_hashes(self, table: Table) -> list[str]:
        return [query.hash for query in self._reader.queries(table, self._selection)]

    def split(self) -> list[Block]:
        return [self]
