"""Unpack a ZIP's database once, into a folder that keeps a receipt of what it holds."""

import json
import math
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from rxdb_extractor.settings import Settings
from rxdb_extractor.source.archive import Archive, leads_outside
from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError

_RECEIPT = ".rxdb-unpacked.json"
_PARTIAL = ".rxdb-partial"
_LOCK = ".rxdb-unpacking.lock"


@dataclass
class _Receipt:
    """What we wrote into a folder, and from which ZIP.

    `files` has each file's size and time, or None until it is whole. `databases` has the files of
    each dictionary, once all of them are whole.
    """

    zip_path: str
    signature: str
    files: dict[str, list[int] | None] = field(default_factory=dict)
    databases: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "_Receipt | None":
        try:
            receipt = cls(**json.loads((folder / _RECEIPT).read_bytes()))
            return None if any(map(leads_outside, receipt.files)) else receipt
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / _PARTIAL).write_bytes(json.dumps(asdict(self)).encode())
        os.replace(folder / _PARTIAL, folder / _RECEIPT)

    def is_whole(self, folder: Path, name: str) -> bool:
        return (folder / name).is_file() and self.files.get(name) == _stamp(folder / name)

    def holds(self, folder: Path, dictionary: str) -> bool:
        names = self.databases.get(dictionary)
        return names is not None and all(self.is_whole(folder, name) for name in names)


def unpack(archive: Archive, dictionary: str, settings: Settings) -> Path:
    """The path of the dictionary among its unpacked files."""
    parent = Path(settings.unpack_root)
    folder, receipt = _choose_folder(archive, parent)
    if receipt.signature == archive.signature and receipt.holds(folder, dictionary):
        return folder / dictionary
    # The dictionary comes last, so that nobody takes half a database for a whole one.
    names = [*archive.data_files(dictionary, settings.encoding), dictionary]
    for name in names:
        archive.check(name)
    size = sum(archive.members[name].file_size for name in names)
    limits.check_limit(archive.path, size, limits.MAX_UNPACKED_BYTES, "bytes to unpack")

    with _locked(parent):
        # Another command may have done the work while this one waited.
        folder, receipt = _choose_folder(archive, parent)
        if receipt.signature != archive.signature:
            _say(f"{archive.path} has changed, so its old files in {folder} are replaced.")
            for name in reversed(receipt.files):
                (folder / name).unlink(missing_ok=True)
            receipt = _Receipt(os.path.abspath(archive.path), archive.signature)
        if not receipt.holds(folder, dictionary):
            _fill(archive, folder, receipt, names)
    return folder / dictionary


@contextmanager
def _locked(parent: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # The library's stand-in for a lock, a marker file, would outlive a killed command.
    lock = FileLock(parent / _LOCK, fallback_to_soft=False)
    try:
        parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        _say(f"Waiting for another command to finish unpacking into {parent}.")
        lock.acquire()
    except OSError as error:
        raise RxdbError(
            f"Cannot unpack into {parent} ({error.strerror}). Set `unpack_root` to a "
            "folder that you can write to, on a disk with file locks."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _choose_folder(archive: Archive, parent: Path) -> tuple[Path, _Receipt]:
    """The folder of the ZIP's name, or of that name and a number if it holds something else."""
    zip_path, signature = os.path.abspath(archive.path), archive.signature
    # A name of nothing but dots would name another folder.
    stem = archive.path.stem.rstrip(". ") or "zip"
    folders = (parent / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    while True:
        folder = next(folders)
        if receipt := _Receipt.read(folder):
            if receipt.signature == signature or receipt.zip_path == zip_path:
                return folder, receipt
        elif not os.path.lexists(folder) or (
            folder.is_dir() and set(os.listdir(folder)) <= {_PARTIAL}
        ):
            return folder, _Receipt(zip_path, signature)


def _fill(archive: Archive, folder: Path, receipt: _Receipt, names: list[str]) -> None:
    dictionary = names[-1]
    wanted = [*(name for name in names[:-1] if not receipt.is_whole(folder, name)), dictionary]
    for name in wanted:
        if name not in receipt.files and os.path.lexists(folder / name):
            raise RxdbError(f"{folder / name} is in the way of {archive.path}. Move it away.")
    size = sum(archive.members[name].file_size for name in wanted)
    free = shutil.disk_usage(folder.parent).free
    if size > free:
        raise RxdbError(
            f"{archive.path}: its database needs {size:,} bytes, and the disk of {folder.parent} "
            f"has {free:,} free. Make room, or set `unpack_root` to a folder on another disk."
        )
    _say(
        f"Unpacking {dictionary} from {archive.path} into {folder}: "
        f"{len(wanted):,} files, {math.ceil(size / 1e6):,} MB."
    )
    folder.mkdir(exist_ok=True)
    receipt.databases.pop(dictionary, None)
    receipt.files |= dict.fromkeys(wanted)
    receipt.write(folder)
    (folder / dictionary).unlink(missing_ok=True)
    try:
        for name in _write_files(archive, folder, wanted, size):
            receipt.files[name] = _stamp(folder / name)
    finally:
        (folder / _PARTIAL).unlink(missing_ok=True)
    receipt.databases[dictionary] = names
    receipt.write(folder)


def _write_files(archive: Archive, folder: Path, names: list[str], size: int) -> Iterator[str]:
    """Gives each name when its file is whole."""
    from tqdm import tqdm

    # In a log, only a slow unpacking shows a bar, and seldom.
    pace = 0.2 if sys.stderr.isatty() else 2
    with tqdm(total=size, unit="B", unit_scale=True, mininterval=pace, delay=pace) as bar:
        for name in names:
            with open(folder / _PARTIAL, "wb") as file:
                for chunk in archive.chunks(name):
                    bar.update(file.write(chunk))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(folder / _PARTIAL, folder / name)
            yield name


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _say(message: str) -> None:
    # A member's name must not be able to steer the terminal.
    print("".join(char if char.isprintable() else " " for char in message), file=sys.stderr)
