"""Describe an exported table: just its columns, under the names that its files give them."""

from collections.abc import Sequence

from rxdb_extractor.export.request import Request, Written
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, VALID
from rxdb_extractor.query.columns import STATE_LABELS, Column
from rxdb_extractor.query.sample import SAMPLE_WEIGHT
from rxdb_extractor.query.scan import Query
from rxdb_extractor.query.weights import declared_weight
from rxdb_extractor.stored.codebook import describe_column
from rxdb_extractor.support.documents import Document

MASK_LABELS = {VALID: "Valid"} | {state: STATE_LABELS[state] for state in (NOT_APPLICABLE, MISSING)}


def role_of(column: Column) -> str:
    table = column.table
    if column.stored:
        return "variable"
    if column is SAMPLE_WEIGHT:
        return "sample_weight"
    if column.name in table.sequences:
        return "sequence"
    if column.level:
        return "geography"
    return "key" if column.is_text else "mask"


def label_of(column: Column) -> str:
    table, name = column.table, column.name
    match role_of(column):
        case "sample_weight":
            return "Records that this one stands for, with any declared weight"
        case "sequence":
            return f"Sequence number of the {table.sequences[name]}"
        case "geography":
            return f"Full code of the {column.level}"
        case "key":
            sequence = next(key.sequence_field for key in table.keys if key.output_field == name)
            return f"Key of the {table.sequences[sequence]}"
        case "mask":
            return "Whether the variable is valid, not applicable or missing"
    return column.stored.variable.label if column.stored else ""


def weight_of(query: Query) -> Column | None:
    """The column to weight by, which need not have been exported."""
    return (
        SAMPLE_WEIGHT if query.sample else declared_weight(query.store.catalog, query.table).column
    )


def describe_table(
    query: Query, request: Request, written: Written, files: Sequence[str]
) -> Document:
    catalog = query.store.catalog
    entity = catalog.entity(query.table)
    names: dict[Column | None, str] = {c: name for name, c in reversed(written.columns.items())}
    primary_key = catalog.columns(query.table).get((query.table.primary_key or "").upper())
    variables = []
    for name, column in written.columns.items():
        entry: Document = describe_column(column.stored) if column.stored else {}
        entry |= {
            "type": column.type,
            "name": name,
            "source": None if column is SAMPLE_WEIGHT else column.full_name,
            "role": role_of(column),
            "label": label_of(column),
            "mask": names.get(column.mask),
        }
        if entry["role"] == "mask":
            entry["categories"] = [{"code": str(c), "label": t} for c, t in MASK_LABELS.items()]
        if missing := written.missing.get(name):
            entry["missing_values"] = [{"value": v, "code": code} for v, code in missing.items()]
        variables.append(entry)
    return {
        "name": entity.name,
        "parent": entity.parent,
        "label": entity.label,
        "documentation": entity.documentation,
        "format": request.format,
        "files": list(files),
        "rows": written.rows,
        "primary_key": names.get(primary_key),
        "weight_variable": names.get(weight_of(query)),
        "blocked_variables": list(query.table.blocked_variables),
        "variables": variables,
    }
