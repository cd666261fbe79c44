"""Decode a classic database into the tables that a run of it would hold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.store import RowFilter, Store
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.assemble import assemble
from rxdb_extractor.source.interface import Area
from rxdb_extractor.source.native.source import NativeSource
from rxdb_extractor.stored.areas import area_table
from rxdb_extractor.support.errors import RxdbError


class DatabaseStore(Store):
    def __init__(self, settings: Settings) -> None:
        path = Path(settings.database)
        if path.suffix.lower() not in (".dic", ".dicx"):
            raise RxdbError(
                f"{path}: open_database reads a .dic or .dicx dictionary. Extract an .rxdb "
                "database with `rxdb extract-many`, and give its output root to open_run."
            )
        source = self._source = NativeSource(path, settings.encoding)
        contract = contract_for(source, settings)
        source.check(contract)
        codes = source.area_codes(contract.selection_entity)
        self._rows = {code: row for row, code in enumerate(codes)}
        area_rows = {
            table.entity: area_table(source, contract, table, source.area_records(table))
            for table in contract.area_tables
        }
        super().__init__(path, contract, codes, area_rows)

    def row_counts(self, table: Table, partitions: Sequence[str]) -> list[int]:
        counts = self._source.area_counts(self.contract.selection_entity, table.entity)
        return [counts[self._rows[code]] for code in partitions]

    def _records(
        self, table: Table, schema: pa.Schema, partitions: Sequence[str], hint: RowFilter | None
    ) -> Iterator[pa.RecordBatch]:
        narrow = _narrowed(table, set(schema.names))
        areas = [Area(code, self._rows[code]) for code in partitions]
        contract = replace(self.contract, tables=(narrow,))
        # Keys are built from the scope's codes, which are spelt out only if they are wanted too.
        spelt = replace(
            narrow, geography={n: e for n, e in table.geography.items() if n in schema.names}
        )
        for block in self._source.blocks(contract, areas) if areas else ():
            for batch in block.batches(narrow):
                yield assemble(batch, spelt, contract.scope_field, schema)


def _narrowed(table: Table, names: set[str]) -> Table:
    """The table without what these columns do not need decoded."""
    keys = tuple(key for key in table.keys if key.output_field in names)
    sequences = names | {key.sequence_field for key in keys}
    return replace(
        table,
        sequences={name: of for name, of in table.sequences.items() if name in sequences},
        stored=tuple(c for c in table.stored if c.variable.name in names or c.mask in names),
        keys=keys,
    )
