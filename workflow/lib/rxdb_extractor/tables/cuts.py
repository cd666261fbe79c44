"""Group a quantity's values: at given bounds, or in equal steps."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa

from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.values import is_present, raw_numbers
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

_NUMBER = re.compile(r"[+-]?[0-9]{1,15}(\.[0-9]{1,9})?")
# Groups are numbered in their order. What is in none comes after them all, from this number.
_APART = 1 << 52
_MAX_EMPTY_STEPS = 10_000


class Cut:
    """A group runs from its bound up to, but not including, the next."""

    def __init__(self, column: Column, written: str) -> None:
        """`written` is `15,65` for bounds, or `/5` for steps."""
        place = f"--cut {column.name}={written[:60]}"
        if column.is_text:
            raise RxdbError(f"{place}: {column.name} holds text, and only numbers can be cut.")
        texts = re.split(r"\s*[,;]\s*|\s+", written.strip().removeprefix("/").strip())
        in_steps = written.strip().startswith("/")
        if not all(map(_NUMBER.fullmatch, texts)) or (in_steps and len(texts) > 1):
            raise RxdbError(
                f"{place}: write bounds as {column.name}=15,65, or steps as {column.name}=/5. "
                "Decimals follow a point."
            )
        self._bounds = [Decimal(text) for text in texts]
        if self._bounds != sorted(set(self._bounds)) or (in_steps and self._bounds[0] <= 0):
            raise RxdbError(f"{place}: bounds have to ascend, and a step has to be above 0.")
        self._column = column
        self._step = self._bounds[0] if in_steps else None
        self._is_whole = column.type != "double" and all(n % 1 == 0 for n in self._bounds)
        self._apart = [*column.no_answer_codes, np.nan, -np.inf, np.inf]

    def groups_of(self, values: pa.Array) -> pa.Array:
        numbers = raw_numbers(values).astype(np.float64)
        if self._step:
            # Rounding first keeps 0.3 out of the step of 0.1 that ends there.
            steps = np.floor(
                np.round(np.nan_to_num(numbers).clip(-1e15, 1e15) / float(self._step), 9)
            )
            groups = steps.clip(-_APART, _APART - 1).astype(np.int64)
        else:
            groups = np.searchsorted(np.array(self._bounds, float), numbers, "right").astype(
                np.int64
            )
        for number, value in enumerate(self._apart):
            groups[np.isnan(numbers) if np.isnan(value) else numbers == value] = _APART + number
        return arrays.from_numbers(groups, is_present(values))

    def is_answer(self, groups: pa.Array) -> Numbers:
        return is_present(groups) & (raw_numbers(groups) < _APART)

    def all_groups(self, present: pa.Array) -> pa.Array:
        """Steps run from the lowest that is present to the highest."""
        groups = np.arange(len(self._bounds) + 1)
        if self._step:
            groups = raw_numbers(present)[self.is_answer(present)]
            if len(groups) and np.ptp(groups) <= _MAX_EMPTY_STEPS:
                groups = np.arange(groups.min(), groups.max() + 1)
        return arrays.from_numbers(groups.astype(np.int64))

    def describe(self, groups: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Each group's lowest value, and its label."""
        distinct, places = np.unique(raw_numbers(groups) * is_present(groups), return_inverse=True)
        lows, labels = zip(*map(self._describe, distinct.tolist() or [0]), strict=True)
        kind = np.int64 if self._is_whole else np.float64
        values = arrays.from_numbers(
            np.array([low or 0 for low in lows], kind), np.array([low is not None for low in lows])
        )
        rows = arrays.from_numbers(places, is_present(groups))
        return values.take(rows), arrays.from_texts(labels).take(rows)

    def _describe(self, group: int) -> tuple[Decimal | float | None, str]:
        if group >= _APART:
            value = self._apart[group - _APART]
            return value, self._column.labels.get(value) or (
                "No answer" if value == value else "NaN"
            )
        if self._step:
            low, high = group * self._step, (group + 1) * self._step
        elif group == len(self._bounds):
            return self._bounds[-1], f"{self._bounds[-1]:f} and over"
        elif group:
            low, high = self._bounds[group - 1 : group + 1]
        else:
            ranges = self._column.stored.variable.ranges if self._column.stored else ()
            lowest = min((low for low, _ in ranges if low < self._bounds[0]), default=None)
            return lowest, f"under {self._bounds[0]:f}"
        # A label that began with a minus would be a formula to a spreadsheet.
        start = f"from {low:f}" if low < 0 else f"{low:f}"
        if not self._is_whole:
            return low, f"{start} to under {high:f}"
        if high - low == 1 and low >= 0:
            return low, start
        return low, f"{start}{' to ' if low < 0 else '–'}{high - 1:f}"
