"""What passes between Snakemake and the planner."""

import math
from collections.abc import Callable
from typing import NamedTuple


class Goal(NamedTuple):
    """What the command's targets say: that one is a partition, or is made from the finished run."""

    names_a_partition: bool = False
    uses_the_run: bool = False


class Invocation(NamedTuple):
    """What the workflow engine was asked to do. Paths are relative to the output root."""

    executing: bool
    cores: int
    workers: int
    on_cluster: bool
    goal: Goal
    forces_extraction: bool
    targets: frozenset[str]
    forced_targets: frozenset[str]
    force: Callable[[str], None]


class JobSize(NamedTuple):
    """An estimate of a job's size."""

    seconds: float = 0
    mem_mb: int = 1000
    threads: int = 1

    @property
    def minutes(self) -> int:
        """Room for a slow node or disk."""
        return 10 + math.ceil(self.seconds * 10 / 60)
