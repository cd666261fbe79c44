"""Read the Parquet files that a run manifest lists."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.store import RowFilter, Store
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.errors import RxdbError


class RunStore(Store):
    def __init__(self, root: Path) -> None:
        run = open_stored_run(root)
        self._run = run
        self._by_code = {partition.code: partition for partition in run.partitions}
        self.complete = bool(run.manifest.get("complete"))
        self.fingerprint = run.manifest.get("fingerprint")
        area_rows = {}
        for table in run.contract.area_tables:
            with self._open(run.files(table)[0], root) as file:
                area_rows[table.entity] = file.read(use_threads=False)
        super().__init__(root, run.contract, list(self._by_code), area_rows)

    def row_counts(self, table: Table, partitions: Sequence[str]) -> list[int]:
        return [self._by_code[code].row_counts[table.entity] for code in partitions]

    def _records(
        self, table: Table, schema: pa.Schema, partitions: Sequence[str], hint: RowFilter | None
    ) -> Iterator[pa.RecordBatch]:
        names = schema.names
        paths = self._run.files(table, (self._by_code[code] for code in partitions))
        for path, rows in zip(paths, self.row_counts(table, partitions), strict=True):
            with self._open(path, self.path) as file:
                if (found := file.metadata.num_rows) != rows:
                    raise ValueError(f"it has {found:,} rows, and the manifest says {rows:,}")
                for group in _row_groups(file, hint):
                    records = file.read_row_group(group, names, use_threads=False)
                    if records.schema != schema:
                        raise ValueError("its columns are not those of the codebook")
                    yield from records.to_batches()

    @staticmethod
    @contextmanager
    def _open(path: Path, root: Path) -> Iterator[pq.ParquetFile]:
        try:
            # Reading ahead starts threads, and doubles the cost of a small file.
            with pa.OSFile(str(path)) as source:
                yield pq.ParquetFile(source, pre_buffer=False)
        except (OSError, ValueError, pa.ArrowException) as error:
            raise RxdbError(
                f"{path} cannot be read: {str(error).strip().rstrip('.')}. Check the run with "
                f"`rxdb verify {root}`, and run the workflow again to repair it."
            ) from None


def _row_groups(file: pq.ParquetFile, hint: RowFilter | None) -> Iterator[int]:
    """Looking at the geography first spares most of a large file when few areas are wanted."""
    for group in range(file.num_row_groups):
        if hint and file.num_row_groups > 1:
            geography = file.read_row_group(group, list(hint.codes_by_column), use_threads=False)
            if not pc.any(hint.matches(geography)).as_py():
                continue
        yield group
