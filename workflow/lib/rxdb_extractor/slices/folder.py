"""A slice's folder: its files' names, and how they are replaced."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rxdb_extractor.slices.evidence import Report, SliceManifest
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.records import read_if_sound, read_record

MANIFEST = "dataset-manifest.json"
REPORT = "validation.json"
FAILED_REPORT = "validation.failed.json"
# Only from the engine. The labels that occur in an area tell its answers, so no manifest has them.
VALUE_LABELS = "value-labels.json"


def report_in(folder: Path) -> Path:
    """A slice's report, or the one that a failed partition left in its place."""
    failed_only = not (folder / REPORT).exists() and (folder / FAILED_REPORT).exists()
    return folder / (FAILED_REPORT if failed_only else REPORT)


def read_report(folder: Path) -> Report:
    return read_record(report_in(folder), Report)


def describe_failures(report: Document) -> str:
    return "; ".join(
        f"{check['name']} failed for {check['entity']} "
        f"(observed {check['observed']}, expected {check['expected']})"
        for check in report["checks"]
        if not check["passed"]
    )


def listed_tables(folder: Path) -> list[str]:
    """The data files that the folder's manifest says we wrote."""
    manifest = read_if_sound(folder / MANIFEST, SliceManifest)
    if manifest is None:
        return []
    labels = [VALUE_LABELS] if manifest.value_labels_sha256 else []
    return [artifact.path for artifact in manifest.artifacts.values()] + labels


def discard(path: Path, staging: Path) -> None:
    """Delete by way of the staging folder, so that a job whose run is over deletes nothing."""
    with suppress(FileNotFoundError):
        os.replace(path, staging / "discarded")
        os.unlink(staging / "discarded")


def clear(folder: Path, tables: Iterable[str], staging: Path) -> None:
    """Remove our files. The manifest goes last, so that it lists whatever a crash leaves."""
    if folder.is_dir():
        for name in (REPORT, FAILED_REPORT, *tables, *listed_tables(folder), MANIFEST):
            discard(folder / name, staging)


def publish(folder: Path, tables: list[str], staging: Path) -> None:
    """Move a staged slice in. The report comes last, and so vouches for a whole slice."""
    clear(folder, tables, staging)
    folder.mkdir(exist_ok=True)
    for name in (MANIFEST, *tables, REPORT):
        os.replace(staging / name, folder / name)
