"""Shards cover every partition once, and keep the workers evenly busy."""

import random

import pytest

from rxdb_extractor.pipeline.shards import balanced_shards, threads_for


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


def test_only_a_partition_that_would_hold_up_the_run_gets_two_threads():
    assert threads_for(10, 10, workers=2) == threads_for(4, 10, workers=8) == 2
    assert threads_for(10, 10, workers=1) == threads_for(4, 10, workers=2) == 1
    assert threads_for(0.1, 0.1, workers=2) == 1
