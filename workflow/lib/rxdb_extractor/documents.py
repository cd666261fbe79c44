"""JSON documents as we store and hash them."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from rxdb_extractor.errors import RxdbError
from rxdb_extractor.limits import MAX_JSON_BYTES, read_limited

Document = dict[str, Any]


def semantic_hash(document: object) -> str:
    """The hash of what a document says, however it is laid out."""
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def file_hash(path: Path | str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            digest.update(chunk)
    return digest.hexdigest()


def to_json(document: object) -> bytes:
    return (json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()


def read_json(path: Path) -> Document:
    try:
        document = json.loads(read_limited(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise RxdbError(f"{path}: not valid JSON ({error}). Restore it or run again.") from None
    if not isinstance(document, dict):
        raise RxdbError(f"{path}: expected a JSON object. Restore it or run again.")
    return document


def write_atomic(path: Path, content: bytes, staging: Path) -> None:
    """Write through the staging folder, which must be on the same file system."""
    temporary = staging / f"{path.name}.tmp"
    temporary.write_bytes(content)
    os.replace(temporary, path)
