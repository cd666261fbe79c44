"""What the report says. The template gets nothing that it may not show."""

from collections import Counter

import pyarrow.parquet as pq

from rxdb_extractor.model.dictionary import Entity
from rxdb_extractor.model.findings import Finding, code_findings
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.report.control_figures import hidden_figures
from rxdb_extractor.report.disclosure import is_small, minimum_cell
from rxdb_extractor.report.variables import DOUBTFUL, by_entity, describe_variables, shown_classes
from rxdb_extractor.slices.folder import read_report
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.citation import cite
from rxdb_extractor.stored.run import StoredRun
from rxdb_extractor.support.documents import Document, read_json
from rxdb_extractor.tables.bins import bin_values

_MAX_CONTROLS = 500
_FROM_MANIFEST = (
    *("status", "complete", "database_name", "selection_entity", "partition_count", "left_out"),
    *("fingerprint", "source_hash", "extractor_version", "run_identity", "study"),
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
    variables = describe_variables(run.contract, quality, minimum)
    hierarchy = [_level(run, entity, minimum) for entity in dictionary.entities]
    return {key: getattr(run.manifest, key) for key in _FROM_MANIFEST} | {
        "title": run.manifest.study.title or dictionary.label or run.manifest.database_name,
        "citation": cite(run, minimum),
        "minimum": minimum,
        "areas": run.manifest.coverage.areas,
        "falls_short": run.manifest.coverage.falls_short,
        "hierarchy": hierarchy,
        "findings": _findings(run),
        "checks": _checks(run),
        "controls": _controls(run, variables, hierarchy, minimum),
        "sizes": _partition_sizes(run, minimum),
        "classes": shown_classes(quality),
        "doubtful_classes": DOUBTFUL,
        "doubtful": sum(variable["doubtful"] for variable in variables.values()),
        "codebook": by_entity(run.contract, variables),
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
        "hides_total": False,
    }
    if records:
        extracted, total = records.extracted, records.in_source
        level["records"] = None if is_small(extracted, minimum) else extracted
        level["hides_total"] = level["records"] is None or is_small(
            (total or 0) - extracted, minimum
        )
        level["in_source"] = None if level["hides_total"] else total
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


def _controls(
    run: StoredRun, variables: dict[str, Document], hierarchy: list[Document], minimum: int
) -> Document | None:
    if not run.manifest.controls:
        return None
    results = read_json(run.root / layout.CONTROLS)["controls"]
    listed = sorted(results, key=lambda result: result["status"] == "pass")[:_MAX_CONTROLS]
    totals = {
        level["name"]: None if level["hides_total"] else level["records"]
        for level in hierarchy
        if level["stored_as"]
    }
    hidden = hidden_figures(listed, Catalog(run.contract), variables, totals, minimum)
    rows = [
        {key: result[key] for key in ("entity", "where", "weight", "status")}
        | {"expected": None if is_hidden else result["expected"]}
        for result, is_hidden in zip(listed, hidden, strict=True)
    ]
    return dict(run.manifest.controls) | {"rows": rows, "more": len(results) - len(rows)}


def _partition_sizes(run: StoredRun, minimum: int) -> Document:
    records = run.manifest.coverage.records
    entity = max(records, key=lambda name: records[name].extracted)
    sizes: Counter[float] = Counter(partition.row_counts[entity] for partition in run.partitions)
    return {"entity": entity, "bars": bin_values(sizes, narrowest=minimum)}
