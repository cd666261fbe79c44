"""A checkpoint vouches for one finished partition."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.slices.folder import MANIFEST, REPORT
from rxdb_extractor.support.documents import Document, file_hash, matches_own_hash, read_json
from rxdb_extractor.support.errors import MALFORMED, REPORTED_ERRORS
from rxdb_extractor.support.limits import MAX_EVIDENCE_BYTES, read_limited


class Claim(NamedTuple):
    """A partition that is said to be finished, under this checkpoint identity."""

    folder: str
    checkpoint: str
    identity: str


def make_checkpoint(
    manifest: Document, file_hashes: dict[str, str], scope_codes: list[str]
) -> Document:
    return _summary(manifest) | {
        "evidence_hashes": {name: file_hashes[name] for name in (MANIFEST, REPORT)},
        "scope_codes": scope_codes,
    }


def _summary(manifest: Document) -> Document:
    artifacts = {entity: entry["artifact"] for entity, entry in manifest["entities"].items()}
    return {
        "checkpoint_identity": manifest["provenance"]["checkpoint_identity"],
        "selection_entity": manifest["selection"]["entity"],
        "selection_code": manifest["selection"]["code"],
        "row_counts": {entity: artifact["rows"] for entity, artifact in artifacts.items()},
        "output_hashes": {entity: artifact["sha256"] for entity, artifact in artifacts.items()},
        "dataset_manifest_hash": manifest["semantic_hash"],
        "validation_status": manifest["validation_status"],
    }


def partition_files(root: Path, folder: str, checkpoint: str) -> Iterator[str]:
    yield f"{root}/{checkpoint}"
    with suppress(OSError):
        yield from (f"{root}/{folder}/{name}" for name in os.listdir(f"{root}/{folder}"))


def claimed_files(root: Path, claim: Claim) -> Iterator[str]:
    return partition_files(root, claim.folder, claim.checkpoint)


def find_fault(root: Path, claim: Claim) -> str | None:
    """Why the partition cannot be reused, or None if every byte of it verifies."""
    try:
        checkpoint = read_json(root / claim.checkpoint, MAX_EVIDENCE_BYTES)
        return _find_fault(root / claim.folder, checkpoint, claim.identity)
    except REPORTED_ERRORS as error:
        return str(error)
    except MALFORMED:
        return "its checkpoint, manifest or report is malformed"


def _find_fault(folder: Path, checkpoint: Document, identity: str) -> str | None:
    if checkpoint["checkpoint_identity"] != identity:
        return "it was made from other inputs"
    evidence = {}
    for name in (MANIFEST, REPORT):
        content = read_limited(folder / name, MAX_EVIDENCE_BYTES)
        if hashlib.sha256(content).hexdigest() != checkpoint["evidence_hashes"][name]:
            return f"{name} has changed"
        evidence[name] = json.loads(content)
    manifest, report = evidence[MANIFEST], evidence[REPORT]
    if any(checkpoint[key] != value for key, value in _summary(manifest).items()):
        return f"its checkpoint disagrees with {MANIFEST}"
    if not matches_own_hash(manifest):
        return f"{MANIFEST} does not match its semantic hash"
    if report["status"] != "pass" or not all(check["passed"] for check in report["checks"]):
        return f"{REPORT} does not pass"
    for entity, expected in checkpoint["output_hashes"].items():
        name = f"{entity.lower()}.parquet"
        if file_hash(folder / name) != expected:
            return f"{name} has changed"
    return None
