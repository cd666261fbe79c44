"""Run `rxdb` quickly in this process, or in another under caps on memory and time."""

import io
from contextlib import redirect_stderr, redirect_stdout

from rxdb_extractor.cli.main import main
from support.commands import Result

MEMORY_CAP = 1 << 30


def call(*arguments):
    """An exception that users would see as a traceback is raised."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr):
        code = main(list(map(str, arguments)))
    stdout.flush()
    return Result(code, stdout.buffer.getvalue().decode(), stderr.getvalue())


def capped(memory=MEMORY_CAP, cpu_seconds=60):
    """Options for `run`. Processor time, unlike the clock's, is the same on a busy machine."""
    import resource  # Windows has none.

    def set_caps():
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    return {"preexec_fn": set_caps}
