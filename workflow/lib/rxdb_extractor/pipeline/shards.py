"""Divide partitions among jobs."""

from collections.abc import Sequence

# One job's time, by a model that is only as exact as scheduling needs.
_SECONDS_PER_FILE = 0.002
_SECONDS_PER_BYTE = 2e-9
_MAX_SHARD_SECONDS = 120
# A round of jobs takes this share of the work that is left. The rest evens out their ends.
_ROUND_SHARE = 0.75
_TOLERANCE = 1.05
_THREADS_PAY_FROM_SECONDS = 0.5


def estimate_seconds(files: int, table_bytes: int) -> float:
    return files * _SECONDS_PER_FILE + table_bytes * _SECONDS_PER_BYTE


def threads_for(seconds: float, total_seconds: float, workers: int) -> int:
    """Two for a partition that the other workers would otherwise wait for."""
    return 2 if seconds > max(_THREADS_PAY_FROM_SECONDS, 1.25 * total_seconds / workers) else 1


def fixed_shards(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def balanced_shards(seconds: Sequence[float], workers: int, min_seconds: float) -> list[range]:
    """Runs of neighbours, in rounds of one for each worker that shrink towards the end.

    Jobs start longest first, so the workers finish together. `min_seconds` keeps a job worth its
    start-up.
    """
    shards: list[range] = []
    remaining = sum(seconds)
    target = _round_seconds(remaining / workers, min_seconds)
    start, filled = 0, 0.0
    for index, cost in enumerate(seconds):
        if filled and filled + cost > target * _TOLERANCE:
            shards.append(range(start, index))
            start, filled, remaining = index, 0.0, remaining - filled
            if len(shards) % workers == 0:
                target = _round_seconds(remaining / workers, min_seconds)
        filled += cost
    return [*shards, range(start, len(seconds))] if seconds else []


def _round_seconds(left_for_each: float, min_seconds: float) -> float:
    is_last = left_for_each * (1 - _ROUND_SHARE) < min_seconds
    share = max(left_for_each, min_seconds) if is_last else left_for_each * _ROUND_SHARE
    return min(share, _MAX_SHARD_SECONDS)
