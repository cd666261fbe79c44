"""The codebook as flat Parquet tables, for readers in any language."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.support import arrays
from rxdb_extractor.support.documents import Document

_CODEBOOK_COLUMNS = {
    "entities": {
        **dict.fromkeys(("entity", "parent", "label", "alias", "stored_as"), "string"),
        **dict.fromkeys(("primary_key", "code_variable", "weight_variable"), "string"),
        "selectable": "bool",
    },
    "variables": {
        **dict.fromkeys(("entity", "variable", "label", "alias", "group", "type"), "string"),
        **dict.fromkeys(("mask", "documentation"), "string"),
        "decimals": "int32",
        **dict.fromkeys(("not_applicable", "missing"), "double"),
        "categorical": "bool",
    },
    "ranges": {"entity": "string", "variable": "string", "low": "double", "high": "double"},
    "categories": dict.fromkeys(("entity", "variable", "code", "label"), "string"),
    "no_answer_codes": {"entity": "string", "variable": "string", "code": "double"},
}


def codebook_tables(codebook: Document) -> dict[str, bytes]:
    """The codebook as flat Parquet tables, by name."""
    rows: dict[str, list[Document]] = {name: [] for name in _CODEBOOK_COLUMNS}
    for entity in codebook["entities"]:
        rows["entities"].append(entity | {"entity": entity["name"]})
        for variable in entity["variables"]:
            of = {"entity": entity["name"], "variable": variable["name"]}
            rows["variables"].append(variable | of)
            rows["ranges"] += [of | {"low": low, "high": high} for low, high in variable["ranges"]]
            rows["categories"] += [of | category for category in variable["categories"]]
            rows["no_answer_codes"] += [of | {"code": code} for code in variable["no_answer_codes"]]
    return {name: _parquet(rows[name], types) for name, types in _CODEBOOK_COLUMNS.items()}


def _parquet(rows: list[Document], types: dict[str, str]) -> bytes:
    columns = []
    for name, kind in types.items():
        cells = [row[name] for row in rows]
        present = np.array([cell not in (None, "") for cell in cells], np.bool_)
        # A null position gives a null cell.
        positions = arrays.from_numbers(np.arange(len(cells)), present)
        columns.append(arrays.from_texts([str(cell) for cell in cells]).take(positions).cast(kind))
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_arrays(columns, list(types)), sink)
    return bytes(sink.getvalue())
