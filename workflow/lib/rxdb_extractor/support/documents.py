"""JSON documents as we store and hash them."""

import hashlib
import json
import os
import stat
from pathlib import Path
from typing import Any

import msgspec

from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RESTORE, RxdbError

Document = dict[str, Any]

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def semantic_hash(document: object) -> str:
    """The hash of what a document says, however it is laid out."""
    return hashlib.sha256(_encode(_CANONICAL.encode(document))).hexdigest()


def file_hash(path: Path | str) -> str:
    # Reading a pipe or a device might never end.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise RxdbError(f"{path}: not a regular file. Check the path.")
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            digest.update(chunk)
    return digest.hexdigest()


def to_json(document: object) -> bytes:
    # The standard library indents in Python, which took a tenth of a small area's time.
    compact = _CANONICAL.encode(document).encode(errors="surrogatepass")
    return _encode(msgspec.json.format(compact, indent=2).decode(errors="surrogatepass") + "\n")


def _encode(text: str) -> bytes:
    # Half a surrogate pair, as in a file name that is not UTF-8, becomes its JSON escape.
    return text.encode(errors="backslashreplace")


def parse_json(text: str, path: Path, remedy: str, **options: Any) -> Any:
    # An empty list is 3 bytes in a file and 64 in memory, so size alone bounds too little.
    limits.check_limit(path, sum(map(text.count, ",[{")), limits.MAX_JSON_VALUES, "values")
    try:
        document = json.loads(text, **options)
    except ValueError as error:
        raise RxdbError(f"{path}: not valid JSON ({error}). {remedy}") from None
    except RecursionError:
        raise limits.past_limit(path, limits.MAX_NESTING, "levels of nesting") from None
    limits.check_nesting(document, path)
    return document


def read_json(path: Path, limit: int = limits.MAX_JSON_BYTES) -> Document:
    """One of our own files."""
    document = parse_json(limits.read_limited(path, limit).decode(errors="replace"), path, RESTORE)
    if not isinstance(document, dict):
        raise RxdbError(f"{path}: expected a JSON object. {RESTORE}")
    return document


def matches_own_hash(document: Document) -> bool:
    """Whether a manifest still says what it did when its `semantic_hash` was added."""
    content = {key: value for key, value in document.items() if key != "semantic_hash"}
    return document.get("semantic_hash") == semantic_hash(content)


def check_version(path: Path, found: object, known: str) -> None:
    if found != known:
        raise RxdbError(
            f"{path} is of format version {found!r:.40}, and this release reads {known!r}. "
            "Upgrade rxdb-extractor, or run the workflow again."
        )


def write_atomic(path: Path, content: bytes, staging: Path) -> None:
    """Write through the staging folder, which must be on the same file system."""
    temporary = staging / f"{path.name}.tmp"
    temporary.write_bytes(content)
    os.replace(temporary, path)


def is_system_file(name: str) -> bool:
    """Whether macOS or Windows leaves files of this name in the folders that they show or copy."""
    return name.startswith("._") or name.lower() in (".ds_store", "thumbs.db", "desktop.ini")
