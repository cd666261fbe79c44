"""Check one slice's files against its manifest, its report and its checkpoint."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor.model.dictionary import NAME
from rxdb_extractor.slices.folder import FAILED_REPORT, MANIFEST, REPORT
from rxdb_extractor.slices.parquet import schema_hash
from rxdb_extractor.slices.writer import MANIFEST_VERSION
from rxdb_extractor.stored.checkpoint import make_checkpoint
from rxdb_extractor.support.documents import (
    Document,
    check_version,
    file_hash,
    matches_own_hash,
    read_json,
)
from rxdb_extractor.support.errors import MALFORMED, REPORTED_ERRORS
from rxdb_extractor.support.limits import MAX_EVIDENCE_BYTES

Kind = Literal["damaged", "missing", "unlisted", "failed", "differs"]


class Problem(NamedTuple):
    """`file` is relative to the verified folder. `partition` is the folder that it concerns."""

    kind: Kind
    partition: str | None
    file: str
    detail: str


class Findings:
    """The problems of one partition, or of a run's root, and the hashes of the files looked at."""

    def __init__(self, root: Path, partition: str | None = None) -> None:
        self.root = root
        self.partition = partition
        self.hashes: dict[str, str] = {}
        self._by_file: dict[str, Problem] = {}

    @property
    def problems(self) -> list[Problem]:
        return list(self._by_file.values())

    def add(self, kind: Kind, file: str, detail: str, partition: str | None = None) -> None:
        """A file's first problem explains its others, so only that one is kept."""
        self._by_file.setdefault(file, Problem(kind, partition or self.partition, file, detail))

    def require(self, holds: bool, file: str, otherwise: str) -> bool:
        if not holds:
            self.add("damaged", file, otherwise)
        return holds

    @contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Whatever goes wrong inside is a problem of this file, and verification goes on."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            self.add("missing", file, "the file is absent")
        except pa.ArrowException:
            # Arrow's own message could quote a value.
            self.add("damaged", file, "it is not readable Parquet")
        except REPORTED_ERRORS as error:
            self.add("damaged", file, str(error).removeprefix(f"{self.root / file}: "))
        except MALFORMED:
            self.add("damaged", file, "it is not in the form in which it was written")

    def hash(self, file: str) -> str:
        self.hashes[file] = file_hash(os.path.join(self.root, file))
        return self.hashes[file]

    def read(self, file: str, limit: int = MAX_EVIDENCE_BYTES) -> Document | None:
        with self.reading(file):
            self.hash(file)
            return read_json(self.root / file, limit)
        return None

    def read_manifest(
        self, file: str, version_key: str, version: str, limit: int = MAX_EVIDENCE_BYTES
    ) -> Document | None:
        """The manifest, unless it has changed: what a changed one says is evidence of nothing."""
        manifest = self.read(file, limit)
        if manifest is None or not self.require(
            matches_own_hash(manifest), file, "it does not match its semantic hash"
        ):
            return None
        check_version(self.root / file, manifest.get(version_key), version)
        return manifest

    def unlisted_tables(self, folder: str) -> None:
        """A Parquet file that no manifest lists would still be picked up by a glob."""
        with self.reading(folder):
            for name in sorted(os.listdir(self.root / folder)):
                file = within(folder, name)
                known = file in self.hashes or file in self._by_file
                if name.lower().endswith(".parquet") and not known:
                    self.add("unlisted", file, "no manifest lists this table")


def within(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def check_slice(found: Findings) -> Document | None:
    """Give the slice's manifest, if that can be trusted."""
    folder = found.partition or ""
    if (found.root / folder / FAILED_REPORT).exists():
        found.add("failed", within(folder, FAILED_REPORT), "the partition failed its checks")
        return None
    manifest_file, report_file = within(folder, MANIFEST), within(folder, REPORT)
    manifest = found.read_manifest(manifest_file, "manifest_version", MANIFEST_VERSION)
    report = found.read(report_file)
    if manifest is None:
        return None
    with found.reading(manifest_file):
        if not manifest["entities"]:
            raise ValueError
        for entity, entry in manifest["entities"].items():
            artifact = entry["artifact"]
            if not NAME.fullmatch(entity) or artifact["path"] != f"{entity.lower()}.parquet":
                raise ValueError
            _check_table(found, within(folder, artifact["path"]), artifact)
        found.unlisted_tables(folder)
        if report is not None:
            with found.reading(report_file):
                _check_report(found, report_file, report, manifest)
        return manifest
    return None


def _check_table(found: Findings, file: str, artifact: Document) -> None:
    sha256, described = (
        artifact["sha256"],
        [artifact[k] for k in ("rows", "columns", "schema_hash")],
    )
    with found.reading(file):
        if found.require(found.hash(file) == sha256, file, f"its hash is not that in {MANIFEST}"):
            footer = pq.read_metadata(found.root / file)
            schema = footer.schema.to_arrow_schema()
            found.require(
                [footer.num_rows, schema.names, schema_hash(schema)] == described,
                file,
                f"its rows or its schema are not those in {MANIFEST}",
            )


def _check_report(found: Findings, file: str, report: Document, manifest: Document) -> None:
    checks, entities = report["checks"], manifest["entities"]
    rows = {entity: entry["artifact"]["rows"] for entity, entry in entities.items()}
    status = "pass" if all(check["passed"] for check in checks) else "fail"
    expected = {check["name"]: check["expected"] for check in checks}
    agrees = (
        report["status"] == status == manifest["validation_status"]
        and all(check["passed"] is (check["observed"] == check["expected"]) for check in checks)
        and all(_rows_checked(check) == rows[check["entity"]] for check in checks)
        and all(f"source_count:{entity}" in expected for entity in entities)
        and all(expected.get(f"count:{e}") == entities[e]["expected_count"] for e in entities)
    )
    if found.require(agrees, file, f"it disagrees with {MANIFEST}") and status != "pass":
        found.add("failed", file, "the slice failed its checks; see `rxdb validate`")


def _rows_checked(check: Document) -> object:
    return check["expected" if check["name"].startswith("fk:") else "observed"]


def check_checkpoint(found: Findings, file: str, manifest: Document) -> Document | None:
    """Compare the checkpoint with the one that these files would be given."""
    files_are_sound = not found.problems
    checkpoint = found.read(file)
    found.hashes.pop(file, None)
    if checkpoint is None or not files_are_sound:
        return None
    with found.reading(file):
        folder = found.partition or ""
        hashes = {name: found.hashes[within(folder, name)] for name in (MANIFEST, REPORT)}
        due = make_checkpoint(manifest, hashes, list(map(str, checkpoint["scope_codes"])))
        if found.require(checkpoint == due, file, f"it disagrees with {MANIFEST} or {REPORT}"):
            return checkpoint
    return None
