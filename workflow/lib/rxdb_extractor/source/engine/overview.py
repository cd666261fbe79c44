"""What a run learns of the whole database while it plans, and hands on to its last job."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate

from rxdb_extractor.model.dictionary import ROOT_CODE, ValueLabels
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.source.engine.memory import MemoryEstimate
from rxdb_extractor.source.engine.national import NationalQueries
from rxdb_extractor.support.documents import Document

_AFTER_ANY_CODE = "\U0010ffff"


class Overview:
    """`answers` holds the engine's reply to each national query. It holds areas, and no record."""

    def __init__(self, national: NationalQueries, contract: Contract, answers: Document) -> None:
        self._national = national
        self._contract = contract
        self._memory = MemoryEstimate(contract)
        self.answers = answers

    def ask_all(self) -> list[str]:
        """Ask all that the last job will need, and say which queries failed."""
        for table in self._contract.tables:
            self._national.counts_by_scope(table.entity)
        for table in self._contract.area_tables:
            self._national.area_table(table, self._contract.tables)
        return self._national.failures

    @property
    def labels(self) -> ValueLabels:
        return self._national.labels

    def memory_mb(self, code: str, expected_counts: Mapping[str, int]) -> int:
        records = dict(expected_counts)
        for entity, (codes, sums) in self._running_totals.items():
            first, end = bisect_left(codes, code), bisect_left(codes, code + _AFTER_ANY_CODE)
            if code == ROOT_CODE:
                records[entity] = sums[-1]
            elif ROOT_CODE not in codes[-1:]:
                records[entity] = sums[end] - sums[first]
        return self._memory.megabytes(records)

    @cached_property
    def _running_totals(self) -> dict[str, tuple[list[str], list[int]]]:
        """The codes of an area's scopes begin with its own, so they are neighbours when sorted."""
        totals = {}
        for table in self._contract.tables:
            if (counts := self._national.counts_by_scope(table.entity)) is not None:
                codes = sorted(counts)
                totals[table.entity] = codes, [0, *accumulate(counts[code] for code in codes)]
        return totals
