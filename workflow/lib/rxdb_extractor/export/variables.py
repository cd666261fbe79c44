"""Columns as Stata and SPSS hold them: with value labels, and with their masks folded in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.meanings import Value, category_labels
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, States
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.query.columns import Columns
from rxdb_extractor.support.arrays import Numbers

_STATE_LABELS = {NOT_APPLICABLE: "Not applicable", MISSING: "Missing"}
_STATA_TAGS = {NOT_APPLICABLE: "a", MISSING: "b"}
# Stata keeps the largest 32-bit integers for its missing values.
_MAX_STATA_INTEGER = 2_147_483_620
_MAX_EXACT_DOUBLE = 2**53


class State(NamedTuple):
    """Not applicable or missing, and the rows that are."""

    mask: int
    code: Value
    label: str
    rows: Numbers


class Described(NamedTuple):
    values: pa.ChunkedArray
    labels: dict[Value, str]
    states: list[State]


class Variable(NamedTuple):
    """What a writer takes. `missing` lists the cells that stand for a state."""

    cells: Any
    labels: dict[Value, str]
    missing: list[Value]


def describe(rows: pa.Table, columns: Columns) -> Iterator[tuple[str, Described]]:
    """The masks of numbers become their states. Text has none, so its masks stay columns."""
    names = {(column.table, column.name): name for name, column in columns.items()}
    values = {name: _exact(rows[name]) for name in columns}
    masks = {
        name: names[column.table, column.mask.name]
        for name, column in columns.items()
        if column.mask and values[name].type != pa.string()
    }
    for name, stored in ((name, column.stored) for name, column in columns.items()):
        if name in masks.values():
            continue
        labels: dict[Value, str] = {}
        states = []
        if stored and (values[name].type != pa.string() or stored.categorical):
            labels = category_labels(stored)
        if stored and name in masks:
            states = _states(stored, values[name], rows[masks[name]].to_numpy())
        yield name, Described(values[name], labels, states)


def _exact(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Integers that both programs would round become text."""
    too_long = values.type == pa.int64() and _magnitude(values) > _MAX_EXACT_DOUBLE
    return values.cast(pa.string()) if too_long else values


def _states(stored: StoredColumn, values: pa.ChunkedArray, mask: Numbers) -> list[State]:
    """Each has the dictionary's code and label for it, or else an unused number and our words."""
    codes: dict[int, Any] = {s: json_number(n) for s, n in stored.states.codes_by_mask.items()}
    for state in _STATE_LABELS:
        if state not in codes and (mask == state).any():
            codes[state] = int(min(0, pc.min(values).as_py() or 0, *codes.values())) - 1
    labels = category_labels(stored._replace(states=States()))
    return [
        State(state, code, labels.get(code) or _STATE_LABELS[state], mask == state)
        for state, code in codes.items()
    ]


def for_stata(column: Described) -> Variable:
    """States become .a and .b. Stata labels only those and whole numbers."""
    values = column.values
    if values.type == pa.string():
        return Variable(_texts(values), {}, [])
    fits = pa.types.is_integer(values.type) and _magnitude(values) <= _MAX_STATA_INTEGER
    values = values.cast(pa.int32() if fits else pa.float64())
    labels: dict[Value, str] = {
        int(code): label
        for code, label in column.labels.items()
        if code == int(code) and abs(int(code)) <= _MAX_STATA_INTEGER
    }
    labels |= {_STATA_TAGS[state.mask]: state.label for state in column.states}
    tags: list[Value] = [_STATA_TAGS[state.mask] for state in column.states]
    if values.null_count == 0:
        return Variable(values.to_numpy(), labels, tags)
    # Tags are text among numbers, so the cells are objects: one for each distinct value.
    distinct = pc.unique(values)
    cells = np.array(distinct.to_pylist(), object)[pc.index_in(values, distinct).to_numpy()]
    for state in column.states:
        cells[state.rows] = _STATA_TAGS[state.mask]
    return Variable(pd.Series(cells, dtype=object), labels, tags)


def for_spss(column: Described) -> Variable:
    """States get their codes back, declared as user-missing. SPSS has only doubles."""
    if column.values.type == pa.string():
        return Variable(_texts(column.values), column.labels, [])
    cells = column.values.to_numpy().astype(np.float64)
    for state in column.states:
        cells[state.rows] = state.code
    state_labels = {state.code: state.label for state in column.states}
    return Variable(cells, column.labels | state_labels, list(state_labels))


def _texts(values: pa.ChunkedArray) -> Any:
    return values.fill_null("").to_pandas()


def _magnitude(integers: pa.ChunkedArray) -> int:
    extremes: dict[str, int | None] = pc.min_max(integers).as_py()
    return max(abs(value or 0) for value in extremes.values())
