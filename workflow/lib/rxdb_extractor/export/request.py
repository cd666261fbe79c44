"""What to export. Each option has one name, as a key of `export` and as a flag."""

from collections.abc import Sequence
from typing import NamedTuple

FORMATS = ("parquet", "csv", "dta", "sav")
# These are written a batch at a time. The others are built in memory.
STREAMED_FORMATS = ("parquet", "csv")
# Each thread holds a few batches, and together they have to stay under 1 GB.
MAX_THREADS = 3


class Request(NamedTuple):
    format: str
    output: str
    entities: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    areas: Sequence[str] | None = None
    labels: bool = False
    overwrite: bool = False
    max_memory_mb: int = 4000
    where: str = ""
    sample: float | None = None
    seed: int | None = None
    sample_by: str | None = None

    def target_name(self, entity: str) -> str:
        """The folder or file that holds an entity."""
        return entity.lower() if self.format == "parquet" else f"{entity.lower()}.{self.format}"
