"""Open a finished run from its root, wherever it has been moved."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.codebook import read_codebook
from rxdb_extractor.stored.manifest import RUN_MANIFEST_VERSION, RunManifest, StoredPartition
from rxdb_extractor.support.documents import check_version
from rxdb_extractor.support.errors import RESTORE, RxdbError
from rxdb_extractor.support.limits import MAX_JSON_BYTES, read_limited
from rxdb_extractor.support.records import Record, parse_record


@dataclass(frozen=True)
class StoredRun:
    root: Path
    manifest: RunManifest
    contract: Contract

    @property
    def partitions(self) -> list[StoredPartition]:
        return self.manifest.partitions

    def files(
        self, table: Table, partitions: Iterable[StoredPartition] | None = None
    ) -> list[Path]:
        """The table's Parquet files: only those that the run manifest lists."""
        if table in self.contract.area_tables:
            return [self.root / layout.area_path(table)]
        listed = self.partitions if partitions is None else partitions
        return [self.root / f"{partition.folder}/{table.file_name}" for partition in listed]


class _Versioned(Record, frozen=True):
    run_manifest_version: object = None


def open_stored_run(root: Path) -> StoredRun:
    path = root / layout.RUN_MANIFEST
    if not path.is_file():
        raise RxdbError(
            f"{root} has no {layout.RUN_MANIFEST}. Give the output root of a finished run."
        )
    content = read_limited(path, MAX_JSON_BYTES)
    version = parse_record(content, _Versioned, path).run_manifest_version
    check_version(path, version, RUN_MANIFEST_VERSION)
    manifest = parse_record(content, RunManifest, path)
    contract = read_codebook(root / layout.CODEBOOK)
    if manifest.coverage.records.keys() != {table.entity for table in contract.tables}:
        raise RxdbError(f"{path} and {layout.CODEBOOK} list different entities. {RESTORE}")
    return StoredRun(root, manifest, contract)
