"""The memory that a job needs for one area. tests/benchmarks/engine.py measures the constants."""

from collections.abc import Mapping

from rxdb_extractor.model.tables import Contract
from rxdb_extractor.source.engine.records import RecordReader

# Our process, the engine's and the guard, before any table.
_BASE_MB = 500
# Assumed where an area's records could not be counted: the persons of a large radio.
_UNCOUNTED_RECORDS = 7000
# A value of a FREQ table, in the engine, in its reply and in our process together.
_BYTES_PER_RECEIVED_VALUE = 100
# A value of the finished table: an int64 with its mask, and a copy of both.
_BYTES_PER_STORED_VALUE = 20


class MemoryEstimate:
    def __init__(self, contract: Contract) -> None:
        self._bytes_per_record: dict[str, int] = {}
        for table in contract.tables:
            programs = RecordReader(contract, table, None).programs
            widest = max(len(program.dimensions) for program in programs)
            # A record is in a row for each pattern of margins that keeps its number. In the
            # other half of the patterns, records share rows; we allow for half as many again.
            values = 3 * 2 ** (widest - 1) * (widest + 1) // 2
            stored = len(table.fields) * _BYTES_PER_STORED_VALUE
            self._bytes_per_record[table.entity] = values * _BYTES_PER_RECEIVED_VALUE + stored

    def megabytes(self, records: Mapping[str, int]) -> int:
        """For an area with these records of each entity. One table is in memory at a time."""
        sizes = (
            records.get(entity, _UNCOUNTED_RECORDS) * size
            for entity, size in self._bytes_per_record.items()
        )
        return _BASE_MB + (max(sizes) >> 20)
