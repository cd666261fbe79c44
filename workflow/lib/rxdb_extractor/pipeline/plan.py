"""Decide, from content alone, what a run has to do. Planning writes nothing."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.derive import default_cut, identity_scope
from rxdb_extractor.contract.partitions import Partition, list_partitions
from rxdb_extractor.pipeline import guard
from rxdb_extractor.pipeline.engine_runs import start_overview
from rxdb_extractor.pipeline.invocation import Goal
from rxdb_extractor.pipeline.recipe import plan_recipe
from rxdb_extractor.pipeline.shards import estimate_seconds, threads_for
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.provenance import checkpoint_identity, gather_provenance
from rxdb_extractor.source.fingerprint import take_stamps
from rxdb_extractor.source.interface import QueriedSource, Source, quick_row_count
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.ours import is_unchanged
from rxdb_extractor.stored.owner import Owner, choose_study, settings_to_remember
from rxdb_extractor.support.bundle import code_hash
from rxdb_extractor.support.documents import (
    Document,
    file_hash,
    semantic_hash,
)
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_JSON_BYTES
from rxdb_extractor.support.parallel import parallel_map
from rxdb_extractor.support.records import Record, read_if_sound
from rxdb_extractor.verify.slice import Claim, can_resume, claimed_files

# Assumed for an area of a source that cannot count its records beforehand.
_SECONDS_PER_UNCOUNTED_AREA = 30


class _ManifestHead(Record, frozen=True):
    run_identity: str
    failed_queries: tuple[object, ...] = ()


class Plan:
    def __init__(self, source: Source, settings: Settings, goal: Goal, cores: int) -> None:
        """Accept or refuse the inputs, and what they would do to the output root."""
        self._source = source
        self._cores = cores
        self.stamps = take_stamps(source.files())
        self.held = guard.held_in(source, settings)
        self.notes: list[str] = []
        settings = settings._replace(selection_entity=self._choose_cut(settings, goal))
        self.settings = settings.absolute()
        self.root = self.settings.root
        self.contract = contract_for(source, settings)
        guard.refuse_foreign_files(settings, self.contract, self.held)
        source.check(self.contract)
        self.overview = None
        if isinstance(source, QueriedSource):
            self.overview = start_overview(source, self.contract, settings, self.provenance)
        self.partitions = list_partitions(source, self.contract, settings)
        if settings.controls:
            from rxdb_extractor.tables.controls_file import read_controls

            read_controls(Path(settings.controls), self.contract, source.area_codes)
        self.owner = self._new_owner()
        self.replaces_held = self._check_conflict(settings, goal)
        # Only an engine could give other counts from the same files, if it is asked to try again.
        if settings.resume or source.transport == "native":
            doubtful = self._with_doubtful_counts()
            guard.refuse_contradicted_counts(settings, doubtful, self.provenance["source_hash"])
        self._failed_queries = self.overview.ask_all() if self.overview else []
        self.notes += [f"Going on without this query: {text}" for text in self._failed_queries]

    @cached_property
    def provenance(self) -> Document:
        """Hashing the source is slow, so most refusals come before it."""
        return gather_provenance(self._source, self.contract, self.settings, self._cores)

    def _choose_cut(self, settings: Settings, goal: Goal) -> str | None:
        """None leaves it to the profile, which if derived cuts by the identity scope."""
        held, dictionary = self.held, self._source.dictionary
        if settings.selection_entity or settings.profile:
            return settings.selection_entity
        count = partial(quick_row_count, self._source)
        scope = cut = identity_scope(dictionary, count)
        if not (settings.partitions or goal.names_a_partition):
            cut = default_cut(dictionary, count)
        if (
            held
            and held.database_name == dictionary.file_name
            and any(entity.name == held.selection_entity for entity in dictionary.entities)
            and (settings.resume or not guard.omitted_settings(held, settings))
        ):
            if held.selection_entity != cut:
                self.notes.append(f"Keeping this root's cut, by {held.selection_entity}.")
            return held.selection_entity
        if cut != scope:
            self.notes.append(
                f"Cutting by {cut} ({count(cut):,}), as {scope} has {count(scope):,} areas. The "
                f"records and keys are the same. For a folder each, set selection_entity={scope}."
            )
        return cut

    def _new_owner(self) -> Owner:
        held, entity = self.held, self.contract.selection_entity
        remembered = settings_to_remember(self.settings)
        if held and "partitions" in remembered and "partitions" not in (held.settings or {}):
            # An inventory that only picks among areas that are all here has shaped none of them.
            folders = layout.partition_folders(self.root, entity)
            if len(folders) == quick_row_count(self._source, entity):
                del remembered["partitions"]
        owner = Owner(
            self.contract.dictionary.file_name,
            entity,
            self.settings.database,
            self.provenance["source_hash"],
            remembered,
            held.files if held else {},
        )
        study, notes = choose_study(held, owner, self.settings)
        self.notes += notes
        return replace(owner, study=study)

    def _check_conflict(self, settings: Settings, goal: Goal) -> bool:
        """Whether this run replaces another data set, which only `resume=false` may do."""
        omitted = guard.omitted_settings(self.held, settings, uses_the_run=goal.uses_the_run)
        conflict = self.held and guard.find_conflict(self.held, self.owner, settings.root, omitted)
        if conflict and settings.resume:
            raise RxdbError(conflict)
        return bool(conflict)

    def _with_doubtful_counts(self) -> list[Partition]:
        """Those with an expected count that the source does not confirm."""
        return [
            partition
            for partition in self.partitions
            if any(
                partition.row is None
                or not (counts := self._counts[entity])
                or counts[partition.row] != n
                for entity, n in partition.expected_counts.items()
            )
        ]

    @cached_property
    def _counts(self) -> dict[str, list[int] | None]:
        entity, tables = self.contract.selection_entity, self.contract.tables
        return {table.entity: self._source.area_counts(entity, table.entity) for table in tables}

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

        tables, counts = self.contract.tables, list(self._counts.values())
        if None in counts:
            return None
        weights = np.array([[1, table.row_bytes] for table in tables])
        return [(records, size) for records, size in (np.array(counts).T @ weights).tolist()]

    def records(self, partition: Partition) -> int:
        return 0 if self._sizes is None or partition.row is None else self._sizes[partition.row][0]

    def table_bytes(self, partition: Partition) -> int:
        return 0 if self._sizes is None or partition.row is None else self._sizes[partition.row][1]

    def memory_mb(self, partition: Partition) -> int:
        if self.overview:
            return self.overview.memory_mb(partition.code, partition.expected_counts)
        return 600 + min(4 * (self.table_bytes(partition) >> 20), 600)

    def seconds(self, partition: Partition) -> float:
        if self._source.transport != "native":
            return _SECONDS_PER_UNCOUNTED_AREA
        return estimate_seconds(len(self.contract.tables), self.table_bytes(partition))

    @cached_property
    def _total_seconds(self) -> float:
        return sum(map(self.seconds, self.partitions))

    def threads(self, partition: Partition, workers: int) -> int:
        """For a job of its own. The engine answers one query at a time."""
        if self._source.transport != "native":
            return 1
        return threads_for(self.seconds(partition), self._total_seconds, workers)

    @cached_property
    def request(self) -> Document:
        """What the run manifest says of this run's inputs."""
        settings, study = self.settings, self.owner.study
        listed = {partition.folder for partition in self.partitions}
        present = layout.partition_folders(self.root, self.contract.selection_entity)
        request = {
            "database": settings.database,
            "output_root": str(self.root),
            "partition_file": settings.partitions,
            "partition_file_sha256": settings.partitions and file_hash(settings.partitions),
            "controls_file_sha256": settings.controls and file_hash(settings.controls),
            "unlisted_partitions": [name for name in present if name not in listed],
            "settings": self.owner.settings,
            "study": study.to_document(),
            "recipe": plan_recipe(settings, self.contract, self.provenance["source_hash"], study),
        }
        identity = semantic_hash([request, self._provenance_hash, code_hash(), self.partitions])
        return request | {"run_identity": identity}

    def manifest_is_current(self) -> bool:
        """Whether the stored run manifest, and the files beside it, are this run's."""
        # The root's list has the manifest's own hash too.
        files = self.owner.files or {}
        stored = read_if_sound(self.root / layout.RUN_MANIFEST, _ManifestHead, MAX_JSON_BYTES)
        return (
            stored is not None
            and stored.run_identity == self.request["run_identity"]
            # A query that failed then and works now adds to the run.
            and len(stored.failed_queries) <= len(self._failed_queries)
            and layout.RUN_MANIFEST in files
            and all(is_unchanged(self.root / name, digest) for name, digest in files.items())
        )
