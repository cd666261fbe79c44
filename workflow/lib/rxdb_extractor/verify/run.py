"""Check a run: its root's files, and each partition against what the root says of it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.model.tables import Contract
from rxdb_extractor.slices.assemble import arrow_schema
from rxdb_extractor.slices.folder import MANIFEST
from rxdb_extractor.slices.parquet import schema_hash
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.checkpoint import partition_files
from rxdb_extractor.stored.checksums import fingerprint
from rxdb_extractor.stored.codebook import read_codebook
from rxdb_extractor.stored.run import (
    RUN_MANIFEST_VERSION,
    StoredPartition,
    is_inside,
    stored_partitions,
)
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.limits import MAX_JSON_BYTES, read_limited
from rxdb_extractor.support.parallel import parallel_map
from rxdb_extractor.verify.slice import Findings, Problem, check_checkpoint, check_slice

_SHARED_PROVENANCE = ("source_hash", "profile_hash", "schema_hash", "runtime_hash")


class CheckedRun(NamedTuple):
    """The manifest and the contract are None where their files cannot be trusted."""

    problems: list[Problem]
    files: int
    manifest: Document | None
    contract: Contract | None
    partitions: list[StoredPartition]


class _Common(NamedTuple):
    """What every partition of the run must say."""

    root: Path
    entity: str
    provenance: dict[str, str]
    schema_hashes: dict[str, str] | None
    has_checkpoints: bool


class _Outcome(NamedTuple):
    problems: list[Problem]
    files: int
    output_hashes: dict[str, str]
    scope_codes: list[str]


def check_run(root: Path, cores: int) -> CheckedRun:
    found = Findings(root)
    name = layout.RUN_MANIFEST
    manifest = found.read_manifest(
        name, "run_manifest_version", RUN_MANIFEST_VERSION, MAX_JSON_BYTES
    )
    partitions = []
    if manifest is not None:
        with found.reading(name):
            partitions = stored_partitions(manifest, root / name)
    if manifest is None or not partitions:
        return CheckedRun(found.problems, len(found.hashes), None, None, [])
    # The list is large, and `partitions` has all of it that is needed.
    del manifest["partitions"]
    return _check_listed(found, manifest, partitions, cores)


def _check_listed(
    found: Findings, manifest: Document, partitions: list[StoredPartition], cores: int
) -> CheckedRun:
    intact = _check_root_files(found, manifest)
    _find_unlisted(found, manifest, partitions)
    contract = None
    if layout.CODEBOOK in intact:
        with found.reading(layout.CODEBOOK):
            contract = read_codebook(found.root / layout.CODEBOOK)
    common = _Common(
        found.root,
        manifest["selection_entity"],
        {key: manifest[key] for key in _SHARED_PROVENANCE},
        {t.entity: schema_hash(arrow_schema(t)) for t in contract.tables} if contract else None,
        (found.root / layout.CHECKPOINTS).is_dir(),
    )
    if not common.has_checkpoints:
        found.add("missing", layout.CHECKPOINTS, "copy this hidden folder with the run")
    sums = None
    if layout.CHECKSUMS in intact:
        with found.reading(layout.CHECKSUMS):
            sums = _read_checksums(found)
    work = [(entry, None if sums is None else sums.pop(entry.folder, "")) for entry in partitions]
    outcomes = parallel_map(
        partial(_check_partition, common), work, cores, reads=partial(_files_of, common)
    )
    problems = [problem for outcome in outcomes for problem in outcome.problems]
    if sums is not None and not problems and not found.problems:
        listed = dict(manifest["files"])
        del listed[layout.CHECKSUMS]
        found.require(
            _parse_checksums("".join(sums.values())) == listed,
            layout.CHECKSUMS,
            f"it disagrees with {layout.RUN_MANIFEST}",
        )
        with found.reading(layout.RUN_MANIFEST):
            _check_totals(found, manifest, partitions, outcomes)
    files = len(found.hashes) + sum(outcome.files for outcome in outcomes)
    return CheckedRun(found.problems + problems, files, manifest, contract, partitions)


def _check_root_files(found: Findings, manifest: Document) -> set[str]:
    """Give the names of those that are intact."""
    intact = set()
    changed = f"its hash is not that in {layout.RUN_MANIFEST}"
    for name in (layout.CODEBOOK, layout.CHECKSUMS):
        found.require(name in manifest["files"], layout.RUN_MANIFEST, f"it does not list {name}")
    for name, digest in manifest["files"].items():
        with found.reading(name):
            if found.require(found.hash(name) == digest, name, changed):
                intact.add(name)
    for folder in (layout.AREAS, layout.CODEBOOK_TABLES):
        if (found.root / folder).is_dir():
            found.unlisted_tables(folder)
    return intact


def _find_unlisted(found: Findings, manifest: Document, partitions: list[StoredPartition]) -> None:
    listed = {partition.folder for partition in partitions}
    prefix = f"{manifest['selection_entity'].lower()}="
    for name in sorted(os.listdir(found.root)):
        if name.lower().startswith(prefix) and name not in listed:
            found.add("unlisted", name, f"{layout.RUN_MANIFEST} does not list it", partition=name)


def _read_checksums(found: Findings) -> dict[str, str]:
    """The lines of each folder. They are parsed by the worker that needs them."""
    lines: dict[str, str] = defaultdict(str)
    text = read_limited(found.root / layout.CHECKSUMS, MAX_JSON_BYTES).decode()
    for line in text.splitlines(keepends=True):
        lines[line.partition("  ")[2].rpartition("/")[0]] += line
    return lines


def _parse_checksums(lines: str) -> dict[str, str]:
    return {
        name: digest for digest, _, name in (line.partition("  ") for line in lines.splitlines())
    }


def _files_of(common: _Common, work: tuple[StoredPartition, str | None]) -> Iterator[str]:
    checkpoint = layout.checkpoint_path(common.entity, work[0].code)
    return partition_files(common.root, work[0].folder, checkpoint)


def _check_partition(common: _Common, work: tuple[StoredPartition, str | None]) -> _Outcome:
    partition, checksum_lines = work
    found = Findings(common.root, partition.folder)
    if not (common.root / partition.folder).is_dir():
        found.add("missing", partition.folder, "the partition's folder is absent")
        return _Outcome(found.problems, 0, {}, [])
    file, manifest = f"{partition.folder}/{MANIFEST}", None
    with found.reading(file):
        manifest = check_slice(found)
        if manifest is not None:
            _check_membership(found, file, manifest, partition, common)
    if checksum_lines is not None:
        _check_checksums(found, _parse_checksums(checksum_lines))
    checkpoint = None
    if manifest is not None and common.has_checkpoints:
        file = layout.checkpoint_path(common.entity, partition.code)
        checkpoint = check_checkpoint(found, file, manifest)
    if checkpoint is None:
        return _Outcome(found.problems, len(found.hashes), {}, [])
    files = len(found.hashes) + 1
    return _Outcome(found.problems, files, checkpoint["output_hashes"], checkpoint["scope_codes"])


def _check_membership(
    found: Findings, file: str, manifest: Document, partition: StoredPartition, common: _Common
) -> None:
    artifacts = {entity: entry["artifact"] for entity, entry in manifest["entities"].items()}
    provenance = common.provenance | {"checkpoint_identity": partition.identity}
    for holds, otherwise in (
        (
            manifest["selection"] == {"entity": common.entity, "code": partition.code},
            "it is of another area",
        ),
        (
            all(manifest["provenance"][key] == value for key, value in provenance.items()),
            "it was made from other inputs than the run",
        ),
        (
            {entity: artifact["rows"] for entity, artifact in artifacts.items()}
            == partition.row_counts,
            f"its row counts are not those in {layout.RUN_MANIFEST}",
        ),
        (
            common.schema_hashes in (None, {e: a["schema_hash"] for e, a in artifacts.items()}),
            f"its schemas are not those in {layout.CODEBOOK}",
        ),
    ):
        found.require(holds, file, otherwise)


def _check_checksums(found: Findings, listed: dict[str, str]) -> None:
    """These tie a slice to the run, even if its manifest and checkpoint were made to agree."""
    for file in sorted(listed.keys() | found.hashes.keys()):
        if not is_inside(file):
            found.add("damaged", layout.CHECKSUMS, "it lists a file outside the run")
            continue
        with found.reading(file):
            digest = found.hashes.get(file) or found.hash(file)
            otherwise = f"its hash is not that in {layout.CHECKSUMS}"
            found.require(digest == listed.get(file), file, otherwise)


def _check_totals(
    found: Findings, manifest: Document, partitions: list[StoredPartition], outcomes: list[_Outcome]
) -> None:
    """What the run manifest says of all the partitions together."""
    coverage = manifest["coverage"]
    counted = [coverage["areas"], *coverage["records"].values()]
    scope_codes = [code for outcome in outcomes for code in outcome.scope_codes]
    data = [
        {"selection_code": partition.code, "output_hashes": outcome.output_hashes}
        for partition, outcome in zip(partitions, outcomes, strict=True)
    ]
    areas = {n: h for n, h in manifest["files"].items() if n.startswith(f"{layout.AREAS}/")}
    agreement = {
        "status": manifest["status"] == "pass",
        "partition_count": manifest["partition_count"] == len(partitions),
        "coverage": coverage["areas"]["extracted"] == len(partitions)
        and all(
            counts["extracted"] == sum(partition.row_counts[entity] for partition in partitions)
            for entity, counts in coverage["records"].items()
        ),
        "complete": not manifest["complete"]
        or all(counts["in_source"] in (None, counts["extracted"]) for counts in counted),
        "key_uniqueness": len(scope_codes)
        == len(set(scope_codes))
        == manifest["key_uniqueness"]["scope_codes"],
        "fingerprint": manifest["fingerprint"] == fingerprint(data, areas),
    }
    for key, agrees in agreement.items():
        found.require(agrees, layout.RUN_MANIFEST, f"its `{key}` disagrees with the partitions")
