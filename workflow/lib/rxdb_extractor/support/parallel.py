"""Map a function over many items, on the cores that were given and no more."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

from rxdb_extractor.support.garbage import collect_rarely

if TYPE_CHECKING:
    from multiprocessing.pool import Pool

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this, starting processes costs more than sharing the interpreter lock.
_PROCESSES_PAY_FROM_ITEMS = 4000
_MAX_CHUNK_ITEMS = 256
_READ_AHEAD_BYTES = 1 << 18


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    cores: int,
    *,
    processes: bool = False,
    reads: Callable[[Item], Iterable[str]] | None = None,
) -> list[Result]:
    """The functions and the items must be picklable.

    `processes` is for a few long items. `reads` names the files that an item will open.
    """
    size = max(1, min(len(items) // (64 * cores), _MAX_CHUNK_ITEMS))
    chunks = [items[start : start + size] for start in range(0, len(items), size)]
    map_chunk = partial(_map_chunk, function, reads if size > 1 else None)
    if cores < 2 or len(items) < 2:
        return [result for chunk in chunks for result in map_chunk(chunk)]
    # Imported late, as most commands need no pool.
    from multiprocessing.pool import ThreadPool

    many = processes or len(items) >= _PROCESSES_PAY_FROM_ITEMS
    with _process_pool(cores) if many else ThreadPool(cores) as pool:
        return [result for results in pool.map(map_chunk, chunks, 1) for result in results]


def _process_pool(cores: int) -> "Pool":
    """A spawned worker inherits no lock, and ends when its parent dies."""
    import multiprocessing

    # Each worker would import the main program again, which for Snakemake takes a second.
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        return multiprocessing.get_context("spawn").Pool(cores, collect_rarely)
    finally:
        sys.modules["__main__"] = main


def _map_chunk(
    function: Callable[[Item], Result],
    reads: Callable[[Item], Iterable[str]] | None,
    chunk: Sequence[Item],
) -> list[Result]:
    if reads:
        read_ahead(path for item in chunk for path in reads(item))
    return [function(item) for item in chunk]


def read_ahead(paths: Iterable[str]) -> None:
    """Ask the disk for many small files at once, rather than wait for each in turn."""
    for path in paths if hasattr(os, "posix_fadvise") else ():
        # Whoever reads the file reports what is wrong with it.
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                os.posix_fadvise(descriptor, 0, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
            finally:
                os.close(descriptor)
