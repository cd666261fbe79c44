"""The tables of the entities at and above the identity scope."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.contract.names import ColumnNames
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.slices.assemble import arrow_schema, assemble
from rxdb_extractor.source.interface import Source
from rxdb_extractor.support import arrays


def write_area_table(
    source: Source, contract: Contract, table: Table, records: Iterator[pa.RecordBatch], path: Path
) -> None:
    areas = area_table(source, contract, table, records)
    pq.write_table(areas, path, compression="zstd", store_schema=False)


def area_table(
    source: Source, contract: Contract, table: Table, records: Iterator[pa.RecordBatch]
) -> pa.Table:
    """Every area of the database, with its variables and its count of each extracted entity."""
    schema = arrow_schema(table)
    batches = [assemble(batch, table, contract.scope_field, schema) for batch in records]
    areas = pa.Table.from_batches(batches, schema)
    for name, counted in count_columns(contract, table).items():
        counts = source.area_counts(table.entity, counted)
        if counts is not None:
            field = pa.field(name, pa.int64(), False)
            areas = areas.append_column(field, arrays.from_numbers(np.array(counts, np.int64)))
    return areas


def count_columns(contract: Contract, table: Table) -> dict[str, str]:
    """The columns that follow an area table's own, each with the entity that it counts."""
    names = ColumnNames(contract.dictionary, (field.name for field in table.fields))
    return {names.get(f"{own.entity.lower()}_count"): own.entity for own in contract.tables}
