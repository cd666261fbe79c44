"""Add the keys to a source's records."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Table
from rxdb_extractor.support import arrays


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
    """`<scope code>:<sequence>` for each row.

    Codes and endings are picked by turns from one short list, so that each pair lies end to end
    and reads as one text. That is four times as fast as formatting and joining every row.
    """
    numbers = ending = arrays.to_numbers(sequences)
    if numbers.min(initial=0) >= 0 and (highest := numbers.max(initial=0)) <= len(numbers):
        numbers = np.arange(highest + 1)
    else:
        ending = np.arange(len(numbers))
    endings = pc.binary_replace_slice(arrays.from_numbers(numbers).cast(pa.string()), 0, 0, ":")
    picks = np.empty((len(ending), 2), np.int32)
    picks[:, 0] = arrays.to_numbers(scopes.indices) + np.int32(len(endings))
    picks[:, 1] = ending
    halves = arrays.take(pa.concat_arrays([endings, scopes.dictionary]), picks.ravel())
    _, offsets, data = halves.buffers()
    whole = np.frombuffer(offsets, np.int32, len(halves) + 1)[::2].copy()
    return pa.StringArray.from_buffers(len(ending), pa.py_buffer(whole), data)
