"""Load the core that lies beside this workflow, and run a job with it."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

_PACKAGE = "rxdb_extractor"
_TOP = Path(__file__).resolve().parents[1]


def load_core() -> None:
    """The core is in workflow/lib in a checkout, and is the folder above in a wheel."""
    in_checkout = _TOP / "workflow" / "lib" / _PACKAGE
    location = (in_checkout if in_checkout.is_dir() else _TOP.parent) / "__init__.py"
    if _PACKAGE in sys.modules:
        loaded = Path(sys.modules[_PACKAGE].__file__ or "").resolve()
        if loaded != location:
            sys.exit(f"Error: this workflow runs only its own core, {location}, not {loaded}.")
        return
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
    """End with a message rather than a traceback."""
    from rxdb_extractor.support.errors import REPORTED_ERRORS

    try:
        job()
    except REPORTED_ERRORS as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
