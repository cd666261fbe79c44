"""A child process that answers within a time limit, and never outlives its parent."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.support.errors import RxdbError

_MESSAGE_BYTES = 1000
_SECONDS_TO_LEAVE = 2

# Leads the child's process group. Its input closes however we end, and then it ends the group.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")


class Launch(NamedTuple):
    command: Sequence[str]
    timeout: float
    folder: Path | None = None
    environment: Mapping[str, str] | None = None


class Child:
    def __init__(self, launch: Launch) -> None:
        self._timeout = launch.timeout
        self._timed_out = False
        with ExitStack() as stack:
            self._stderr = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            self._guard = stack.enter_context(
                subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
            )
            try:
                self._process = subprocess.Popen(
                    launch.command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._stderr,
                    cwd=launch.folder,
                    env=launch.environment,
                    process_group=self._guard.pid,
                )
            except OSError as error:
                raise RxdbError(
                    f"`{shlex.join(launch.command)}` cannot be started ({error.strerror}). "
                    "Check the `bridge` setting."
                ) from None
            stack.enter_context(self._process)
            stack.callback(self._kill)
            self._cleanup = stack.pop_all()

    def exchange(self, request: bytes, *, last: bool) -> bytes:
        """Send a line and read one, or with `last`, all that the child writes before it ends."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin
        assert stdout
        timer = threading.Timer(min(self._timeout, threading.TIMEOUT_MAX), self._expire)
        timer.start()
        try:
            # A child that has already ended explains itself below.
            with suppress(BrokenPipeError):
                stdin.write(request + b"\n")
                stdin.close() if last else stdin.flush()
            reply: bytes = stdout.read() if last else stdout.readline()
            if last or not reply.endswith(b"\n"):
                self._process.wait()
        finally:
            timer.cancel()
        if self._timed_out:
            raise RxdbError(
                f"the engine gave no reply in {self._timeout:g} s and was stopped.{self.message()} "
                "Raise `bridge_timeout`, or lower `batch_width`."
            )
        return reply

    def forget_messages(self) -> None:
        # The child shares this position.
        self._stderr.seek(0)
        self._stderr.truncate()

    def death(self) -> str | None:
        """How the child ended, if it has ended badly."""
        status = self._process.returncode
        if not status:
            return None
        return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with {status}"

    def message(self) -> str:
        """The end of what the child wrote to stderr, as a sentence."""
        descriptor = self._stderr.fileno()
        start = max(0, os.fstat(descriptor).st_size - _MESSAGE_BYTES)
        words = os.pread(descriptor, _MESSAGE_BYTES, start).decode(errors="replace").split()
        return f" It said: {' '.join(words).rstrip('.')}." if words else ""

    def close(self, *, patiently: bool) -> None:
        """End the child and all that it started. Patience lets it tidy up first."""
        assert self._process.stdin
        with self._cleanup:
            if not patiently:
                self._kill()
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_LEAVE)

    def _expire(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> None:
        # Some systems refuse to signal a group whose members have all ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
