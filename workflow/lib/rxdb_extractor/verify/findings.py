"""Collect what is wrong with a slice or a run, file by file."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from rxdb_extractor.support.documents import (
    check_version,
    file_hash,
    is_system_file,
    matches_own_hash,
    read_json,
)
from rxdb_extractor.support.errors import REPORTED_ERRORS
from rxdb_extractor.support.limits import MAX_EVIDENCE_BYTES, read_limited
from rxdb_extractor.support.records import R, parse_record, to_record

Kind = Literal["damaged", "missing", "unlisted", "failed", "differs"]


class Problem(NamedTuple):
    """`file` is relative to the verified folder. `partition` is the folder that it concerns."""

    kind: Kind
    partition: str | None
    file: str
    detail: str


class Findings:
    """The problems of one folder, and the hashes of the files looked at.

    Files are named from that folder: the partition's if one is given, and otherwise the root.
    """

    def __init__(self, root: Path, partition: str | None = None) -> None:
        self.partition = partition
        self.hashes: dict[str, str] = {}
        # Plain text, as pathlib would be most of the cost of a small partition.
        self._folder = f"{root}/{partition}" if partition else str(root)
        self._by_file: dict[str, Problem] = {}

    @property
    def problems(self) -> list[Problem]:
        return list(self._by_file.values())

    def path(self, file: str) -> str:
        return f"{self._folder}/{file}"

    def add(self, kind: Kind, file: str, detail: str) -> None:
        """A file's first problem explains its others, so only that one is kept."""
        name = "/".join(filter(None, (self.partition, file)))
        self._by_file.setdefault(file, Problem(kind, self.partition, name, detail))

    def require(self, holds: bool, file: str, otherwise: str) -> bool:
        if not holds:
            self.add("damaged", file, otherwise)
        return holds

    @contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """An error of input is a problem of this file, and verification goes on."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            self.add("missing", file, "the file is absent")
        except REPORTED_ERRORS as error:
            detail = str(error).removeprefix(f"{Path(self.path(file))}: ")
            self.add("damaged", file, detail)

    def has_hash(self, file: str, expected: str | None, listed_in: str) -> bool:
        with self.reading(file):
            if file not in self.hashes:
                self.hashes[file] = file_hash(self.path(file))
            otherwise = f"its hash is not that in {listed_in}"
            return self.require(self.hashes[file] == expected, file, otherwise)
        return False

    def read(self, file: str, kind: type[R]) -> R | None:
        with self.reading(file):
            path = self.path(file)
            os.stat(path)  # So that an absent file is told from a damaged one.
            content = read_limited(path, MAX_EVIDENCE_BYTES)
            self.hashes[file] = hashlib.sha256(content).hexdigest()
            return parse_record(content, kind, path)
        return None

    def read_manifest(
        self, file: str, kind: type[R], version: tuple[str, str], limit: int = MAX_EVIDENCE_BYTES
    ) -> R | None:
        """None if it has changed, as it is then no evidence. `version` is a key and its value."""
        path, (key, known) = Path(self.path(file)), version
        with self.reading(file):
            self.hashes[file] = file_hash(path)
            document = read_json(path, limit)
            if self.require(
                matches_own_hash(document), file, "it does not match its semantic hash"
            ):
                check_version(path, document.get(key), known)
                return to_record(document, kind, path)
        return None

    def unlisted_tables(self, folder: str = "") -> None:
        """A Parquet file that no manifest lists would still be picked up by a glob."""
        with self.reading(folder):
            for name in sorted(os.listdir(self.path(folder))):
                file = f"{folder}/{name}" if folder else name
                is_table = name.lower().endswith(".parquet") and not is_system_file(name)
                if is_table and file not in self.hashes:
                    self.add("unlisted", file, "no manifest lists this table")
