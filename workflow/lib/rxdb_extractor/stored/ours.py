"""Delete only what we wrote. A file is ours while it has the hash that we recorded."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rxdb_extractor.support.documents import file_hash


def is_unchanged(file: Path, digest: str | None) -> bool:
    return digest is not None and file.is_file() and file_hash(file) == digest


def remove_unchanged(folder: Path, hashes: Mapping[str, str]) -> list[str]:
    """Gives the names of the files that went. So do the subfolders that they leave empty."""
    removed = [name for name, digest in hashes.items() if is_unchanged(folder / name, digest)]
    for name in removed:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            remove_if_empty(folder / parent)
    return removed


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
