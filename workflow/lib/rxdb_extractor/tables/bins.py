"""Group a quantity's values into a few bins with round edges."""

import itertools
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from math import floor

import numpy as np

from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.documents import Document

_DIGITS = 3
_MAX_BINS = 24


def leading_digits(numbers: Numbers) -> Numbers:
    """Values cut down to their first digits, so that any variable has few."""
    unit = 10.0 ** (np.floor(np.log10(np.maximum(np.abs(numbers * 1.0), 1e-9))) - (_DIGITS - 1))
    # Rounding first keeps 0.29 from becoming 0.289.
    cut: Numbers = np.floor(np.round(numbers / unit, 9)) * unit
    return cut


def bin_values(counts: Mapping[float, int], narrowest: int = 0) -> list[Document]:
    """Bins from `low` up to but not including `below`. The values may be cut as above."""
    if not counts:
        return []
    # Twelve digits leave out the noise of doubles.
    exact = [(Decimal(f"{value:.12g}"), records) for value, records in counts.items()]
    width = _width(min(exact)[0], max(exact)[0], narrowest)
    bins: Counter[int] = Counter()
    for value, records in exact:
        bins[floor(value / width)] += records
    return [
        {"low": json_number(n * width), "below": json_number((n + 1) * width), "count": bins[n]}
        for n in range(min(bins), max(bins) + 1)
    ]


def _width(low: Decimal, high: Decimal, narrowest: int) -> Decimal:
    """The narrowest of 1, 2, 5, 10 and so on that gives few bins, and splits no cut value."""
    finest = max(abs(low), abs(high)).adjusted() - _DIGITS + 1
    exponents = itertools.count(finest)
    widths = (Decimal(step).scaleb(exponent) for exponent in exponents for step in (1, 2, 5))
    return next(
        width
        for width in widths
        if width >= narrowest and floor(high / width) - floor(low / width) < _MAX_BINS
    )
