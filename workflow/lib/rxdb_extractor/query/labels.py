"""Show categories by their labels, and leave a quantity only its answers."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.meanings import Value
from rxdb_extractor.query.codes import bare
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import Batch, Values, is_answer, raw_numbers, trimmed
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
        categories = {c: _categories(c, codes) for c, codes in present.items()}
        self._codes = {column: codes for column, (codes, _) in categories.items()}
        self.names = {column: names for column, (_, names) in categories.items()}
        self.schema = pa.schema(map(self._field, query.schema, query.columns.values()))

    def values(self, column: Column, batch: Batch) -> Values:
        """A category's place among the column's `names`, or else a quantity's answers."""
        values = batch.values[column]
        if column in self.names:
            return values._replace(
                array=pc.index_in(_comparable(values.array), self._codes[column])
            )
        if column.no_answer_codes:
            answers = is_answer(column, values.array)
            return values._replace(array=arrays.from_numbers(raw_numbers(values.array), answers))
        return values

    def to_arrow(self, batch: Batch) -> pa.RecordBatch:
        columns = []
        for column in self._query.columns.values():
            array = self.values(column, batch).expanded()
            if column in self.names:
                array = pa.DictionaryArray.from_arrays(
                    array, self.names[column], ordered=self._ordered, safe=False
                )
            columns.append(array)
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def read_all(self) -> pa.Table:
        batches = list(self._query.map(self.to_arrow))
        # An empty table still needs one batch, to carry the categories.
        return pa.Table.from_batches(batches or [self.to_arrow(self._query.no_rows())])

    def _field(self, field: pa.Field, column: Column) -> pa.Field:
        if column in self.names:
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


def distinct_names(
    labels: Mapping[Value, str], unlabelled: Iterable[Value] = ()
) -> dict[Value, str]:
    """A different name for each code. A label that several share gains its code."""
    uses = Counter(labels.values())
    wanted = {
        code: label if uses[label] == 1 else f"{label} ({code})"
        for code, label in labels.items()
        if label
    }
    wanted |= {code: str(code) for code in unlabelled if code not in wanted}
    codes_by_name: dict[str, Value] = {}
    for code, name in wanted.items():
        while name in codes_by_name:
            name = f"{name} ({code})"
        codes_by_name[name] = code
    return {code: name for name, code in codes_by_name.items()}


def _categories(column: Column, present: set[Value]) -> tuple[pa.Array, pa.Array]:
    """The codes in order, and their names."""
    names = distinct_names(column.labels, sorted(present))
    codes = sorted(names)
    if column.is_text and all(str(code).isdecimal() for code in codes if code):
        # As text, 10 would come before 5.
        codes.sort(key=lambda code: (len(bare(str(code))), bare(str(code))))
    return codes_array(column, codes), arrays.from_texts([names[code] for code in codes])
