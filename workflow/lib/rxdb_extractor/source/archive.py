"""Read a ZIP as it was downloaded, and tell which of its members are a database's."""

import lzma
import posixpath
import re
import stat
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Self
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.source.native.dictionaries import declared_files, parse_dictionary
from rxdb_extractor.source.native.paths import DATA_SUFFIXES, fold
from rxdb_extractor.support import limits
from rxdb_extractor.support.documents import semantic_hash
from rxdb_extractor.support.errors import RxdbError

_CHUNK_BYTES = 1 << 18
_ENCRYPTED = 0x1
_INFLATABLE = (ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA)
_DEFLATE64 = 9
_BY_HAND = "Unpack it with another program, such as 7-Zip, and name the folder."


def leads_outside(name: str) -> bool:
    return bool(re.search(r"^[\\/]|(^|[\\/])([A-Za-z]:|\.\.[. ]*([\\/]|$))", name))


class Archive:
    """`members` has the files, by their paths with `/` between the folders."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise RxdbError(f"{path}: no such file. Check the path.")
        with self._reading("its list of files"):
            # Names that are not marked as UTF-8 are in the DOS code page of Western Windows.
            self._zip = ZipFile(path, metadata_encoding="cp850")
        try:
            self.members = self._list_members()
        except RxdbError:
            self._zip.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def _list_members(self) -> dict[str, ZipInfo]:
        limits.check_limit(self.path, len(self._zip.infolist()), limits.MAX_FILES, "files in a ZIP")
        members: dict[str, ZipInfo] = {}
        for info in self._zip.infolist():
            written = info.filename.replace("\\", "/")
            if leads_outside(written):
                raise RxdbError(
                    f"{self.path}: the member {written[:200]!r} leads outside the folder that it "
                    "would be unpacked into. Get a fresh copy."
                )
            name = posixpath.normpath(written)
            if not written.endswith("/") and members.setdefault(name, info) is not info:
                raise RxdbError(f"{self.path} holds {name[:200]!r} twice. {_BY_HAND}")
        return members

    @property
    def signature(self) -> str:
        """Changes with the name or content of any member."""
        return semantic_hash({name: [m.file_size, m.CRC] for name, m in self.members.items()})

    def check(self, name: str) -> None:
        """Refuse a member that we cannot unpack."""
        info = self.members[name]
        if info.flag_bits & _ENCRYPTED:
            problem = "is encrypted with a password"
        elif info.compress_type == _DEFLATE64:
            problem = "is packed with Deflate64, which we cannot inflate"
        elif info.compress_type not in _INFLATABLE:
            problem = f"is packed with method {info.compress_type}, which we cannot inflate"
        elif stat.S_ISLNK(info.external_attr >> 16):
            problem = "is a link, which may lead outside"
        else:
            return
        raise RxdbError(f"{self.path}: {name} {problem}. {_BY_HAND}")

    def chunks(self, name: str) -> Iterator[bytes]:
        """A member's bytes. zipfile stops at the declared size, and checks the CRC at the end."""
        self.check(name)
        with self._reading(name), self._zip.open(self.members[name]) as member:
            while chunk := member.read(_CHUNK_BYTES):
                yield chunk

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError) as error:
            raise RxdbError(
                f"{self.path}: cannot read {what} ({error}). The ZIP is damaged, or its download "
                "was cut short. Get a fresh copy."
            ) from None
        except NotImplementedError as error:
            raise RxdbError(f"{self.path}: cannot read {what} ({error}). {_BY_HAND}") from None

    def dictionary(self, name: str, encoding: str | None) -> Dictionary:
        """A classic dictionary, read without unpacking anything."""
        path = self.path / name
        limits.check_limit(path, self.members[name].file_size, limits.MAX_DICTIONARY_BYTES, "bytes")
        return parse_dictionary(b"".join(self.chunks(name)), path, encoding)

    def data_files(self, dictionary: str, encoding: str | None) -> list[str]:
        """The members that the source will look for, once the dictionary is unpacked."""
        if dictionary.lower().endswith(".rxdb"):
            numbered = re.compile(rf"{re.escape(dictionary[:-5])}-\d+\.rbfx", re.IGNORECASE)
            return list(filter(numbered.fullmatch, self.members))
        folder = PurePosixPath(dictionary).parent
        by_path, by_name = defaultdict(list), defaultdict(list)
        for name in self.members:
            if name.lower().endswith(DATA_SUFFIXES):
                by_path[fold(name)].append(name)
                if PurePosixPath(name).is_relative_to(folder):
                    by_name[fold(posixpath.basename(name))].append(name)
        found = []
        for declared in declared_files(self.dictionary(dictionary, encoding)):
            path = fold(posixpath.normpath(folder / declared.replace("\\", "/")))
            # Failing the path as written, every file of that name: `DataFiles` picks among them.
            found += by_path[path] or by_name.pop(posixpath.basename(path), [])
        return list(dict.fromkeys(found))
