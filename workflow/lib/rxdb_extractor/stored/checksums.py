"""The hashes that cover a whole run: its fingerprint and SHA256SUMS."""

from collections.abc import Mapping, Sequence

from rxdb_extractor.stored.checkpoint import Checkpoint
from rxdb_extractor.support.documents import semantic_hash
from rxdb_extractor.support.file_names import file_stem


def fingerprint(tables: Mapping[str, Mapping[str, str]], areas: Mapping[str, str]) -> str:
    """One hash over the data files' hashes: by area code and entity, and those of the area tables.

    Folders, times and the inventory's order play no part.
    """
    return semantic_hash({"partitions": tables, "areas": areas})


def checksums(
    folders: Sequence[str], checkpoints: Sequence[Checkpoint], root_hashes: Mapping[str, str]
) -> bytes:
    """SHA256SUMS, from hashes that are already known."""
    hashes = dict(root_hashes)
    for folder, checkpoint in zip(folders, checkpoints, strict=True):
        for entity, digest in checkpoint.output_hashes.items():
            hashes[f"{folder}/{file_stem(entity)}.parquet"] = digest
        for name, digest in checkpoint.evidence_hashes.items():
            hashes[f"{folder}/{name}"] = digest
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()
