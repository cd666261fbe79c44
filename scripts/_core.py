"""Load the core that lies beside this workflow, and run a job with it."""

import importlib.util
import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path

_PACKAGE = "rxdb_extractor"
_TOP = Path(__file__).resolve().parents[1]

# Where _deploy.py installs the requirements that Snakemake's own environment lacks.
PACKAGES = _TOP / ".packages" / sys.implementation.cache_tag


def load_core() -> None:
    """The core is in workflow/lib in a checkout, and is the folder above in a wheel."""
    in_checkout = _TOP / "workflow" / "lib" / _PACKAGE
    location = (in_checkout if in_checkout.is_dir() else _TOP.parent) / "__init__.py"
    if _PACKAGE in sys.modules:
        loaded = Path(sys.modules[_PACKAGE].__file__ or "").resolve()
        if loaded != location:
            sys.exit(f"Error: this workflow runs only its own core, {location}, not {loaded}.")
        return
    if PACKAGES.is_dir():
        sys.path.insert(0, str(PACKAGES))
    spec = importlib.util.spec_from_file_location(_PACKAGE, location)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[_PACKAGE])
    if in_checkout.is_dir():
        # Worker processes import the core by its name.
        sys.path.insert(0, str(in_checkout.parent))
    from rxdb_extractor.support.garbage import collect_rarely

    collect_rarely()


def run_job(job: Callable[[], object]) -> None:
    """Put the job's messages in its log, the last argument. The run shows them from there."""
    messages = io.StringIO()
    with redirect_stderr(messages):
        status = _status_of(job)
    # Opened only now: on Windows, the next run could not replace a log that a stray job held open.
    try:
        Path(sys.argv[-1]).write_bytes(messages.getvalue().encode(errors="backslashreplace"))
    except OSError as error:
        sys.exit(f"{messages.getvalue()}Error: {error}")
    sys.exit(status)


def _status_of(job: Callable[[], object]) -> int:
    from rxdb_extractor.support.errors import REPORTED_ERRORS

    try:
        job()
    except REPORTED_ERRORS as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Error: interrupted. Run the same command to finish.", file=sys.stderr)
        return 130
    except Exception as bug:
        sys.excepthook(type(bug), bug, bug.__traceback__)
        return 1
    return 0
