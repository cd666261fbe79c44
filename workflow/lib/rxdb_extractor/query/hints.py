"""Notes on a condition that no record can meet, whose empty result would mislead."""

import difflib
from collections.abc import Iterator
from dataclasses import replace

from rxdb_extractor.model.wording import plain
from rxdb_extractor.query.areas import is_private
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.conditions import Condition, Operand, Range
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import trimmed

_NEAREST = 3
# Each costs a pass over the column.
_MAX_CHECKED = 5


def unmet_notes(query: Query, condition: Condition) -> Iterator[str]:
    """For each value that the dictionary does not know, and that no record has either."""
    column = condition.column
    if column.stored is None:
        return
    records = Query(query.store, column.table, scopes=query.scopes, cores=query.cores)
    is_area = not is_private(query.store.catalog, column.table.entity) and (
        query.store.catalog.entity(column.table).selectable
    )
    # Only an area's text is shown. Any other could be a person's.
    known = dict.fromkeys(column.labels)
    if column.is_text and is_area and condition.codes:
        known |= dict.fromkeys(trimmed(records.distinct(column)).to_pylist())
    doubtful = [Condition(column, (code,)) for code in condition.codes if code not in known]
    doubtful += [Condition(column, ranges=(span,)) for span in condition.ranges]
    for part in [part for part in doubtful if _is_undeclared(part)][:_MAX_CHECKED]:
        if not replace(records, conditions=[part]).count():
            wanted = _as_text(part)
            effect = "so it excludes nothing" if condition.negated else "so no record can meet it"
            advice = _nearest(column, part, list(known))
            yield f"{condition.written}: {column.name} is never {wanted}, {effect}.{advice}"


def _is_undeclared(part: Condition) -> bool:
    column = part.column
    if column.is_text or column.stored is None:
        return bool(part.codes)
    low, high = _ends(part)
    if column.is_categorical or not column.stored.variable.ranges:
        known = [(float(code), float(code)) for code in column.labels if column.is_categorical]
    else:
        known = [(float(a), float(b)) for a, b in column.stored.variable.ranges]
    return bool(known) and not any(a <= high and low <= b for a, b in known)


def _ends(part: Condition) -> tuple[float, float]:
    span = part.ranges[0] if part.ranges else Range(part.codes[0], part.codes[0])
    low = float("-inf" if span.low is None else span.low)
    high = float("inf" if span.high is None else span.high)
    return low + 1e-9 * (not span.includes_low), high - 1e-9 * (not span.includes_high)


def _as_text(part: Condition) -> str:
    return "in that range" if part.ranges else repr(part.codes[0])


def _nearest(column: Column, part: Condition, known: list[Operand]) -> str:
    if column.is_text:
        by_plain = {plain(str(text)): text for text in known}
        by_plain |= {plain(label): code for code, label in column.labels.items()}
        close = difflib.get_close_matches(plain(str(part.codes[0])), by_plain, _NEAREST, 0.4)
        near = list(dict.fromkeys(by_plain[text] for text in close)) or known[:_NEAREST]
    elif column.is_categorical:
        low, high = _ends(part)
        near = sorted(known, key=lambda code: max(low - float(code), float(code) - high))
        near = sorted(near[:_NEAREST])
    else:
        ranges = column.stored.variable.ranges if column.stored else ()
        return f" Its values run from {' and '.join(f'{a:f} to {b:f}' for a, b in ranges)}."
    shown = [f"{n!r} ({column.labels[n]})" if n in column.labels else repr(n) for n in near]
    return f" The nearest values are {', '.join(shown)}." if shown else ""
