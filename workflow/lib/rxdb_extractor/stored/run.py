"""Open a finished run from its root, wherever it has been moved."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.documents import Document, read_json
from rxdb_extractor.errors import RxdbError
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.codebook import CODEBOOK_VERSION, from_codebook

RUN_MANIFEST_VERSION = "1"

_FOLDER = re.compile(r"[^/\\=]+=[\w.+-]+")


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


def stored_partitions(manifest: Document) -> list[StoredPartition]:
    partitions = []
    for entry in manifest["partitions"]:
        if not _FOLDER.fullmatch(entry["folder"]):
            raise ValueError(f"{entry['folder'][:60]!r} is not a partition's folder")
        counts = {entity: int(rows) for entity, rows in entry["row_counts"].items()}
        code, identity = str(entry["selection_code"]), entry["checkpoint_identity"]
        partitions.append(StoredPartition(code, entry["folder"], counts, identity))
    return partitions


def open_stored_run(root: Path) -> StoredRun:
    if not (root / layout.RUN_MANIFEST).is_file():
        raise RxdbError(
            f"{root} has no {layout.RUN_MANIFEST}. Give the output root of a finished run."
        )
    manifest, codebook = read_json(root / layout.RUN_MANIFEST), read_json(root / layout.CODEBOOK)
    for name, found, known in (
        (layout.RUN_MANIFEST, manifest.get("run_manifest_version"), RUN_MANIFEST_VERSION),
        (layout.CODEBOOK, codebook.get("codebook_version"), CODEBOOK_VERSION),
    ):
        if found != known:
            raise RxdbError(
                f"{root / name} is of format version {found!r}, and this release reads "
                f"{known!r}. Upgrade rxdb-extractor, or run the workflow again."
            )
    try:
        return StoredRun(root, manifest, from_codebook(codebook), stored_partitions(manifest))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise RxdbError(
            f"{root}: {layout.RUN_MANIFEST} or {layout.CODEBOOK} is malformed ({error!r}). "
            "Restore it, or run the workflow again."
        ) from None
