"""Map a function over many items, on the cores that were given and no more."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this, starting processes costs more than sharing the interpreter lock.
_PROCESSES_PAY_FROM_ITEMS = 4000


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    cores: int,
    *,
    processes: bool = False,
) -> list[Result]:
    """The function and the items must be picklable. `processes` is for a few long items."""
    if cores < 2 or len(items) < 2:
        return [function(item) for item in items]
    import multiprocessing.pool

    # A spawned worker inherits no lock, and ends when its parent dies.
    spawn = multiprocessing.get_context("spawn")
    many = processes or len(items) >= _PROCESSES_PAY_FROM_ITEMS
    with spawn.Pool(cores) if many else multiprocessing.pool.ThreadPool(cores) as pool:
        return pool.map(function, items, chunksize=max(1, len(items) // (64 * cores)))
