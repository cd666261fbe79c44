"""A finished run, in a few lines for a person."""

from rxdb_extractor.model.findings import summarize_findings
from rxdb_extractor.support.documents import Document

_MAX_NAMES = 12


def summarize_run(manifest: Document) -> str:
    areas, records = manifest["coverage"]["areas"], manifest["coverage"]["records"]
    lines = [
        f"{manifest['status'].upper()}: {manifest['partition_count']:,} partitions by "
        f"{manifest['selection_entity']} in {manifest['output_root']} "
        f"({manifest['completed']:,} extracted, {manifest['skipped']:,} verified and skipped)",
        _extent(manifest["complete"], areas, records),
        "Records: " + ", ".join(f"{entity} {_share(n)}" for entity, n in records.items()),
    ]
    if controls := manifest["controls"]:
        lines.append(f"Controls: {controls['passed']} met, {controls['not_judged']} not judged")
    left_out = manifest["left_out"]
    for title, names in (
        ("Entities left out", [item["entity"] for item in left_out["entities"]]),
        ("Variables left out", [item["variable"] for item in left_out["variables"]]),
        ("Folders that are not part of this run", manifest["unlisted_partitions"]),
    ):
        if names:
            more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
            lines.append(f"{title}: {', '.join(names[:_MAX_NAMES])}{more}")
    lines += summarize_findings(manifest["findings"])
    return "\n".join([*lines, f"Fingerprint: {manifest['fingerprint']}"])


def _extent(complete: bool, areas: Document, records: Document) -> str:
    if complete:
        return "Complete: every area of the source"
    if all(n["in_source"] in (None, n["extracted"]) for n in (areas, *records.values())):
        return "Completeness unknown: the source could not count all its records"
    return f"PARTIAL: {_share(areas)} areas"


def _share(counts: Document) -> str:
    extracted, total = counts["extracted"], counts["in_source"]
    return f"{extracted:,}" if total in (None, extracted) else f"{extracted:,} of {total:,}"
