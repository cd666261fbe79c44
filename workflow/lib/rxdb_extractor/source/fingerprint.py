"""Identify a database's bytes, and notice when they change."""

import os
from collections.abc import Sequence
from pathlib import Path

from rxdb_extractor.support.documents import file_hash, semantic_hash
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.parallel import parallel_map

Stamps = dict[str, list[int]]

_THREADS_PAY_FROM_BYTES = 32 << 20


def source_hash(files: Sequence[Path], cores: int = 1) -> str:
    sizes = [path.stat().st_size for path in files]
    hashes = parallel_map(file_hash, files, cores if sum(sizes) > _THREADS_PAY_FROM_BYTES else 1)
    entries = sorted(zip((path.name for path in files), sizes, hashes, strict=True))
    keys = ("name", "size_bytes", "sha256")
    return semantic_hash({"files": [dict(zip(keys, entry, strict=True)) for entry in entries]})


def take_stamps(files: Sequence[Path]) -> Stamps:
    """Sizes and times, taken before hashing so that jobs need not hash again."""
    return {os.path.abspath(path): _stamp(path) for path in files}


def check_stamps(stamps: Stamps) -> None:
    for path, stamp in stamps.items():
        if _stamp(path) != stamp:
            raise RxdbError(f"{path} changed during the run. Let it settle, then run again.")


def _stamp(path: Path | str) -> list[int]:
    status = os.stat(path)
    # The change time also catches an edit that restores the modification time.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
