"""A small process that ends the engine when we end, even if we are killed.

It reads the id of each engine process as a line. Its input closes however its parent ends, and then
it kills the last of them. It runs as a script, so it imports nothing of the core.
"""

import signal
import sys
from contextlib import suppress

import psutil


def with_descendants(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def kill(processes: list[psutil.Process]) -> None:
    """psutil spares a process that has since been given the id of one of these."""
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    engine = None
    for line in sys.stdin:
        with suppress(psutil.Error):
            engine = psutil.Process(int(line))
    if engine:
        kill(with_descendants(engine))
