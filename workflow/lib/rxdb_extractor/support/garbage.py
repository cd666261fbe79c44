"""Keep the freeing of memory from slowing a short process."""

import atexit
import gc
import os

_OBJECTS_PER_COLLECTION = 200_000
_LARGE_BLOCK_BYTES = 30 << 20
_KEEP_FREED_MILLISECONDS = 5000


def collect_rarely() -> None:
    """Searching freshly imported modules for cycles, and again at exit, finds none."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # glibc gives freed memory back to the system, and every batch then pays for fresh pages. Once
    # it has seen a large block freed, it keeps twice that much: see M_MMAP_THRESHOLD in mallopt(3).
    bytes(_LARGE_BLOCK_BYTES)
    # Arrow's allocator does the same after a short wait. It reads this as pyarrow is imported.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", str(_KEEP_FREED_MILLISECONDS))
