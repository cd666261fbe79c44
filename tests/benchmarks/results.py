"""One line of the benchmark's table."""

from typing import NamedTuple

from benchmarks.measure import Cost

HEADER = "| Case | Wall s | CPU s | Peak MB | Compared | Target |\n|---|--:|--:|--:|---|---|"


class Result(NamedTuple):
    cost: Cost
    compared: str = ""
    target: str = ""

    def row(self, name):
        wall, cpu, peak_mb = self.cost
        cells = (name, f"{wall:.2f}", f"{cpu:.2f}", f"{peak_mb:,.0f}", self.compared, self.target)
        return f"| {' | '.join(cells)} |"


def faster(cost, rival, name, target=None):
    """By wall time. `rival` is None where it was not given to the benchmark."""
    if rival is None:
        return Result(cost)
    ratio = rival.wall / cost.wall
    compared = f"{ratio:.2f}× as fast as {name} ({rival.wall:.2f} s, {rival.peak_mb:,.0f} MB)"
    return Result(cost, compared, _verdict(f"{target}×", ratio >= target) if target else "")


def at_most(cost, ratio, of_what, target):
    return Result(cost, f"{ratio:.2f} of {of_what}", _verdict(f"≤ {target}", ratio <= target))


def _verdict(target, met):
    return f"{target}: {'met' if met else 'MISSED'}"
