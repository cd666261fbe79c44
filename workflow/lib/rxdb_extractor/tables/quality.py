"""Each variable's counts of valid and doubtful values, and the distribution of the valid ones."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rxdb_extractor.model.columns import ColumnRef
from rxdb_extractor.model.dictionary import Entity
from rxdb_extractor.model.meanings import category_labels
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.stored.run import StoredRun, open_stored_run
from rxdb_extractor.support import sql
from rxdb_extractor.support.documents import Document, to_json
from rxdb_extractor.support.spreadsheet import as_text
from rxdb_extractor.tables.aggregation import UNEXPLAINED, Query, aggregating
from rxdb_extractor.tables.bins import LEADING_DIGITS, bin_values

# Every value is in exactly one of these.
CLASSES = ("valid", "not_applicable", "missing", "out_of_range", "unlabelled", "unexplained")

_STATE_CLASSES = {NOT_APPLICABLE: "not_applicable", MISSING: "missing", UNEXPLAINED: "unexplained"}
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
    variables = []
    with aggregating(run, cores) as aggregator:
        for table in run.contract.area_tables + run.contract.tables:
            entity = run.contract.dictionary.entity(table.entity)
            queries = [
                Query([ColumnRef(table, column.variable.name, column)], keep=_classifying(column))
                for column in table.stored
            ]
            for column, kept in zip(table.stored, aggregator.count(table, queries), strict=True):
                cells = aggregator.fetch(
                    f"SELECT class, bucket, sum(records), sum(different) FROM {kept} GROUP BY ALL"
                )
                variables.append(_describe(entity, column, cells))
    of_run = {
        key: getattr(run.manifest, key) for key in ("run_identity", "fingerprint", "complete")
    }
    return of_run | {"variables": variables}


def _classifying(column: StoredColumn) -> str:
    """SQL that folds the count of each value into few rows, however many values there are."""
    variable = column.variable
    cases = [f"WHEN state0 = {state} THEN '{name}'" for state, name in _STATE_CLASSES.items()]
    if column.type != "string":
        ranges = [
            f"value0 BETWEEN {sql.literal(low)} AND {sql.literal(high)}"
            for low, high in variable.ranges
        ]
        cases.append(f"WHEN NOT ({' OR '.join(ranges) or 'isfinite(value0)'}) THEN 'out_of_range'")
    if column.categorical:
        cases.append(f"WHEN NOT {sql.among('value0', category_labels(column))} THEN 'unlabelled'")
    buckets = {"text": "NULL", "category": "value0", "quantity": LEADING_DIGITS}
    return (
        f"SELECT class, if(class = 'valid', {buckets[_declared_kind(column)]}, NULL) AS bucket, "
        "sum(records) AS records, count(*) AS different "
        f"FROM (SELECT *, CASE {' '.join(cases)} ELSE 'valid' END AS class FROM cells) GROUP BY ALL"
    )


def _declared_kind(column: StoredColumn) -> str:
    if column.type == "string":
        return "text"
    return "category" if column.categorical else "quantity"


def _describe(entity: Entity, column: StoredColumn, cells: Iterable[tuple[Any, ...]]) -> Document:
    counts = Counter(dict.fromkeys(CLASSES, 0))
    valid, different_values = {}, 0
    for name, bucket, records, different in cells:
        counts[name] += records
        if name == "valid":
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
