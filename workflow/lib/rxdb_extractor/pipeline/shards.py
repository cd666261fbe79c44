"""Divide partitions among jobs."""

from collections.abc import Sequence

# One job's time, by a model that is only as exact as scheduling needs.
_SECONDS_PER_FILE = 0.002
_SECONDS_PER_BYTE = 5e-9
_MAX_SHARD_SECONDS = 120


def estimate_seconds(files: int, table_bytes: int) -> float:
    return files * _SECONDS_PER_FILE + table_bytes * _SECONDS_PER_BYTE


def fixed_shards(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def balanced_shards(seconds: Sequence[float], workers: int, min_seconds: float) -> list[range]:
    """Runs of neighbours that shrink towards the end, so the workers finish together.

    Jobs start longest first. `min_seconds` keeps a job worth its start-up.
    """
    shards = []
    remaining = sum(seconds)
    start, filled = 0, 0.0
    for index, cost in enumerate(seconds):
        target = min(max(remaining / (1.5 * workers), min_seconds), _MAX_SHARD_SECONDS)
        if filled and filled + cost / 2 > target:
            shards.append(range(start, index))
            start, filled, remaining = index, 0.0, remaining - filled
        filled += cost
    return [*shards, range(start, len(seconds))] if seconds else []
