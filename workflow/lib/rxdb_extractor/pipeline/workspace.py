"""Hold an output root for one run."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rxdb_extractor.model.tables import Contract
from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import Document, read_json, to_json, write_atomic
from rxdb_extractor.support.errors import RxdbError

_ROOT_FILES = (
    layout.CODEBOOK,
    layout.CODEBOOK_TABLES,
    layout.CHECKSUMS,
    layout.CITATION,
    layout.CONTROLS,
    layout.AREAS,
    layout.WORK,
    *layout.REPORT_FILES,
)


def owner_of(contract: Contract) -> Document:
    return {
        "database_name": contract.dictionary.file_name,
        "selection_entity": contract.selection_entity,
    }


def check_owner(root: Path, contract: Contract) -> None:
    """Refuse a root that holds another data set, or files of our names that are not ours."""
    ours = owner_of(contract)
    for record in (root / layout.OWNER, root / layout.RUN_MANIFEST):
        if record.exists():
            theirs = read_json(record)
            if any(theirs.get(key) != value for key, value in ours.items()):
                raise RxdbError(
                    f"{root} holds {theirs.get('database_name', 'another database')} by "
                    f"{theirs.get('selection_entity', 'another tool')}, and this run is of "
                    f"{ours['database_name']} by {ours['selection_entity']}. "
                    "Choose another `output_root`."
                )
            return
    prefix = f"{contract.selection_entity.lower()}="
    for path in root.iterdir() if root.is_dir() else []:
        if path.name in _ROOT_FILES or (path.name.startswith(prefix) and _has_foreign_tables(path)):
            raise RxdbError(
                f"{path} exists, and no run of ours wrote it. Move it, or choose another "
                "`output_root`."
            )


def _has_foreign_tables(folder: Path) -> bool:
    return any(folder.glob("*.parquet")) and not (folder / "dataset-manifest.json").exists()


class Workspace:
    """The lock, and a staging folder for all temporary files.

    The system releases the lock when its process dies. Each run removes earlier staging
    folders, so a job that outlives its run can no longer move a file into place.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._opened = False
        root.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(root / layout.LOCK, timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise RxdbError(
                f"Another run is writing to {root}. Wait for it, or choose another `output_root`."
            ) from None

    def open(self, contract: Contract) -> Path:
        """Take the root for the contract's data set, and give a new staging folder."""
        root = self._root
        check_owner(root, contract)
        if not (root / layout.OWNER).exists():
            write_atomic(root / layout.OWNER, to_json(owner_of(contract)), root)
        self._opened = True
        self._remove_work()
        for name in (layout.WORK, layout.CHECKPOINTS):
            (root / name).mkdir(exist_ok=True)
        staging = root / layout.WORK / f"run-{uuid.uuid4().hex[:8]}"
        staging.mkdir()
        return staging

    def close(self) -> None:
        if self._opened:
            self._remove_work()
        self._lock.release()

    def _remove_work(self) -> None:
        work = self._root / layout.WORK
        for staging in work.glob("run-*"):
            with suppress(OSError):
                staging.rename(work / f"ended-{staging.name}")
        shutil.rmtree(work, ignore_errors=True)
        for identity in (self._root / layout.IDENTITIES).glob("shard-*.json"):
            identity.unlink(missing_ok=True)
