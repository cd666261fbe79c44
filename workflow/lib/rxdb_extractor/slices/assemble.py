"""Add the keys to a source's records."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Table
from rxdb_extractor.support import arrays
from rxdb_extractor.support.stretches import stretch_numbers


def arrow_schema(table: Table, *, encoded_geography: bool = False) -> pa.Schema:
    """The table's schema. Parquet stores text alike, whether or not Arrow held it encoded."""
    encoded = table.geography if encoded_geography else {}
    return pa.schema(
        pa.field(
            name,
            pa.dictionary(pa.int32(), pa.string()) if name in encoded else pa.type_for_alias(kind),
            nullable,
        )
        for name, kind, nullable in table.fields
    )


def assemble(
    records: pa.RecordBatch, table: Table, scope_field: str, schema: pa.Schema
) -> pa.RecordBatch:
    columns = dict(zip(records.schema.names, records.columns, strict=True))
    for key in table.keys:
        columns[key.output_field] = _keys(columns[scope_field], columns[key.sequence_field])
    for name in table.geography:
        columns[name] = columns[name].cast(schema.field(name).type)
    return pa.RecordBatch.from_arrays([columns[name] for name in schema.names], schema=schema)


def _keys(scopes: pa.DictionaryArray, sequences: pa.Array) -> pa.Array:
    """`<scope code>:<sequence>`. An ancestor's key is built once for all its descendants."""
    scope, sequence = arrays.to_numbers(scopes.indices), arrays.to_numbers(sequences)
    changes = np.ones(len(sequence), np.bool_)
    changes[1:] = (sequence[1:] != sequence[:-1]) | (scope[1:] != scope[:-1])
    if changes.all():
        return _join(scopes.dictionary, scope, sequence)
    starts = np.flatnonzero(changes)
    distinct = _join(scopes.dictionary, scope[starts], sequence[starts])
    return arrays.take(distinct, stretch_numbers(starts, len(sequence)))


def _join(codes: pa.Array, scope: arrays.Numbers, sequence: arrays.Numbers) -> pa.Array:
    digits = arrays.from_numbers(sequence).cast(pa.string())
    return pc.binary_join_element_wise(arrays.take(codes, scope), digits, arrays.text_scalar(":"))
