"""Show categories by their labels, and leave a quantity only its answers."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.meanings import Value
from rxdb_extractor.query.codes import bare
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import Batch, is_answer, raw_numbers, trimmed
from rxdb_extractor.support import arrays


class Labeller:
    """Gives every batch of a query the same categories, in the order of their codes."""

    def __init__(self, query: Query, *, ordered: bool = False) -> None:
        """Reads the categorical columns once, to find the codes that have no label."""
        self._query, self._ordered = query, ordered
        categorical = [column for column in query.columns.values() if column.is_categorical]
        present: dict[Column, set[Value]] = {column: set() for column in categorical}

        def codes_in(batch: Batch) -> list[list[Value]]:
            return [_comparable(batch.values[c].distinct()).to_pylist() for c in present]

        for found in query.of(*present, masks=False).map(codes_in) if present else ():
            for codes, more in zip(present.values(), found, strict=True):
                codes.update(code for code in more if code is not None and code == code)
        self._categories = {c: _categories(c, codes) for c, codes in present.items()}
        self.schema = pa.schema(map(self._field, query.schema, query.columns.values()))

    def to_arrow(self, batch: Batch) -> pa.RecordBatch:
        columns = []
        for column in self._query.columns.values():
            values = batch.values[column]
            if column in self._categories:
                codes, names = self._categories[column]
                places = values._replace(array=pc.index_in(_comparable(values.array), codes))
                columns.append(
                    pa.DictionaryArray.from_arrays(
                        places.expanded(), names, ordered=self._ordered, safe=False
                    )
                )
                continue
            if column.no_answer_codes:
                answers = is_answer(column, values.array)
                values = values._replace(
                    array=arrays.from_numbers(raw_numbers(values.array), answers)
                )
            columns.append(values.expanded())
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def read_all(self) -> pa.Table:
        batches = list(self._query.map(self.to_arrow))
        # An empty table still needs one batch, to carry the categories.
        return pa.Table.from_batches(batches or [self.to_arrow(self._query.no_rows())])

    def _field(self, field: pa.Field, column: Column) -> pa.Field:
        if column in self._categories:
            categories = pa.dictionary(pa.int32(), pa.string(), self._ordered)
            return field.with_type(categories).with_nullable(
                field.nullable or column.type == "double"
            )
        return field.with_nullable(field.nullable or bool(column.no_answer_codes))


def labels_of(column: Column, values: pa.Array) -> pa.Array:
    """The dictionary's label for each value, or null."""
    labels = {code: label for code, label in column.labels.items() if label}
    places = pc.index_in(_comparable(values), codes_array(column, labels))
    return arrays.from_texts(list(labels.values())).take(places)


def codes_array(column: Column, codes: Iterable[Value]) -> pa.Array:
    if column.is_text:
        return arrays.from_texts([str(code) for code in codes])
    return arrays.from_numbers(np.array(list(codes), column.type))


def _comparable(values: pa.Array) -> pa.Array:
    return trimmed(values) if values.type == pa.string() else values


def _categories(column: Column, present: set[Value]) -> tuple[pa.Array, pa.Array]:
    """The codes, and a different name for each. A shared label gains its code."""
    uses = Counter(column.labels.values())
    wanted = {
        code: label if uses[label] == 1 else f"{label} ({code})"
        for code, label in column.labels.items()
        if label
    }
    wanted |= {code: str(code) for code in sorted(present) if code not in wanted}
    codes_by_name: dict[str, Value] = {}
    for code, name in wanted.items():
        while name in codes_by_name:
            name = f"{name} ({code})"
        codes_by_name[name] = code
    names = {code: name for name, code in codes_by_name.items()}
    codes = sorted(names)
    if column.is_text and all(str(code).isdecimal() for code in codes if code):
        # As text, 10 would come before 5.
        codes.sort(key=lambda code: (len(bare(str(code))), bare(str(code))))
    return codes_array(column, codes), arrays.from_texts([names[code] for code in codes])
