"""Check a run: its root's files, and each partition against what the root says of it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.model.tables import Contract
from rxdb_extractor.slices.assemble import arrow_schema
from rxdb_extractor.slices.evidence import Selection, SliceManifest
from rxdb_extractor.slices.folder import MANIFEST
from rxdb_extractor.slices.parquet import schema_hash
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.checksums import fingerprint
from rxdb_extractor.stored.codebook import read_codebook
from rxdb_extractor.stored.manifest import (
    RUN_MANIFEST_VERSION,
    RunManifest,
    StoredPartition,
    is_inside,
)
from rxdb_extractor.support.limits import MAX_JSON_BYTES, read_limited
from rxdb_extractor.support.parallel import parallel_map
from rxdb_extractor.verify.findings import Findings, Problem
from rxdb_extractor.verify.slice import check_slice, slice_files

_inputs = attrgetter("source_hash", "profile_hash", "schema_hash", "runtime_hash")


class CheckedRun(NamedTuple):
    """The manifest and the contract are None where their files cannot be trusted."""

    problems: list[Problem]
    files: int
    manifest: RunManifest | None
    contract: Contract | None


class _Common(NamedTuple):
    """What every partition of the run must say."""

    root: Path
    entity: str
    inputs: tuple[str, ...]
    schema_hashes: dict[str, str] | None


class _Outcome(NamedTuple):
    problems: list[Problem]
    files: int
    table_hashes: dict[str, str]


def check_run(root: Path, cores: int) -> CheckedRun:
    found, version = Findings(root), ("run_manifest_version", RUN_MANIFEST_VERSION)
    manifest = found.read_manifest(layout.RUN_MANIFEST, RunManifest, version, MAX_JSON_BYTES)
    if manifest is None:
        return CheckedRun(found.problems, len(found.hashes), None, None)
    intact = _check_root_files(found, manifest)
    contract = sums = None
    if layout.CODEBOOK in intact:
        with found.reading(layout.CODEBOOK):
            contract = read_codebook(root / layout.CODEBOOK)
    if layout.CHECKSUMS in intact:
        with found.reading(layout.CHECKSUMS):
            sums = _read_checksums(root)
    common = _Common(
        root,
        manifest.selection_entity,
        _inputs(manifest),
        {t.entity: schema_hash(arrow_schema(t)) for t in contract.tables} if contract else None,
    )
    work = [(p, None if sums is None else sums.pop(p.folder, "")) for p in manifest.partitions]
    outcomes = parallel_map(
        partial(_check_partition, common), work, cores, reads=partial(_files_of, root)
    )
    problems = [*_unlisted_folders(root, manifest), *(p for o in outcomes for p in o.problems)]
    if sums is not None and not problems and not found.problems:
        listed = {name: h for name, h in manifest.files.items() if name != layout.CHECKSUMS}
        agrees = _parse_checksums("".join(sums.values())) == listed
        found.require(agrees, layout.CHECKSUMS, f"it disagrees with {layout.RUN_MANIFEST}")
        _check_totals(found, manifest, outcomes)
    files = len(found.hashes) + sum(outcome.files for outcome in outcomes)
    return CheckedRun(found.problems + problems, files, manifest, contract)


def _check_root_files(found: Findings, manifest: RunManifest) -> set[str]:
    """Give the names of those that are intact."""
    for name in (layout.CODEBOOK, layout.CHECKSUMS):
        found.require(name in manifest.files, layout.RUN_MANIFEST, f"it does not list {name}")
    intact = {n for n, h in manifest.files.items() if found.has_hash(n, h, layout.RUN_MANIFEST)}
    for folder in (layout.AREAS, layout.CODEBOOK_TABLES):
        if os.path.isdir(found.path(folder)):
            found.unlisted_tables(folder)
    return intact


def _unlisted_folders(root: Path, manifest: RunManifest) -> Iterator[Problem]:
    listed = {partition.folder for partition in manifest.partitions}
    for name in layout.partition_folders(root, manifest.selection_entity):
        if name not in listed:
            yield Problem("unlisted", name, name, f"{layout.RUN_MANIFEST} does not list it")


def _read_checksums(root: Path) -> dict[str, str]:
    """The lines of each folder. They are parsed by the worker that needs them."""
    lines: dict[str, str] = defaultdict(str)
    text = read_limited(root / layout.CHECKSUMS, MAX_JSON_BYTES).decode(errors="replace")
    for line in text.splitlines(keepends=True):
        lines[line.partition("  ")[2].rpartition("/")[0]] += line
    return lines


def _parse_checksums(lines: str) -> dict[str, str]:
    return {
        name: digest for digest, _, name in (line.partition("  ") for line in lines.splitlines())
    }


def _files_of(root: Path, work: tuple[StoredPartition, str | None]) -> Iterator[str]:
    return slice_files(root, work[0].folder)


def _check_partition(common: _Common, work: tuple[StoredPartition, str | None]) -> _Outcome:
    partition, checksum_lines = work
    found = Findings(common.root, partition.folder)
    if not (common.root / partition.folder).is_dir():
        found.add("missing", "", "the partition's folder is absent")
        return _Outcome(found.problems, 0, {})
    manifest = check_slice(found)
    if manifest is not None:
        _check_membership(found, manifest, partition, common)
    if checksum_lines is not None:
        # These tie a slice to the run, even if its own files were made to agree.
        listed = {n.rpartition("/")[2]: h for n, h in _parse_checksums(checksum_lines).items()}
        for name in sorted(listed.keys() | found.hashes.keys()):
            if found.require(is_inside(name), name, "it is not a path inside the run"):
                found.has_hash(name, listed.get(name), layout.CHECKSUMS)
    return _Outcome(found.problems, len(found.hashes), manifest.table_hashes if manifest else {})


def _check_membership(
    found: Findings, manifest: SliceManifest, partition: StoredPartition, common: _Common
) -> None:
    provenance = manifest.provenance
    schemas = {entity: artifact.schema_hash for entity, artifact in manifest.artifacts.items()}
    agreement = {
        "it is of another area": manifest.selection == Selection(common.entity, partition.code),
        "it was made from other inputs than the run": _inputs(provenance) == common.inputs
        and provenance.checkpoint_identity == partition.identity,
        f"its row counts are not those in {layout.RUN_MANIFEST}": manifest.row_counts
        == partition.row_counts,
        f"its schemas are not those in {layout.CODEBOOK}": common.schema_hashes in (None, schemas),
    }
    for otherwise, holds in agreement.items():
        found.require(holds, MANIFEST, otherwise)


def _check_totals(found: Findings, manifest: RunManifest, outcomes: list[_Outcome]) -> None:
    """What the run manifest says of all the partitions together."""
    coverage, partitions, keys = manifest.coverage, manifest.partitions, manifest.key_uniqueness
    counted = [coverage.areas, *coverage.records.values()]
    tables = {p.code: outcome.table_hashes for p, outcome in zip(partitions, outcomes, strict=True)}
    areas = {n: h for n, h in manifest.files.items() if n.startswith(f"{layout.AREAS}/")}
    agreement = {
        "status": manifest.status == "pass",
        "partition_count": manifest.partition_count == len(partitions),
        "coverage": coverage.areas.extracted == len(partitions)
        and all(
            counts.extracted == sum(partition.row_counts[entity] for partition in partitions)
            for entity, counts in coverage.records.items()
        ),
        "complete": not manifest.complete
        or all(counts.in_source in (None, counts.extracted) for counts in counted),
        # Each partition with a record has a scope code of its own.
        "key_uniqueness": keys.passed
        and keys.scope_codes >= sum(any(p.row_counts.values()) for p in partitions),
        "fingerprint": manifest.fingerprint == fingerprint(tables, areas),
    }
    for key, agrees in agreement.items():
        found.require(agrees, layout.RUN_MANIFEST, f"its `{key}` disagrees with the partitions")
