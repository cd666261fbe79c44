"""The engine's process, which answers within a time limit and never outlives ours."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from rxdb_extractor.source.engine import guard
from rxdb_extractor.support.errors import RxdbError

ONE_CORE = (
    "If another process has the database open, the two may block each other: "
    "close it, and use one core (`--cores 1`, or `--workers 1`)."
)

_MESSAGE_BYTES = 1000
_PIPE_BUFFER_BYTES = 1 << 16
_SECONDS_TO_EXIT = 2
_SECONDS_BETWEEN_LOOKS = 0.5
# Windows reports a crash as an exit code from here up.
_FIRST_CRASH_CODE = 0xC0000000


class Command(NamedTuple):
    words: Sequence[str]
    timeout: float
    folder: Path | None = None
    environment: Mapping[str, str] | None = None


def start_guard() -> "subprocess.Popen[bytes]":
    """Start guard.py, in a session of its own so that a signal to our group misses it."""
    return subprocess.Popen(
        [sys.executable, "-P", guard.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


class EngineProcess:
    def __init__(self, command: Command, guard_process: "subprocess.Popen[bytes]") -> None:
        self._timeout = command.timeout
        self._stderr = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        program, *arguments = command.words
        try:
            self._process = subprocess.Popen(
                [shutil.which(program) or program, *arguments],
                bufsize=_PIPE_BUFFER_BYTES,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                cwd=command.folder,
                env=command.environment,
            )
        except OSError as error:
            self._stderr.close()
            raise RxdbError(
                f"`{program}` cannot be started ({error.strerror}). Check the `bridge` setting."
            ) from None
        # The process and all that it was seen to start, as an orphan cannot be traced later.
        self._family: list[psutil.Process] = []
        with suppress(psutil.Error):
            self._family.append(psutil.Process(self._process.pid))
        self._reader: threading.Thread | None = None
        assert guard_process.stdin
        guard_process.stdin.write(b"%d\n" % self._process.pid)

    def exchange(self, request: bytes, *, last: bool) -> bytes:
        """Send a line and read one, or with `last`, all that the process writes before it ends."""
        replies: list[bytes] = []
        # Only a thread can wait for a pipe with a time limit on every system.
        self._reader = threading.Thread(
            target=lambda: replies.append(self._converse(request, last=last)), daemon=True
        )
        self._reader.start()
        deadline = time.monotonic() + self._timeout
        while True:
            self._reader.join(min(_SECONDS_BETWEEN_LOOKS, self._timeout))
            if not self._reader.is_alive():
                return replies.pop() if replies else b""
            self._note_descendants()
            if self._process.poll() is not None:
                # What it left behind would keep the pipe open.
                guard.kill(self._family)
            if time.monotonic() > deadline:
                raise RxdbError(
                    f"the engine gave no reply in {self._timeout:g} s and was stopped."
                    f"{self.message()} Raise `bridge_timeout`, or lower `batch_width`. {ONE_CORE}"
                )

    def _converse(self, request: bytes, *, last: bool) -> bytes:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin
        assert stdout
        # A process that has already ended is reported by its exit status.
        with suppress(OSError):
            stdin.write(request + b"\n")
            stdin.close() if last else stdin.flush()
        reply: bytes = stdout.read() if last else stdout.readline()
        if last or not reply.endswith(b"\n"):
            self._process.wait()
        return reply

    def forget_messages(self) -> None:
        # The process shares this position.
        self._stderr.seek(0)
        self._stderr.truncate()

    def failure(self) -> str | None:
        """How the process ended, if it has ended badly."""
        status = self._process.returncode
        if not status:
            return None
        if status < 0:
            return f"crashed ({signal.strsignal(-status)})"
        return f"crashed ({status:#x})" if status >= _FIRST_CRASH_CODE else f"exited with {status}"

    def message(self) -> str:
        """The end of what the process wrote to stderr, as a sentence."""
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _MESSAGE_BYTES))
        words = self._stderr.read().decode(errors="replace").split()
        return f" It said: {' '.join(words).rstrip('.')}." if words else ""

    def close(self, *, gracefully: bool) -> None:
        """End the process and all that it started. `gracefully` first lets it end by itself."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin
        assert stdout
        self._note_descendants()
        if gracefully:
            with suppress(OSError, subprocess.TimeoutExpired):
                stdin.close()
                self._process.wait(_SECONDS_TO_EXIT)
        guard.kill(self._family)
        self._process.wait()
        self._stderr.close()
        if self._reader:
            self._reader.join(_SECONDS_TO_EXIT)
        # Closing a pipe would wait for a thread that still reads it.
        if not (self._reader and self._reader.is_alive()):
            stdout.close()
            with suppress(OSError):
                stdin.close()

    def _note_descendants(self) -> None:
        if self._family and self._process.returncode is None:
            seen = guard.with_descendants(self._family[0])
            self._family = list(dict.fromkeys(self._family + seen))
