"""Which controls may show their figure, so that none gives away a count that the page hides.

The figures that are shown would stay the same if records moved between a variable's hidden counts.
So no sum or difference of them, however many they are, can tell those counts apart.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, VALID
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import UNEXPLAINED, Column
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.syntax import parse_conditions
from rxdb_extractor.report.disclosure import is_small
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.cells import Key
from rxdb_extractor.tables.quality import CLASSES, classes_of

# One name for all the columns that tell where a record is: an area's own, sequences and keys.
_PLACE = "place"


class _Reach(NamedTuple):
    """How a condition meets the counts that the page has for its variable."""

    variable: str
    splits_hidden: bool = False
    takes_whole_counts: bool = False
    takes_everything: bool = False


class _Figure(NamedTuple):
    reaches: list[_Reach]
    # Whether a reader could add it up from the page's own counts.
    repeats_page: bool
    is_small: bool
    tells_hidden: bool


def hidden_figures(
    results: Sequence[Document],
    catalog: Catalog,
    variables: Mapping[str, Document],
    rows: Mapping[str, int | None],
    minimum: int,
) -> list[bool]:
    """For each result of controls.json, whether to hide its figure.

    `variables` are as the page shows them, by ENTITY.VAR. `rows` has None for a hidden total.
    """
    figures = [_figure(own, catalog, variables, rows[own["entity"]], minimum) for own in results]
    # A small figure is one more hidden count, which other figures on its variables could give.
    guarded: set[str] = set()
    for figure in figures:
        is_protected = any(r.splits_hidden and r.variable != _PLACE for r in figure.reaches)
        if figure.is_small and not is_protected:
            deciding = {reach.variable for reach in figure.reaches if not reach.takes_everything}
            guarded |= deciding - {_PLACE} or deciding
    return [
        figure.is_small
        or figure.tells_hidden
        or (not figure.repeats_page and any(r.variable in guarded for r in figure.reaches))
        for figure in figures
    ]


def _figure(
    result: Document,
    catalog: Catalog,
    variables: Mapping[str, Document],
    rows: int | None,
    minimum: int,
) -> _Figure:
    table, expected = catalog.table(result["entity"]), result["expected"]
    try:
        conditions = parse_conditions(catalog, table, result["where"])
    except RxdbError:
        # Release 0.1.0 accepted conditions that are now written otherwise.
        return _Figure([], repeats_page=False, is_small=False, tells_hidden=True)
    reaches = [_reach(catalog, condition, variables) for condition in conditions]
    if result["weight"]:
        # A sum of values is a sum of counts, each times its value.
        name = _variable_of(catalog, catalog.find(table, result["weight"])).full_name
        has_hidden = name in variables and None in _counts(variables[name]).values()
        reaches.append(_Reach(name, splits_hidden=has_hidden, takes_everything=True))
    tells_hidden = rows is None or any(reach.splits_hidden for reach in reaches)
    repeats_page = (
        {condition.column.table for condition in conditions} == {table}
        and len({reach.variable for reach in reaches}) == 1
        and all(reach.takes_whole_counts for reach in reaches)
    )
    others = 0 if result["weight"] else (rows or 0) - expected
    small = is_small(expected, minimum) or is_small(others, minimum)
    return _Figure(reaches, repeats_page, small, tells_hidden)


def _variable_of(catalog: Catalog, column: Column) -> Column:
    """The column itself, or the variable whose mask it is."""
    masked = () if column.stored else catalog.variables(column.table)
    return next((variable for variable in masked if variable.mask == column), column)


def _counts(variable: Document) -> dict[int | str, int | None]:
    """The parts of a variable's total that are not 0: bars by their number, classes by name."""
    counts = dict(variable["counts"]) | dict(enumerate(bar["count"] for bar in variable["bars"]))
    if variable["bars"]:
        del counts["valid"]
    return {part: count for part, count in counts.items() if count != 0}


def _reach(catalog: Catalog, condition: Condition, variables: Mapping[str, Document]) -> _Reach:
    column = _variable_of(catalog, condition.column)
    if column.full_name not in variables:
        return _Reach(_PLACE)
    variable, entity = variables[column.full_name], catalog.entity(column.table)
    counts = _counts(variable)
    hidden = [part for part, count in counts.items() if count is None]
    names_place = column.name in (entity.code_variable, entity.label_variable)
    if names_place or catalog.is_of_areas(column.table):
        return _Reach(_PLACE, splits_hidden=len(hidden) > 1)
    if column.is_text or column != condition.column:
        return _Reach(column.full_name, splits_hidden=len(hidden) > 1)
    outcomes = _outcomes(condition, variable["bars"])
    return _Reach(
        column.full_name,
        splits_hidden=len(set().union(*(outcomes.get(p, {True, False}) for p in hidden))) > 1,
        takes_whole_counts=all(len(outcomes.get(part, ())) == 1 for part in counts),
        takes_everything=all(outcomes.get(part) == {True} for part in counts),
    )


def _outcomes(condition: Condition, bars: Sequence[Document]) -> dict[int | str, set[bool]]:
    """Whether the condition holds, fails or may do either for the values in each bar and class."""
    column = condition.column
    numbers = _trial_values(condition, bars)
    nulls = [NOT_APPLICABLE, MISSING, UNEXPLAINED] if column.mask else [column.null_state]
    states = np.array([VALID] * len(numbers) + nulls, np.int8)
    numbers = np.pad(numbers, (0, len(nulls)))
    values = arrays.from_numbers(numbers, states == VALID)
    holds = condition.holds_for(values, states if column.mask else None)
    classes = classes_of(column, Key(values, states))
    outcomes: dict[int | str, set[bool]] = {}
    for place, bar, held in zip(classes, _bars_of(column, numbers, bars), holds, strict=True):
        part = bar if bars and CLASSES[place] == "valid" else CLASSES[place]
        outcomes.setdefault(part, set()).add(bool(held))
    return outcomes


def _trial_values(condition: Condition, bars: Sequence[Document]) -> Numbers:
    """Each value at which the condition, the class or the bar changes, and those beside it."""
    column = condition.column
    ranges = [*condition.ranges, *(column.stored.variable.ranges if column.stored else ())]
    edges = np.array(
        [
            *(*condition.codes, *column.labels, *column.no_answer_codes),
            *(end for span in ranges for end in span[:2] if end is not None),
            *(bar[end] for bar in bars if "low" in bar for end in ("low", "below")),
            0,
        ],
        float,
    )
    if column.type == "double":
        beside = [np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), [np.nan]]
    else:
        edges = np.floor(edges)
        beside = [edges - 1, edges + 1]
    return np.unique(np.concatenate([edges, *beside]))


def _bars_of(column: Column, numbers: Numbers, bars: Sequence[Document]) -> list[int]:
    """The number of each value's bar, or a number that no bar has."""
    if column.is_categorical:
        by_code = {float(bar["code"]): number for number, bar in enumerate(bars)}
        return [by_code.get(value, -1) for value in numbers.tolist()]
    edges = [bar["low"] for bar in bars] + [bar["below"] for bar in bars[-1:]]
    return [int(n) - 1 for n in np.searchsorted(np.array(edges, float), numbers, side="right")]
