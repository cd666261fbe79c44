"""Time a command, and the work that pyarrow alone needs for the same tables."""

import hashlib
import os
import subprocess
import tempfile
import time
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from support.outputs import load, read_file

_FLOOR_SAMPLE = 1500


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
            raise SystemExit(f"{command} failed:\n{log.read()[-3000:].decode()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def folder_mb(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def pyarrow_floor(root):
    """CPU seconds to write a run's tables to memory with default options, and hash them.

    A large run is sampled evenly, and the time scaled by the number of partitions.
    """
    folders = [entry["folder"] for entry in load(root / "run-manifest.json")["partitions"]]
    sample = folders[:: max(1, len(folders) // _FLOOR_SAMPLE)]
    seconds = 0
    for folder in sample:
        tables = [read_file(path) for path in (root / folder).glob("*.parquet")]
        started = time.thread_time()
        for table in tables:
            sink = pa.BufferOutputStream()
            pq.write_table(table, sink)
            hashlib.sha256(sink.getvalue()).digest()
        seconds += time.thread_time() - started
    return seconds * len(folders) / len(sample)
