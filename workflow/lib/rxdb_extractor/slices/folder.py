"""A slice's folder: its files' names, and how they are replaced."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rxdb_extractor.model.dictionary import NAME
from rxdb_extractor.support.documents import Document, read_json
from rxdb_extractor.support.errors import MALFORMED, RxdbError
from rxdb_extractor.support.limits import MAX_EVIDENCE_BYTES

MANIFEST = "dataset-manifest.json"
REPORT = "validation.json"
FAILED_REPORT = "validation.failed.json"


def read_report(path: Path) -> Document:
    """The stored report, from its own path or its folder's."""
    if path.is_dir():
        failed_only = not (path / REPORT).exists() and (path / FAILED_REPORT).exists()
        path /= FAILED_REPORT if failed_only else REPORT
    report = read_json(path, MAX_EVIDENCE_BYTES)
    checks = report.get("checks")
    listed = isinstance(checks, list) and all(isinstance(check, dict) for check in checks)
    if "status" not in report or not listed:
        raise RxdbError(f"{path}: not a validation report. Give a slice's folder or its {REPORT}.")
    return report


def describe_failures(report: Document) -> str:
    return "; ".join(
        f"{check['name']} failed for {check['entity']} "
        f"(observed {check['observed']}, expected {check['expected']})"
        for check in report["checks"]
        if not check["passed"]
    )


def listed_tables(folder: Path) -> list[str]:
    """The Parquet files that the folder's manifest says we wrote."""
    try:
        entities = read_json(folder / MANIFEST, MAX_EVIDENCE_BYTES)["entities"]
        return [f"{entity.lower()}.parquet" for entity in entities if NAME.fullmatch(entity)]
    except (RxdbError, *MALFORMED):
        return []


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
