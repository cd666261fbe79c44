"""What a run covers of its source, and what it leaves out."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rxdb_extractor.contract.findings import gather_findings
from rxdb_extractor.contract.variables import all_columns
from rxdb_extractor.model.findings import codes_in_range
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.source.interface import Source, Unreadable, failed_queries, unreadable_files
from rxdb_extractor.stored.checkpoint import Checkpoint
from rxdb_extractor.support.documents import Document


def completeness(source: Source, contract: Contract, checkpoints: Sequence[Checkpoint]) -> Document:
    """Areas and records against the source's. What the source cannot count is not complete."""
    codes = source.area_codes(contract.selection_entity)
    areas = {"extracted": len(checkpoints), "in_source": None if codes is None else len(codes)}
    records = {
        table.entity: {
            "extracted": sum(checkpoint.row_counts[table.entity] for checkpoint in checkpoints),
            "in_source": source.row_count(table.entity),
        }
        for table in contract.tables
    }
    compared = [*records.values(), *([] if codes is None else [areas])]
    complete = all(counts["extracted"] == counts["in_source"] for counts in compared)
    failures = {"failed_queries": failed} if (failed := failed_queries(source)) else {}
    return {"complete": complete, "coverage": {"areas": areas, "records": records}} | failures


def left_out(contract: Contract, unreadable: Iterable[Unreadable] = ()) -> Document:
    """Each entity and variable that is in no table, and why."""
    tables = {table.entity: table for table in contract.tables + contract.area_tables}
    dictionary, scope = contract.dictionary, contract.identity_scope
    skipped = {
        item.name: {"file": item.file, "reason": f"its file {item.problem}"} for item in unreadable
    }
    entities, variables = [], []
    for entity in dictionary.entities:
        table = tables.get(entity.name)
        if table is None:
            if dictionary.is_below(entity.name, scope):
                reason = "the profile does not list it"
            elif entity.name in dictionary.lineage(scope):
                reason = "this source cannot give its areas"
            else:
                reason = f"it is on another branch than the identity scope {scope}"
            entities.append({"entity": entity.name, "reason": reason})
            continue
        kept = {column.variable.name for column in table.stored}
        for name in (f"{entity.name}.{v.name}" for v in entity.variables if v.name not in kept):
            verb = "blocks" if name in table.blocked_variables else "does not list"
            why = skipped.get(name, {"reason": f"the profile {verb} it"})
            variables.append({"variable": name} | why)
    variables += [
        {"variable": name, "reason": "the engine gives no codes above the selection"}
        for name in contract.geography_left_out
    ]
    return {"entities": entities, "variables": variables}


def describe_source(source: Source, contract: Contract) -> Document:
    """What the run manifest says of the source, beyond its counts."""
    columns = all_columns(source.dictionary, source.column_type, contract.columns)
    return {
        "left_out": left_out(contract, unreadable_files(source)),
        "in_range_codes": codes_in_range(contract.columns),
        "findings": [finding.to_document() for finding in gather_findings(source, columns)],
    }


def key_uniqueness(contract: Contract, checkpoints: Sequence[Checkpoint]) -> Document:
    """A key is unique in its slice and begins with a scope code, which no two slices may share."""
    uses = Counter(code for checkpoint in checkpoints for code in checkpoint.scope_codes)
    shared = sorted(code for code, partitions in uses.items() if partitions > 1)
    scoped = [
        table.entity
        for table in contract.tables
        if table.primary_key in [key.output_field for key in table.keys]
    ]
    return {
        "passed": not shared,
        "entities": scoped,
        "scope_codes": len(uses),
        "shared_scope_codes": shared[:20],
    }
