"""The hashes that cover a whole run: its fingerprint and SHA256SUMS."""

from collections.abc import Mapping, Sequence

from rxdb_extractor.support.documents import Document, semantic_hash


def fingerprint(checkpoints: Sequence[Document], area_hashes: Mapping[str, str]) -> str:
    """One hash over all the data files. Folders, times and the inventory's order play no part."""
    partitions = {c["selection_code"]: c["output_hashes"] for c in checkpoints}
    return semantic_hash({"partitions": partitions, "areas": area_hashes})


def checksums(
    folders: Sequence[str], checkpoints: Sequence[Document], root_hashes: Mapping[str, str]
) -> bytes:
    """SHA256SUMS, from hashes that are already known."""
    hashes = dict(root_hashes)
    for folder, checkpoint in zip(folders, checkpoints, strict=True):
        for entity, digest in checkpoint["output_hashes"].items():
            hashes[f"{folder}/{entity.lower()}.parquet"] = digest
        for name, digest in checkpoint["evidence_hashes"].items():
            hashes[f"{folder}/{name}"] = digest
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()
