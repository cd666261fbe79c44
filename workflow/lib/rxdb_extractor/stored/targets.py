"""Files made from a finished run: quality, the report, and each format's export.

One rule says whether any of them is current. A ledger has the hash of each file that the target
wrote, and an identity that covers the run's files, the target's options and our code.
"""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from rxdb_extractor.stored import layout
from rxdb_extractor.stored.manifest import check_inside
from rxdb_extractor.stored.ours import is_unchanged, remove_unchanged
from rxdb_extractor.stored.owner import read_manifest
from rxdb_extractor.support.bundle import code_hash
from rxdb_extractor.support.documents import Document, semantic_hash, to_json, write_atomic
from rxdb_extractor.support.records import Record, read_if_sound


class Ledger(Record, frozen=True):
    identity: str
    hashes: dict[str, str]
    result: Document | None = None

    def __post_init__(self) -> None:
        check_inside(*self.hashes)


class Target:
    """A target of the run at `root`, whose files are named from `folder`."""

    def __init__(self, root: Path, name: str, folder: Path, options: object = None) -> None:
        self.folder = folder
        self._root = root
        self._options = options
        self._path = root / layout.TARGETS / f"{name}.ledger.json"
        self.ledger = read_if_sound(self._path, Ledger) or Ledger("", {})

    @cached_property
    def identity(self) -> str:
        manifest = read_manifest(self._root)
        return semantic_hash([manifest and manifest.files, self._options, code_hash()])

    def is_outdated(self) -> bool:
        """Whether it was last made from another run, or in another way, or never."""
        return self.identity != self.ledger.identity

    def is_current(self) -> bool:
        return not self.is_outdated() and all(
            is_unchanged(self.folder / name, digest) for name, digest in self.ledger.hashes.items()
        )

    def wrote(self, file: Path) -> bool:
        return is_unchanged(file, self.ledger.hashes.get(file.relative_to(self.folder).as_posix()))

    def record(self, hashes: Mapping[str, str], result: Document | None = None) -> list[str]:
        """These files have just been written. Remove, and name, the others that it once wrote."""
        earlier = self.ledger.hashes
        removed = remove_unchanged(self.folder, {n: earlier[n] for n in earlier if n not in hashes})
        self.ledger = Ledger(self.identity, dict(hashes), result)
        self._path.parent.mkdir(exist_ok=True)
        write_atomic(self._path, to_json(self.ledger.to_document()), self._path.parent)
        return removed

    def remove(self) -> list[str]:
        """Delete the files that are still as we wrote them, and give their names."""
        removed = remove_unchanged(self.folder, self.ledger.hashes)
        if len(removed) == len(self.ledger.hashes):
            self._path.unlink(missing_ok=True)
        return removed
