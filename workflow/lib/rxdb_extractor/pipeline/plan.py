"""Decide, from content alone, what a run has to do. Planning writes nothing."""

import os
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.partitions import Partition, list_partitions
from rxdb_extractor.pipeline.shards import estimate_seconds
from rxdb_extractor.pipeline.workspace import check_owner
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.provenance import checkpoint_identity, gather_provenance
from rxdb_extractor.source.fingerprint import take_stamps
from rxdb_extractor.source.interface import Source
from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import Document, file_hash, read_json, semantic_hash
from rxdb_extractor.support.errors import REPORTED_ERRORS
from rxdb_extractor.support.parallel import parallel_map
from rxdb_extractor.verify.slice import Claim, can_resume, claimed_files

# Assumed for an area of a source that cannot count its records beforehand.
_SECONDS_PER_UNCOUNTED_AREA = 30


class Plan:
    def __init__(self, source: Source, settings: Settings, cores: int) -> None:
        """Accept or refuse the inputs. The costly hashing waits for `provenance`."""
        self.settings = settings.absolute()
        self.root = self.settings.root
        self._source = source
        self._cores = cores
        self.stamps = take_stamps(source.files())
        self.contract = contract_for(source, settings)
        check_owner(settings.root, self.contract)
        source.check(self.contract)
        self.partitions = list_partitions(source, self.contract, settings)
        if settings.controls:
            from rxdb_extractor.tables.controls_file import read_controls

            read_controls(Path(settings.controls), self.contract, source.area_codes)

    @cached_property
    def provenance(self) -> Document:
        return gather_provenance(self._source, self.contract, self.settings, self._cores)

    @cached_property
    def _provenance_hash(self) -> str:
        return semantic_hash(self.provenance)

    def identity(self, partition: Partition) -> str:
        return checkpoint_identity(self._provenance_hash, partition.code, partition.expected_counts)

    def stale(self, partitions: Sequence[Partition]) -> list[Partition]:
        """Those that have to be extracted."""
        if not (self.root / layout.CHECKPOINTS).is_dir():
            return list(partitions)
        entity = self.contract.selection_entity
        claims = [
            Claim(p.folder, layout.checkpoint_path(entity, p.code), self.identity(p))
            for p in partitions
        ]
        sound = parallel_map(
            partial(can_resume, self.root),
            claims,
            self._cores,
            reads=partial(claimed_files, self.root),
        )
        return [partition for partition, kept in zip(partitions, sound, strict=True) if not kept]

    @cached_property
    def _sizes(self) -> list[tuple[int, int]] | None:
        """The records of each area, and their bytes in memory."""
        import numpy as np

        tables, entity = self.contract.tables, self.contract.selection_entity
        counts = [self._source.area_counts(entity, table.entity) for table in tables]
        if None in counts:
            return None
        weights = np.array([[1, table.row_bytes] for table in tables])
        return [(records, size) for records, size in (np.array(counts).T @ weights).tolist()]

    def records(self, partition: Partition) -> int:
        return 0 if self._sizes is None or partition.row is None else self._sizes[partition.row][0]

    def table_bytes(self, partition: Partition) -> int:
        return 0 if self._sizes is None or partition.row is None else self._sizes[partition.row][1]

    def seconds(self, partition: Partition) -> float:
        if self._source.transport != "native":
            return _SECONDS_PER_UNCOUNTED_AREA
        return estimate_seconds(len(self.contract.tables), self.table_bytes(partition))

    @cached_property
    def request(self) -> Document:
        """What the run manifest says of this run's inputs."""
        settings = self.settings
        listed = {partition.folder for partition in self.partitions}
        prefix = f"{self.contract.selection_entity.lower()}="
        present = os.listdir(self.root) if self.root.is_dir() else []
        request = {
            "database": settings.database,
            "output_root": str(self.root),
            "partition_file": settings.partitions,
            "partition_file_sha256": settings.partitions and file_hash(settings.partitions),
            "controls_file_sha256": settings.controls and file_hash(settings.controls),
            "unlisted_partitions": sorted(
                name for name in present if name.startswith(prefix) and name not in listed
            ),
        }
        identity = semantic_hash([request, self._provenance_hash, self.partitions])
        return request | {"run_identity": identity}

    def manifest_is_current(self) -> bool:
        """Whether the stored run manifest, and the files beside it, are this run's."""
        try:
            manifest = read_json(self.root / layout.RUN_MANIFEST)
            return bool(
                manifest["run_identity"] == self.request["run_identity"]
                and manifest.pop("semantic_hash") == semantic_hash(manifest)
                and all(file_hash(self.root / name) == h for name, h in manifest["files"].items())
            )
        except (*REPORTED_ERRORS, LookupError, TypeError, ValueError, AttributeError):
            return False
