"""Open a finished run from its root, wherever it has been moved."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.codebook import read_codebook
from rxdb_extractor.support.bundle import check_schema
from rxdb_extractor.support.documents import Document, check_version, read_json
from rxdb_extractor.support.errors import RESTORE, RxdbError

RUN_MANIFEST_VERSION = "1"

_PATH_PART = re.compile(r"\w[\w$#@=.+-]*")
_PARTITION_KEYS = ("selection_code", "folder", "row_counts", "checkpoint_identity")


class StoredPartition(NamedTuple):
    code: str
    folder: str
    row_counts: dict[str, int]
    identity: str


@dataclass(frozen=True)
class StoredRun:
    root: Path
    manifest: Document
    contract: Contract
    partitions: list[StoredPartition]

    def table(self, entity: str) -> Table:
        """The table of records or of areas of an entity, named in any letter case."""
        name = self.contract.dictionary.entity(entity).name
        for table in self.contract.tables + self.contract.area_tables:
            if table.entity == name:
                return table
        raise RxdbError(f"{self.root}: {name} was not extracted. See `left_out` in the manifest.")

    def files(
        self, table: Table, partitions: Iterable[StoredPartition] | None = None
    ) -> list[Path]:
        """The table's Parquet files: only those that the run manifest lists."""
        if table in self.contract.area_tables:
            return [self.root / layout.area_path(table.entity)]
        listed = self.partitions if partitions is None else partitions
        return [self.root / f"{partition.folder}/{table.file_name}" for partition in listed]


def is_inside(name: str) -> bool:
    """Whether a listed file's path stays below the root."""
    return all(_PATH_PART.fullmatch(part) for part in name.split("/"))


def stored_partitions(manifest: Document, path: Path) -> list[StoredPartition]:
    """The partitions of a run manifest, once its form and its paths are found sound."""
    check_schema(manifest, "run-manifest", str(path), RESTORE)
    partitions = [
        StoredPartition(*(entry[key] for key in _PARTITION_KEYS))
        for entry in manifest["partitions"]
    ]
    folders = Counter(partition.folder for partition in partitions)
    for name in (*manifest["files"], *folders):
        if not is_inside(name):
            raise RxdbError(f"{path}: {name[:60]!r} is not a path inside the run. {RESTORE}")
    for folder, times in folders.items():
        if times > 1:
            raise RxdbError(f"{path}: {folder} is listed {times} times. {RESTORE}")
    return partitions


def open_stored_run(root: Path) -> StoredRun:
    path = root / layout.RUN_MANIFEST
    if not path.is_file():
        raise RxdbError(
            f"{root} has no {layout.RUN_MANIFEST}. Give the output root of a finished run."
        )
    manifest = read_json(path)
    check_version(path, manifest.get("run_manifest_version"), RUN_MANIFEST_VERSION)
    partitions = stored_partitions(manifest, path)
    contract = read_codebook(root / layout.CODEBOOK)
    entities = {table.entity for table in contract.tables}
    counted = (manifest["coverage"]["records"], *(p.row_counts for p in partitions))
    if any(counts.keys() != entities for counts in counted):
        raise RxdbError(f"{path} and {layout.CODEBOOK} list different entities. {RESTORE}")
    return StoredRun(root, manifest, contract, partitions)
