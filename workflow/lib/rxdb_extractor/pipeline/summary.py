"""A finished run, in a few lines for a person."""

from rxdb_extractor.model.findings import summarize_findings
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.manifest import Coverage, Covered
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.records import to_record

_MAX_NAMES = 12


def summarize_run(manifest: Document) -> str:
    coverage = to_record(manifest["coverage"], Coverage, layout.RUN_MANIFEST)
    lines = [
        f"{manifest['status'].upper()}: {manifest['partition_count']:,} partitions by "
        f"{manifest['selection_entity']} in {manifest['output_root']} "
        f"({manifest['completed']:,} extracted, {manifest['skipped']:,} verified and skipped)",
        _extent(manifest["complete"], coverage),
        "Records: " + ", ".join(f"{entity} {_share(n)}" for entity, n in coverage.records.items()),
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


def _extent(complete: bool, coverage: Coverage) -> str:
    if complete:
        return "Complete: every area of the source"
    if not coverage.falls_short:
        return "Completeness unknown: the source could not count all its records"
    return f"PARTIAL: {_share(coverage.areas)} areas"


def _share(counts: Covered) -> str:
    extracted, total = counts.extracted, counts.in_source
    return f"{extracted:,}" if total in (None, extracted) else f"{extracted:,} of {total:,}"
