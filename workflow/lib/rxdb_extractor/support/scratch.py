"""A hidden folder for unfinished files, which goes however its process ends."""

import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_LOCK = ".lock"
# Waits for the end of its input, which comes when our process closes it or dies.
_REMOVER = """
import os, shutil, sys, time
sys.stdin.buffer.read()
for attempt in range(50):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """No code of ours runs after a forced kill, so a second, detached process removes the folder.

    What a power cut leaves, the next call removes: a folder that nobody has locked is abandoned.
    """
    for earlier in parent.glob(f"{prefix}*/"):
        with suppress(OSError):
            # One with no files yet may be about to be locked.
            if any(path.name != _LOCK for path in earlier.iterdir()):
                with _lock(earlier):
                    pass
                shutil.rmtree(earlier)
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=prefix))
    remover = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _REMOVER, folder.absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    lock = _lock(folder)
    with remover, _removed_on_signal(folder):
        # On a disk with no locks, the sweep above cannot lock the folder either, and spares it.
        with suppress(OSError):
            lock.acquire()
        try:
            yield folder
        finally:
            lock.release()


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / _LOCK, timeout=0, fallback_to_soft=False)


@contextmanager
def _removed_on_signal(folder: Path) -> Iterator[None]:
    """A scheduler that ends a job signals all its processes, the detached one included."""

    def remove_and_end(number: int, frame: object) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    ending = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    # Under nohup, a closed terminal ends nothing.
    taken = [number for number in ending if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
