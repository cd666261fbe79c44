"""What each record adds to its cell beside itself: its weight, and its part in each mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.values import Batch, Values
from rxdb_extractor.query.weights import usable_numbers
from rxdb_extractor.support.arrays import Numbers

WEIGHTED = "weighted"
WITHOUT_WEIGHT = "without weight"
# Later digits are the noise of doubles.
DECIMALS = 6
# Multiples of 1/4096 add up exactly, in any order. What is left is too small for its rounding
# errors to show, so a total is the same however the records were cut into batches.
_GRID = 4096


def amounts_of(batch: Batch, weight: Column | None, means: Sequence[Column]) -> dict[str, Numbers]:
    """For each mean `<name> valid`, `<name> sum` and, with a weight, `<name> weight`."""
    amounts: dict[str, Numbers] = {}
    if weight:
        stored = batch.values[weight]
        weights, has_weight = usable_numbers(weight, stored.array)
        amounts |= _in_parts(WEIGHTED, weights, stored)
        amounts[WITHOUT_WEIGHT] = stored.spread(~has_weight)
    for column in means:
        name, values = column.full_name, batch.values[column]
        numbers, is_valid = map(values.spread, usable_numbers(column, values.array))
        if weight:
            is_valid = is_valid & ~amounts[WITHOUT_WEIGHT]
            own_weights = stored.spread(weights) * is_valid
            amounts |= _in_parts(f"{name} weight", own_weights)
            numbers = np.multiply(numbers, own_weights, dtype=np.float64)
        amounts |= _in_parts(f"{name} sum", numbers) | {f"{name} valid": is_valid}
    return amounts


def total_of(sums: Mapping[str, Numbers], name: str) -> Numbers:
    return sums[name] + sums.get(f"{name} rest", 0)


def _in_parts(name: str, numbers: Numbers, of: Values | None = None) -> dict[str, Numbers]:
    parts = {name: numbers}
    if numbers.dtype.kind == "f":
        coarse = np.rint(numbers * _GRID)
        coarse /= _GRID
        parts = {name: coarse, f"{name} rest": numbers - coarse}
    return {key: of.spread(part) if of else part for key, part in parts.items()}
