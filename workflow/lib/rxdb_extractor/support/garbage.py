"""Keep Python's cycle collector from slowing the start and the end of a short process."""

import atexit
import gc

_OBJECTS_PER_COLLECTION = 200_000


def collect_rarely() -> None:
    """Searching freshly imported modules for cycles, and again at exit, finds none."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
