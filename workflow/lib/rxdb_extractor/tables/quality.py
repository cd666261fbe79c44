"""Each variable's counts of valid and doubtful values, and the distribution of the valid ones."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from rxdb_extractor.model.dictionary import Entity
from rxdb_extractor.model.meanings import category_labels
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, VALID
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.query.columns import UNEXPLAINED, Column
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.query.run_store import RunStore
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.values import Batch, raw_numbers
from rxdb_extractor.stored.run import StoredRun, open_stored_run
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.documents import Document, to_json
from rxdb_extractor.support.spreadsheet import as_text
from rxdb_extractor.tables.bins import bin_values, leading_digits
from rxdb_extractor.tables.cells import RECORDS, Cells, Key, count_cells
from rxdb_extractor.tables.tally import Tally

# Every value is in exactly one of these.
CLASSES = (
    *("valid", "not_applicable", "missing", "out_of_range", "unlabelled", "unexplained"),
    "no_answer",
)

_STATE_CLASSES = {NOT_APPLICABLE: "not_applicable", MISSING: "missing", UNEXPLAINED: "unexplained"}
_DIFFERENT = "different values"
_IDENTIFIER_NAME = re.compile(r"(^|_)ID|FOLIO|SERIAL|CEDULA|^DNI$", re.IGNORECASE)
# A whole number with this many different values, and this share of the records, tells them apart.
_IDENTIFIER_VALUES, _IDENTIFIER_SHARE = 200, 0.5


def write_quality(root: Path, json_path: Path, csv_path: Path, cores: int) -> None:
    quality = measure_quality(open_stored_run(root), cores)
    json_path.write_bytes(to_json(quality))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    texts, counts = ("entity", "variable", "label", "kind"), ("records", *CLASSES)
    writer.writerow(texts + counts)
    for entry in quality["variables"]:
        writer.writerow([*(as_text(entry[name]) for name in texts), *map(entry.get, counts)])
    csv_path.write_bytes(text.getvalue().encode())


def measure_quality(run: StoredRun, cores: int) -> Document:
    store, variables = RunStore(run.root, run), []
    for table in store.catalog.tables.values():
        columns = store.catalog.variables(table)
        tallies = {column: Tally() for column in columns}
        query = Query(store, table, cores=cores).of(*columns)
        for parts in query.map(partial(_classify_all, columns)) if columns else ():
            for tally, cells in zip(tallies.values(), parts, strict=True):
                tally.add(cells)
        entity = store.catalog.entity(table)
        variables += [
            _describe(entity, stored, tallies[column].cells())
            for stored, column in zip(table.stored, columns, strict=True)
        ]
    of_run = {
        key: getattr(run.manifest, key) for key in ("run_identity", "fingerprint", "complete")
    }
    return of_run | {"variables": variables}


def _classify_all(columns: list[Column], batch: Batch) -> list[Cells]:
    return [_classify(column, count_cells(batch, [column])) for column in columns]


def _classify(column: Column, cells: Cells) -> Cells:
    """Fold each value into its class and, if it is valid, its category or its leading digits."""
    (key,) = cells.keys
    classes = classes_of(column, key)
    buckets = np.zeros(cells.length)
    if not column.is_text:
        buckets[classes == 0] = raw_numbers(key.values)[classes == 0]
        buckets = buckets if column.is_categorical else leading_digits(buckets)
    keys = [
        Key(arrays.from_numbers(own), np.zeros(len(own), np.int8)) for own in (classes, buckets)
    ]
    # A few values that come again in every batch must not add up to many.
    has_many = cells.length > _IDENTIFIER_VALUES
    folded = Cells(
        keys, {RECORDS: cells.sums[RECORDS], _DIFFERENT: np.full(cells.length, has_many * 1.0)}
    )
    return folded.merged() if has_many else folded


def classes_of(column: Column, key: Key) -> Numbers:
    """Each value's place in CLASSES. A later rule overrides an earlier one."""
    classes = np.zeros(len(key.states), np.int32)
    if column.is_categorical:
        is_labelled = Condition(column, tuple(column.labels)).holds_for(key.values)
        classes[~is_labelled] = CLASSES.index("unlabelled")
    if column.stored and not column.is_text:
        numbers, ranges = raw_numbers(key.values), column.stored.variable.ranges
        inside = [(numbers >= float(low)) & (numbers <= float(high)) for low, high in ranges]
        classes[~np.logical_or.reduce(inside or [np.isfinite(numbers)])] = CLASSES.index(
            "out_of_range"
        )
        classes[np.isin(numbers, column.no_answer_codes)] = CLASSES.index("no_answer")
    classes[key.states != VALID] = CLASSES.index("unexplained")
    for state, name in _STATE_CLASSES.items():
        classes[key.states == state] = CLASSES.index(name)
    return classes


def _declared_kind(column: StoredColumn) -> str:
    if column.type == "string":
        return "text"
    return "category" if column.categorical else "quantity"


def _describe(entity: Entity, column: StoredColumn, found: Iterable[Cells]) -> Document:
    counts = Counter(dict.fromkeys(CLASSES, 0))
    valid, different_values = {}, 0
    for cells in found:
        sums = (cells.sums[name].astype(int).tolist() for name in (RECORDS, _DIFFERENT))
        keys = (key.values.to_pylist() for key in cells.keys)
        for place, bucket, records, different in zip(*keys, *sums, strict=True):
            counts[CLASSES[place]] += records
            if CLASSES[place] == "valid":
                valid[bucket] = records
                different_values += different
    kind = _declared_kind(column)
    if kind != "text" and _is_identifier(entity, column, counts["valid"], different_values):
        kind = "identifier"
    distribution = None
    if kind == "category":
        distribution = [
            {"code": code, "label": label, "count": valid.get(code, 0)}
            for code, label in category_labels(column).items()
        ]
    elif kind == "quantity":
        distribution = bin_values(valid, narrowest=int(column.type.startswith("int")))
    return {
        "entity": entity.name,
        "variable": column.variable.name,
        "label": column.variable.label,
        "kind": kind,
        "records": counts.total(),
        **counts,
        "distribution": distribution,
    }


def _is_identifier(entity: Entity, column: StoredColumn, records: int, different: int) -> bool:
    variable = column.variable
    if variable in map(entity.find, (entity.code_variable, entity.label_variable)):
        return True
    if column.categorical:
        return False
    is_distinctive = different > max(_IDENTIFIER_VALUES, _IDENTIFIER_SHARE * records)
    return bool(_IDENTIFIER_NAME.search(variable.name)) or (
        variable.kind == "integer" and is_distinctive
    )
