"""The report's codebook: what each variable is, and the counts that may be shown for it."""

from decimal import Decimal

from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.meanings import category_labels
from rxdb_extractor.model.states import in_range
from rxdb_extractor.model.tables import Contract, StoredColumn
from rxdb_extractor.report.disclosure import protect_variable
from rxdb_extractor.support.documents import Document

DOUBTFUL = ("out_of_range", "unlabelled")


def shown_classes(quality: Document) -> list[str]:
    """The columns of counts. Only a profile that turns masks off leaves a null unexplained."""
    unexplained = ["unexplained"] if any(v["unexplained"] for v in quality["variables"]) else []
    return ["valid", "not_applicable", "missing", *unexplained, "no_answer", *DOUBTFUL]


def describe_variables(contract: Contract, quality: Document, minimum: int) -> dict[str, Document]:
    """By ENTITY.VAR."""
    measured = {(entry["entity"], entry["variable"]): entry for entry in quality["variables"]}
    return {
        f"{table.entity}.{column.variable.name}": _describe(
            column, measured[table.entity, column.variable.name], minimum
        )
        for table in contract.tables + contract.area_tables
        for column in table.stored
    }


def by_entity(contract: Contract, variables: dict[str, Document]) -> list[Document]:
    sections = []
    for table in contract.tables + contract.area_tables:
        own = [variables[f"{table.entity}.{column.variable.name}"] for column in table.stored]
        if own:
            entity = contract.dictionary.entity(table.entity)
            largest = max(n or 0 for variable in own for n in variable["counts"].values())
            names = {"name": entity.name, "label": entity.label, "alias": entity.alias}
            sections.append(names | {"variables": own, "largest": largest})
    return sections


def _describe(column: StoredColumn, measured: Document, minimum: int) -> Document:
    variable, labels = column.variable, category_labels(column)
    if measured["kind"] == "category":
        bars = [bar for bar in measured["distribution"] if _can_be_valid(column, bar["code"])]
        measured = measured | {"distribution": bars}
    return protect_variable(measured, minimum) | {
        "name": variable.name,
        "label": variable.label,
        "alias": variable.alias,
        "documentation": variable.documentation,
        "doubtful": any(measured[name] for name in DOUBTFUL),
        "whole": column.type.startswith("int"),
        "ranges": [list(map(json_number, bounds)) for bounds in variable.ranges],
        "codes": {
            state: json_number(code)
            for state, code in column.states._asdict().items()
            if code is not None
        },
        "no_answer_codes": {
            json_number(code): labels.get(float(code), "") for code in column.no_answer_codes
        },
    }


def _can_be_valid(column: StoredColumn, code: float) -> bool:
    """Any other category is counted in its class, and a bar of 0 would deny its records."""
    number = Decimal(str(code))
    is_inside = not column.variable.ranges or in_range(column.variable, number)
    return is_inside and number not in column.no_answer_codes
