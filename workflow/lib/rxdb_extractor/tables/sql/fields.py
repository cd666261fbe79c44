"""The columns of an entity's view: its answers, and on request their codes and labels."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Key, Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.labels import labels_of
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch, Values, is_answer, is_present, raw_numbers
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.tables.headings import area_names

# DuckDB takes it for plain text, and looks at each different text once.
_REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())


class Field(NamedTuple):
    """`make` gives its values for a batch that has the columns that it `needs`."""

    name: str
    type: pa.DataType
    needs: list[Column]
    make: Callable[[Batch], pa.Array]


class KeyNumbers:
    """Gives `<scope code>:<sequence>` as one number, which is equal where the texts are."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._scopes: dict[str, int] = {}
        self._unused = count(step=1 << 32)

    def field(self, table: Table, key: Key) -> Field:
        names = (self._catalog.contract.scope_field, key.sequence_field)
        scope, sequence = (self._catalog.find(table, name) for name in names)

        def make(batch: Batch) -> pa.Array:
            scopes = batch.values[scope].each(self._numbers_of)
            return arrays.from_numbers(scopes + batch.values[sequence].each(raw_numbers))

        return Field(key.output_field, pa.int64(), [scope, sequence], make)

    def _numbers_of(self, codes: pa.Array) -> Numbers:
        encoded = codes.dictionary_encode()
        numbers = map(self._scopes.setdefault, encoded.dictionary.to_pylist(), self._unused)
        return np.fromiter(numbers, np.int64).take(raw_numbers(encoded.indices))


def fields_of(
    store: Store, table: Table, words: Iterable[str], keys: KeyNumbers | None
) -> list[Field]:
    """The table's columns without its masks, and then those that the upper-case words ask for."""
    own = store.catalog.columns(table)
    masks = {stored.mask for stored in table.stored}
    fields = {n: _answers(c.name, c) for n, c in own.items() if c.name not in masks}
    if keys:
        fields |= {key.output_field.upper(): keys.field(table, key) for key in table.keys}
    for word in sorted(set(words) - fields.keys()):
        stem, _, ending = word.rpartition("_")
        if found := _find(store.catalog, table, word):
            fields[word] = _answers(*found)
        elif ending in ("CODE", "LABEL") and (found := _find(store.catalog, table, stem)):
            name, column = f"{found[0]}_{ending.lower()}", found[1]
            if column.stored or column.level:
                is_code = ending == "CODE"
                fields[word] = _codes(name, column) if is_code else _labels(name, column, store)
    return list(fields.values())


def _find(catalog: Catalog, table: Table, word: str) -> tuple[str, Column] | None:
    """`VAR` of the table, or `ENTITY_VAR` of an ancestor, as it is spelt and with its column."""
    if column := catalog.columns(table).get(word):
        return column.name, column
    for ancestor in catalog.lineage(table)[1:]:
        prefix = f"{ancestor.entity.upper()}_"
        column = catalog.columns(ancestor).get(word.removeprefix(prefix))
        # Its keys are left out, as the table has them under their own names.
        if word.startswith(prefix) and column and column.stored:
            return f"{ancestor.entity}_{column.name}", column
    return None


def _answers(name: str, column: Column) -> Field:
    def make(batch: Batch) -> pa.Array:
        values = batch.values[column]
        if column.level:
            return _repeated(values)
        if column.no_answer_codes or column.type == "double":
            answers = is_answer(column, values.array)
            values = values._replace(array=arrays.from_numbers(raw_numbers(values.array), answers))
        return values.expanded()

    kind = _REPEATED_TEXT if column.level else pa.type_for_alias(column.type)
    return Field(name, kind, [column], make)


def _codes(name: str, column: Column) -> Field:
    if column.is_text or column.stored is None:
        return _answers(name, column)
    codes = column.stored.states.codes_by_mask
    kind, number = (pa.float64(), float) if column.type == "double" else (pa.int64(), int)

    def make(batch: Batch) -> pa.Array:
        values = batch.values[column]
        numbers, present = raw_numbers(values.array).astype(number), is_present(values.array)
        known = present.copy()
        for state, code in codes.items():
            if (found := ~present & (_states(column, batch) == state)).any():
                numbers[found], known[found] = number(code), True
        return values._replace(array=arrays.from_numbers(numbers, known)).expanded()

    return Field(name, kind, _with_mask(column), make)


def _labels(name: str, column: Column, store: Store) -> Field:
    """A code without a label stands for itself, so that grouping by labels does not pool such."""
    names = cache(partial(area_names, Query(store, column.table), column))

    def make(batch: Batch) -> pa.Array:
        values = batch.values[column]
        encoded = values.array.dictionary_encode()
        codes, places = encoded.dictionary, raw_numbers(encoded.indices)
        if (areas := names()) is None:
            labels = labels_of(column, codes)
        else:
            labels = areas["name"].take(pc.index_in(codes, areas["code"])).combine_chunks()
        labels = pc.coalesce(labels.cast(pa.string()), codes.cast(pa.string()))
        if encoded.null_count:
            states = _states(column, batch)
            texts = [column.state_labels.get(n, f"State {n}") for n in range(states.max() + 1)]
            labels = pa.concat_arrays([labels, arrays.from_texts(texts)])
            places = np.where(is_present(values.array), places, len(codes) + states)
        return _repeated(Values(labels, values.spread(places)))

    return Field(name, _REPEATED_TEXT, _with_mask(column), make)


def _with_mask(column: Column) -> list[Column]:
    return [column, column.mask] if column.mask else [column]


def _states(column: Column, batch: Batch) -> Numbers:
    """What each null of the column's array means."""
    if column.mask:
        return arrays.to_numbers(batch.values[column.mask].array).astype(np.int32)
    return np.full(len(batch.values[column].array), column.null_state, np.int32)


def _repeated(values: Values) -> pa.Array:
    if values.positions is None:
        return values.array.dictionary_encode()
    places = arrays.from_numbers(values.positions.astype(np.int32, copy=False))
    return pa.DictionaryArray.from_arrays(places, values.array, safe=False)
