"""Check one slice's files against its manifest and its report, for `verify` and for resume."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.slices.evidence import Artifact, Check, Report, SliceManifest
from rxdb_extractor.slices.folder import FAILED_REPORT, MANIFEST, REPORT, VALUE_LABELS
from rxdb_extractor.stored.checkpoint import Checkpoint, make_checkpoint
from rxdb_extractor.verify.findings import Findings


class Claim(NamedTuple):
    """A partition that is said to be finished, under this checkpoint identity."""

    folder: str
    checkpoint: str
    identity: str


def slice_files(root: Path, folder: str) -> Iterator[str]:
    with suppress(OSError):
        yield from (f"{root}/{folder}/{name}" for name in os.listdir(f"{root}/{folder}"))


def claimed_files(root: Path, claim: Claim) -> Iterator[str]:
    yield f"{root}/{claim.checkpoint}"
    yield from slice_files(root, claim.folder)


def can_resume(root: Path, claim: Claim) -> bool:
    """Whether every byte of the partition is as it was when it passed, with these inputs.

    The checkpoint has the hash of each file, so what the files hold needs no second look.
    """
    checkpoint = Findings(root).read(claim.checkpoint, Checkpoint)
    if checkpoint is None or checkpoint.checkpoint_identity != claim.identity:
        return False
    found = Findings(root, claim.folder)
    manifest = found.read(MANIFEST, SliceManifest)
    if manifest is None:
        return False
    _check_files(found, manifest)
    return not found.problems and checkpoint == make_checkpoint(
        manifest, found.hashes, checkpoint.scope_codes
    )


def check_slice(found: Findings) -> SliceManifest | None:
    """Give the slice's manifest, if that can be trusted."""
    # Arrow is slow to load, and resume has no use for it.
    from rxdb_extractor.slices.writer import MANIFEST_VERSION

    if os.path.exists(found.path(FAILED_REPORT)):
        found.add("failed", FAILED_REPORT, "the partition failed its checks")
        return None
    manifest = found.read_manifest(MANIFEST, SliceManifest, ("manifest_version", MANIFEST_VERSION))
    if manifest is None:
        found.read(REPORT, Report)
        return None
    for artifact in _check_files(found, manifest):
        _check_footer(found, artifact)
    found.unlisted_tables()
    return manifest


def _check_files(found: Findings, manifest: SliceManifest) -> list[Artifact]:
    """Check the report and the tables' hashes. Gives the tables that are intact."""
    report = found.read(REPORT, Report)
    if report is not None:
        found.require(_agrees(report, manifest), REPORT, f"it disagrees with {MANIFEST}")
        if report.status != "pass":
            found.add("failed", REPORT, "the slice failed its checks; see `rxdb validate`")
    if manifest.value_labels_sha256:
        found.has_hash(VALUE_LABELS, manifest.value_labels_sha256, MANIFEST)
    artifacts = manifest.artifacts.values()
    return [table for table in artifacts if found.has_hash(table.path, table.sha256, MANIFEST)]


def _agrees(report: Report, manifest: SliceManifest) -> bool:
    checks, rows = report.checks, manifest.row_counts
    status = "pass" if all(check.passed for check in checks) else "fail"
    expected = {check.name: check.expected for check in checks}
    return (
        report.status == status == manifest.validation_status
        and all(check.passed is (check.observed == check.expected) for check in checks)
        and all(_rows_checked(check) == rows.get(check.entity) for check in checks)
        and all(
            f"source_count:{entity}" in expected
            and expected.get(f"count:{entity}") == table.expected_count
            for entity, table in manifest.entities.items()
        )
    )


def _rows_checked(check: Check) -> int:
    return check.expected if check.name.startswith("fk:") else check.observed


def _check_footer(found: Findings, artifact: Artifact) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from rxdb_extractor.slices.parquet import schema_hash

    try:
        footer = pq.read_metadata(found.path(artifact.path))
        schema = footer.schema.to_arrow_schema()
    except (pa.ArrowException, OSError, UnicodeError):
        # Arrow's own message could quote a value.
        found.add("damaged", artifact.path, "it is not readable Parquet")
        return
    found.require(
        (footer.num_rows, schema.names, schema_hash(schema))
        == (artifact.rows, artifact.columns, artifact.schema_hash),
        artifact.path,
        f"its rows or its schema are not those in {MANIFEST}",
    )
