"""Replace the codes of categorical variables by their labels."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.meanings import Value, category_labels
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.query.query import Columns


def with_labels(rows: pa.Table, columns: Columns) -> pa.Table:
    """Categorical variables become dictionary-encoded text, in the order of their codes."""
    for place, column in enumerate(columns.values()):
        if column.stored and column.stored.categorical:
            labelled = _labelled(rows.column(place), column.stored)
            rows = rows.set_column(place, rows.field(place).with_type(labelled.type), labelled)
    return rows


def _labelled(values: pa.ChunkedArray, stored: StoredColumn) -> pa.ChunkedArray:
    names = _category_names(category_labels(stored), pc.unique(values).drop_null().to_pylist())
    codes = sorted(names)
    categories = pa.array([names[code] for code in codes], pa.string())
    # An empty table still needs one chunk, to carry the categories.
    chunks = pc.index_in(values, pa.array(codes, values.type)).chunks or [pa.array([], pa.int32())]
    return pa.chunked_array(pa.DictionaryArray.from_arrays(chunk, categories) for chunk in chunks)


def _category_names(labels: dict[Value, str], present: Iterable[Value]) -> dict[Value, str]:
    """A different name for each code. A shared label gains its code; no label leaves the code."""
    uses = Counter(labels.values())
    wanted = {
        code: label if uses[label] == 1 else f"{label} ({code})"
        for code, label in labels.items()
        if label
    }
    wanted |= {code: str(code) for code in sorted(present) if code not in wanted}
    codes_by_name: dict[str, Value] = {}
    for code, name in wanted.items():
        while name in codes_by_name:
            name = f"{name} ({code})"
        codes_by_name[name] = code
    return {code: name for name, code in codes_by_name.items()}
