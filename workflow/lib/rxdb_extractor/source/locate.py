"""Find the dictionary that a user means by a file, a link, a folder or a ZIP."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from rxdb_extractor.settings import Settings
from rxdb_extractor.source.native.paths import fold
from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError

DICTIONARY_SUFFIXES = (".dic", ".dicx", ".rxdb")

_DATA_SUFFIXES = (".ptr", ".rbfx")
_BACKUP = re.compile(r"(?<![a-z])(backups?|bak|respaldos?|c[oó]pia|copie|copy)(?![a-z])", re.I)
_MAX_FOLDER_DEPTH = 4
_MAX_LISTED = 20


def locate_dictionary(settings: Settings) -> Path:
    """The dictionary on disk. A database in a ZIP is unpacked first, unless it already is."""
    path = Path(settings.database)
    if zipped := split_zip(path):
        # Imported late, as most commands open no ZIP.
        from rxdb_extractor.source.archive import Archive
        from rxdb_extractor.source.unpack import unpack

        with Archive(zipped[0]) as archive:
            dictionary = choose_dictionary(archive.path, archive.members, zipped[1])
            return unpack(archive, dictionary, settings)
    if path.is_dir():
        path /= choose_dictionary(path, _files_in(path))
    elif path.suffix.lower() not in DICTIONARY_SUFFIXES and not path.is_symlink():
        raise _not_a_database(path)
    path = _beside_its_data(path)
    if path.suffix.lower() not in DICTIONARY_SUFFIXES:
        raise _not_a_database(path)
    return path


def split_zip(path: Path) -> tuple[Path, str] | None:
    """The ZIP that a path names or leads into, and the rest of the path."""
    for outer in (path, *path.parents):
        if outer.suffix.lower() == ".zip" and not outer.is_dir():
            return outer, "/".join(path.relative_to(outer).parts)
    return None


def choose_dictionary(container: Path, names: Iterable[str], within: str = "") -> str:
    """The one database among a folder's or ZIP's files, or among those at or below `within`."""
    files = [name for name in names if not re.search(r"(^|/)(\.|~|__MACOSX/)", name)]
    dictionaries = sorted(name for name in files if name.lower().endswith(DICTIONARY_SUFFIXES))
    wanted = fold(within.replace("\\", "/"))
    found = [n for n in dictionaries if not wanted or f"{fold(n)}/".startswith(f"{wanted}/")]
    if wanted and not found:
        raise RxdbError(
            f"{container} has no dictionary at {within}. "
            + (f"Name one of: {_listed(container, dictionaries)}." if dictionaries else "")
        )
    if not found:
        zips = _listed(container, [name for name in files if name.lower().endswith(".zip")])
        raise RxdbError(
            f"{container} holds no REDATAM dictionary (.dic, .dicx or .rxdb). "
            + (f"One may be in {zips}." if zips else "Check the path.")
        )
    found = _databases(found)
    if len(found) > 1:
        raise RxdbError(
            f"{container} holds {len(found):,} databases. Name one: {_listed(container, found)}."
        )
    return found[0]


def _databases(dictionaries: list[str]) -> list[str]:
    """Without the backups, and without the .dic of a .dic and .dicx pair."""
    originals = [name for name in dictionaries if not _BACKUP.search(name)] or dictionaries
    newer = {name.lower() for name in originals if name.lower().endswith(".dicx")}
    return [name for name in originals if f"{name.lower()}x" not in newer]


def _listed(container: Path, names: list[str]) -> str:
    paths = [str(container / name) for name in names[:_MAX_LISTED]]
    return ", ".join(paths) + (", …" if len(names) > _MAX_LISTED else "")


def _files_in(top: Path) -> Iterator[str]:
    """The files of a folder and its nearer subfolders, as relative paths with `/`."""
    seen = 0
    for folder, subfolders, names in os.walk(top):
        inner = PurePosixPath(*Path(folder).relative_to(top).parts)
        if len(inner.parts) == _MAX_FOLDER_DEPTH:
            subfolders.clear()
        # A run may lie in the database's folder, with thousands of partitions named ENTITY=CODE.
        subfolders[:] = [name for name in subfolders if name[0] != "." and "=" not in name]
        seen += len(subfolders) + len(names)
        limits.check_limit(top, seen, limits.MAX_FILES, "files to search for a database")
        yield from (str(inner / name) for name in names)


def _beside_its_data(path: Path) -> Path:
    """A link's target. Where every file is a link into a store, the data are by the link."""
    if not path.is_symlink():
        return path
    target = Path(os.path.realpath(path))
    if target.suffix.lower() not in DICTIONARY_SUFFIXES or not target.is_file():
        return path
    has_data = any(name.lower().endswith(_DATA_SUFFIXES) for name in _files_in(target.parent))
    return target if has_data or path.suffix.lower() not in DICTIONARY_SUFFIXES else path


def _not_a_database(path: Path) -> RxdbError:
    return RxdbError(
        f"{path}: {'' if path.exists() else 'no such file or folder; '}expected a REDATAM "
        "dictionary, which ends in .dic, .dicx or .rxdb, or a folder or .zip that holds one."
    )
