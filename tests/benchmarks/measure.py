"""Time a command."""

import os
import subprocess
import tempfile
import time
from typing import NamedTuple

_QUICK_SECONDS = 3
_QUICK_ROUNDS = 3


class CommandError(Exception):
    pass


class Cost(NamedTuple):
    """`peak_mb` is that of the largest process."""

    wall: float
    cpu: float
    peak_mb: float


def measure(command, **options):
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            ending = log.read()[-1500:].decode(errors="replace")
            raise CommandError(f"{command} exited {process.returncode}:\n{ending}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def typical(take):
    """A long measurement once, and a quick one as the median of a few."""
    first = take()
    if first.wall > _QUICK_SECONDS:
        return first
    return sorted([first, *(take() for _ in range(_QUICK_ROUNDS - 1))])[_QUICK_ROUNDS // 2]


def folder_mb(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
