"""Hold an output root for one run, and remove what earlier runs wrote in it."""

import errno
import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from rxdb_extractor.pipeline.job import RUNNING
from rxdb_extractor.report.targets import remove_descriptions
from rxdb_extractor.slices import folder
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.ours import remove_if_empty, remove_unchanged
from rxdb_extractor.stored.owner import Owner, write_owner
from rxdb_extractor.support.errors import RxdbError

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class Workspace:
    """The lock, and a staging folder for all temporary files.

    The system releases the lock when its process dies. Each run removes earlier staging
    folders, so a job that outlives its run can no longer move a file into place.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._opened = False
        self.staging = root / layout.WORK / f"run-{uuid.uuid4().hex[:8]}"
        root.mkdir(parents=True, exist_ok=True)
        # The library's stand-in for a lock, a marker file, would outlive a killed run.
        self._lock = FileLock(
            root / layout.LOCK, timeout=0, thread_local=False, fallback_to_soft=False
        )
        try:
            self._lock.acquire()
        except Timeout:
            raise RxdbError(
                f"Another run is writing to {root}. Wait for it, or choose another `output_root`."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            raise RxdbError(
                f"{root} is on a disk with no file locks ({error.strerror}), which keep two runs "
                "apart. Choose an `output_root` on another disk, and copy the finished run."
            ) from None

    def open(self, owner: Owner) -> None:
        """Take the root for this data set."""
        write_owner(self._root, owner, self._root)
        self._opened = True
        self._remove_work()
        self.staging.mkdir(parents=True)
        (self.staging / RUNNING).touch()
        (self._root / layout.CHECKPOINTS).mkdir(exist_ok=True)

    def withdraw_manifest(self, *, outdated: bool) -> None:
        """From here until a run passes, no file may say that one did."""
        for name in layout.PASS_FILES:
            (self._root / name).unlink(missing_ok=True)
        if outdated:
            remove_descriptions(self._root)

    def remove_partitions(self, folders: Iterable[str], tables: Sequence[str]) -> None:
        """`tables` are the files to remove where a damaged manifest no longer lists them."""
        for path in (self._root / name for name in folders):
            folder.clear(path, tables if (path / folder.MANIFEST).exists() else (), self.staging)
            remove_if_empty(path)

    def remove_run(self, held: Owner, tables: Sequence[str], keep: Sequence[str] = ()) -> Owner:
        """Remove all that we wrote of a data set. Gives its record, with any file that stays."""
        root, files = self._root, held.files or {}
        self.withdraw_manifest(outdated=True)
        self.remove_partitions(layout.partition_folders(root, held.selection_entity), tables)
        remove_unchanged(root, {name: h for name, h in files.items() if name not in keep})
        for name in (layout.CHECKPOINTS, layout.IDENTITIES):
            shutil.rmtree(root / name, ignore_errors=True)
        return replace(held, files={n: h for n, h in files.items() if (root / n).exists()})

    def close(self) -> None:
        if self._opened:
            self._remove_work()
        self._lock.release()

    def _remove_work(self) -> None:
        work = self._root / layout.WORK
        for staging in work.glob("run-*"):
            with suppress(OSError):
                (staging / RUNNING).unlink(missing_ok=True)
                staging.rename(work / f"ended-{staging.name}")
        shutil.rmtree(work, ignore_errors=True)
        for identity in (self._root / layout.IDENTITIES).glob("shard-*.json"):
            identity.unlink(missing_ok=True)
