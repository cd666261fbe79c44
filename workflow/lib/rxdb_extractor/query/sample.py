"""A systematic sample of whole dwellings, or of other units, with all that lies below them.

The draw depends only on the seed, the scope area's code and the unit's number within that area.
Papers cite these samples, so no release may change it.
"""

import hashlib
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.joins import scope_stretches
from rxdb_extractor.query.store import Store
from rxdb_extractor.query.values import Batch, Values
from rxdb_extractor.query.weights import declared_weight, usable_numbers
from rxdb_extractor.support import arrays
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

# It is computed as the rows are read, and belongs to no stored table.
SAMPLE_WEIGHT = Column(Table("", {}, {}, ()), "sample_weight", "double", nullable=True)
_MAX_DENOMINATOR = 10**9


class Sampling(NamedTuple):
    """What a user asks for: the share of the units, and the entity that they are of."""

    share: float
    seed: int = 0
    by: str | None = None

    @classmethod
    def of(cls, share: float | None, seed: int | None, by: str | None) -> "Sampling | None":
        if share is None and (seed or by):
            raise RxdbError("`seed` and `sample_by` need `sample`, the share to draw. Add it.")
        return None if share is None else cls(share, seed or 0, by)


class Sample:
    """The draw, for one table. A table above the units keeps all its rows."""

    def __init__(self, store: Store, table: Table, sampling: Sampling) -> None:
        share, seed, by = sampling
        if type(share) is bool or not isinstance(share, int | float) or not 1e-9 <= share <= 1:
            raise RxdbError(f"sample: {share!r} is not a share up to 1. Write 0.1 for a tenth.")
        if type(seed) is bool or not isinstance(seed, int | np.integer):
            raise RxdbError(f"seed: {seed!r} is not a whole number.")
        self._store, self._table, self._seed = store, table, int(seed)
        self.unit = _unit_of(store.catalog, table, by)
        self._number = store.catalog.sequence(table, self.unit) if self.unit else None
        self._share = Fraction(share if self.unit else 1).limit_denominator(_MAX_DENOMINATOR)
        self._declared, self.notes = declared_weight(store.catalog, table)

    @property
    def columns(self) -> list[Column]:
        """Those that have to be read."""
        return [column for column in (self._number, self._declared) if column]

    def draws(self, batch: Batch, start: int, stop: int) -> Numbers:
        """At a share of p/q, unit n is drawn if ((n - 1) p + its area's start) mod q < p."""
        if self._number is None:
            return np.ones(batch.length, np.bool_)
        areas, lengths = scope_stretches(self._store.bounds(self._table), start, stop)
        codes = arrays.take(self._store.scope_codes, areas).to_pylist()
        starts = np.array([self._start_in(code) for code in codes], np.int64).repeat(lengths)
        numbers = batch.values[self._number].each(arrays.to_numbers).astype(np.int64)
        p, q = self._share.as_integer_ratio()
        return ((numbers - 1) * p + starts) % q < p

    def weights(self, batch: Batch) -> Values:
        """Null where the declared weight is not usable."""
        expansion = float(1 / self._share)
        if self._declared is None:
            return Values(arrays.from_numbers(np.full(batch.length, expansion)))
        array, positions = batch.values[self._declared]
        numbers, usable = usable_numbers(self._declared, array)
        return Values(arrays.from_numbers(numbers * expansion, usable), positions)

    def _start_in(self, code: str) -> int:
        digest = hashlib.sha256(f"{self._seed}:{code}".encode()).digest()
        return int.from_bytes(digest, "big") % self._share.denominator


def _unit_of(catalog: Catalog, table: Table, by: str | None) -> Table | None:
    """The table's ancestor, or the table itself, whose rows are drawn."""
    records = [own for own in reversed(catalog.lineage(table)) if not catalog.is_of_areas(own)]
    if by is not None:
        named = catalog.table(by)
        if catalog.is_of_areas(named):
            raise RxdbError(
                f"sample_by: a sample is drawn within each {catalog.contract.identity_scope}, so "
                f"name an entity below it: {', '.join(t.entity for t in catalog.contract.tables)}."
            )
        if named in records:
            return named
        if table in catalog.lineage(named):
            return None
    dictionary = catalog.dictionary
    # A selectable entity is an area, unless nothing lies below it.
    units = (
        t for t in records if not (catalog.entity(t).selectable and dictionary.below(t.entity))
    )
    return next(units, None)
