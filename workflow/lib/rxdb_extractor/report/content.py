"""What the report says. The template gets nothing that it may not show."""

from collections import Counter

import pyarrow.parquet as pq

from rxdb_extractor.model.dictionary import Entity, json_number
from rxdb_extractor.model.findings import Finding, code_findings
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.report.disclosure import is_small, minimum_cell, protect_variable
from rxdb_extractor.slices.folder import read_report
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.run import StoredRun
from rxdb_extractor.support.documents import Document, read_json
from rxdb_extractor.tables.bins import bin_values
from rxdb_extractor.tables.quality import CLASSES

_MAX_CONTROLS = 500
_FROM_MANIFEST = (
    *("status", "complete", "database_name", "selection_entity", "partition_count", "left_out"),
    *("fingerprint", "source_hash", "extractor_version", "run_identity"),
)
_CHECK_MEANINGS = {
    "source_count": "The written rows are as many as the source counts",
    "count": "The rows are as many as the inventory expects, where it gives a count",
    "unique": "Every record has a key of its own",
    "fk": "Every record belongs to a record of its ancestor",
}


def gather_content(run: StoredRun, quality: Document) -> Document:
    dictionary = run.contract.dictionary
    minimum = minimum_cell(dictionary)
    measured = {(entry["entity"], entry["variable"]): entry for entry in quality["variables"]}
    unexplained = any(entry["unexplained"] for entry in measured.values())
    return {key: getattr(run.manifest, key) for key in _FROM_MANIFEST} | {
        "label": dictionary.label,
        "minimum": minimum,
        "areas": run.manifest.coverage.areas,
        "hierarchy": [_level(run, entity, minimum) for entity in dictionary.entities],
        "findings": _findings(run),
        "checks": _checks(run),
        "controls": _controls(run, minimum),
        "sizes": _partition_sizes(run, minimum),
        "classes": [name for name in CLASSES if unexplained or name != "unexplained"],
        "codebook": _codebook(run.contract, measured, minimum),
    }


def _level(run: StoredRun, entity: Entity, minimum: int) -> Document:
    contract = run.contract
    tables = {table.entity: table for table in contract.tables + contract.area_tables}
    table, records = tables.get(entity.name), run.manifest.coverage.records.get(entity.name)
    level = {
        "name": entity.name,
        "label": entity.label,
        "depth": len(contract.dictionary.lineage(entity.name)) - 1,
        "weight": entity.weight_variable,
        "variables": len(table.stored) if table else None,
        "stored_as": "records" if records else "areas" if table else None,
        "in_source": None,
    }
    if records:
        extracted, total = records.extracted, records.in_source
        hides_total = total is None or is_small(total - extracted, minimum)
        level["records"] = None if is_small(extracted, minimum) else extracted
        level["in_source"] = None if hides_total or level["records"] is None else total
    elif table:
        level["records"] = pq.read_metadata(run.files(table)[0]).num_rows
    return level


def _findings(run: StoredRun) -> list[Finding]:
    if run.manifest.findings is not None:
        return run.manifest.findings
    # Version 0.1 recorded none, but its runs hold what the codes mean.
    return code_findings(run.contract.columns, run.manifest.in_range_codes)


def _checks(run: StoredRun) -> list[Document]:
    """Partitions share their checks, and a run has a manifest only if each passed them all."""
    entities: dict[str, dict[str, None]] = {}
    for check in read_report(run.root / run.partitions[0].folder).checks:
        entities.setdefault(check.name.partition(":")[0], {})[check.entity] = None
    checks = [
        {"meaning": meaning, "entities": list(entities[kind])}
        for kind, meaning in _CHECK_MEANINGS.items()
        if kind in entities
    ]
    if scoped := run.manifest.key_uniqueness.entities:
        checks.append({"meaning": "No two partitions share a key", "entities": scoped})
    return checks


def _controls(run: StoredRun, minimum: int) -> Document | None:
    if not run.manifest.controls:
        return None
    results = read_json(run.root / layout.CONTROLS)["controls"]
    results.sort(key=lambda result: result["status"] == "pass")
    rows = [
        {key: result[key] for key in ("entity", "where", "weight", "status")}
        | {"expected": None if 0 < result["expected"] < minimum else result["expected"]}
        for result in results[:_MAX_CONTROLS]
    ]
    return dict(run.manifest.controls) | {"rows": rows, "more": len(results) - len(rows)}


def _partition_sizes(run: StoredRun, minimum: int) -> Document:
    records = run.manifest.coverage.records
    entity = max(records, key=lambda name: records[name].extracted)
    sizes: Counter[float] = Counter(partition.row_counts[entity] for partition in run.partitions)
    return {"entity": entity, "bars": bin_values(sizes, narrowest=minimum)}


def _codebook(
    contract: Contract, measured: dict[tuple[str, str], Document], minimum: int
) -> list[Document]:
    sections = []
    for table in contract.tables + contract.area_tables:
        variables = [
            {
                "name": variable.name,
                "label": variable.label,
                "alias": variable.alias,
                "documentation": variable.documentation,
                "whole": arrow_type.startswith("int"),
                "ranges": [list(map(json_number, bounds)) for bounds in variable.ranges],
                "codes": {
                    state: json_number(code)
                    for state, code in states._asdict().items()
                    if code is not None
                },
            }
            | protect_variable(measured[table.entity, variable.name], minimum)
            for variable, arrow_type, _, states, *_ in table.stored
        ]
        if variables:
            label = contract.dictionary.entity(table.entity).label
            sections.append({"name": table.entity, "label": label, "variables": variables})
    return sections
