"""Rows that come in stretches, such as a parent's children, each given by where it starts."""

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.integer]


def stretch_numbers(starts: Positions, length: int) -> NDArray[np.int32]:
    """For each of `length` rows, the number of its stretch."""
    return np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=length))


def stretches_of(positions: Positions, starts: Positions) -> NDArray[np.int64]:
    """The stretch in which each ascending position lies."""
    # Search for whichever there are fewer of.
    if len(starts) < len(positions):
        return stretch_numbers(np.searchsorted(positions, starts), len(positions)).astype(np.int64)
    return np.searchsorted(starts, positions, side="right") - 1
