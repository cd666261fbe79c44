"""Rows that come in stretches, such as a parent's children, each given by where it starts."""

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.integer]


def stretch_numbers(starts: Positions, length: int) -> NDArray[np.int32]:
    """For each of `length` rows, the number of its stretch."""
    return np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=length))


def spread(values: Positions, starts: Positions, length: int) -> NDArray[np.int32]:
    """For each of `length` rows, the value of its stretch. No stretch may be empty.

    For short stretches, summing the steps between values is several times faster than repeating.
    """
    if len(starts) == length:
        return values.astype(np.int32)
    steps = np.zeros(length, np.int32)
    steps[starts] = np.diff(values, prepend=0)
    return np.cumsum(steps, out=steps)


def stretches_of(positions: Positions, starts: Positions) -> NDArray[np.int64]:
    """The stretch in which each ascending position lies."""
    # Search for whichever there are fewer of.
    if len(starts) < len(positions):
        return stretch_numbers(np.searchsorted(positions, starts), len(positions)).astype(np.int64)
    return np.searchsorted(starts, positions, side="right") - 1
