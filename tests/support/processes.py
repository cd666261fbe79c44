"""Start, pause and kill a run with all its jobs, in the same way on Linux and Windows."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def running(command, directory):
    """A run of which nothing outlives the test. Its output goes to run.log."""
    with open(directory / "run.log", "w") as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=directory, stdout=log, stderr=log, start_new_session=True
        )
    process.orphans = []
    try:
        yield process
    finally:
        kill_all(process)
        process.wait()


def wait_for(process, condition):
    deadline = time.monotonic() + 300
    while process.poll() is None:
        # The run may remove a folder while the condition is listing it.
        with suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline
        time.sleep(0.005)


def _suspend(process):
    """Gives the process and its descendants. Each is stopped first, so that it starts no more."""
    with suppress(psutil.Error):
        process.suspend()
        return [process, *(member for child in process.children() for member in _suspend(child))]
    return []


def _suspend_run(process):
    with suppress(psutil.NoSuchProcess):
        return _suspend(psutil.Process(process.pid)) if process.poll() is None else []
    return []


def _each(processes, action):
    for process in processes:
        with suppress(psutil.Error):
            action(process)


def kill_all(process):
    _each(_suspend_run(process) + process.orphans, psutil.Process.kill)


def kill_first(process):
    """Its jobs go on, as they do on a cluster."""
    process.orphans = _suspend_run(process)[1:]
    process.kill()
    _each(process.orphans, psutil.Process.resume)


def press_ctrl_c(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGINT)


@contextmanager
def paused(process):
    family = _suspend_run(process)
    try:
        yield family
    finally:
        _each(family, psutil.Process.resume)
