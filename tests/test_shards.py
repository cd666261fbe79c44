"""Shards cover every partition once, and keep the workers evenly busy."""

import random

import pytest

from rxdb_extractor.pipeline.shards import balanced_shards


def finishing_time(jobs, workers):
    busy = [0] * workers
    for seconds in sorted(jobs, reverse=True):
        busy[busy.index(min(busy))] += seconds
    return max(busy)


@pytest.mark.parametrize("workers", [1, 2, 8])
@pytest.mark.parametrize("skew", [0, 1.2])
@pytest.mark.parametrize("total", [40, 5000])
def test_workers_finish_together(workers, skew, total):
    sizes = [1 / rank**skew for rank in range(1, 528)]
    random.Random(workers).shuffle(sizes)
    seconds = [size * total / sum(sizes) for size in sizes]
    shards = balanced_shards(seconds, workers, 1.0)
    assert [index for shard in shards for index in shard] == list(range(len(seconds)))
    jobs = [sum(seconds[index] for index in shard) for shard in shards]
    assert finishing_time(jobs, workers) <= 1.1 * max(total / workers, *seconds)
    assert len(shards) <= 5 * workers + total / 60


def test_little_work_is_one_job():
    assert balanced_shards([0.001] * 100, 8, 1.0) == [range(100)]
    assert balanced_shards([], 8, 1.0) == []
