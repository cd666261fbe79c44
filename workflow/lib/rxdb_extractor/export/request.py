"""What to export, and what came of it. An option has one name, as a key and as a flag."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.file_names import file_stem

if TYPE_CHECKING:
    from rxdb_extractor.model.meanings import Value
    from rxdb_extractor.query.columns import Columns

FORMATS = ("parquet", "csv", "dta", "sav", "ddi")
DDI_FILE = "codebook.xml"
# Each thread holds a few batches, and together they have to stay under 1 GB.
MAX_THREADS = 3
# These options change nothing in the files.
_NOT_CHOICES = ("format", "output", "overwrite", "max_memory_mb")


class Request(NamedTuple):
    format: str
    output: str
    entities: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    areas: Sequence[str] | None = None
    labels: bool = False
    overwrite: bool = False
    max_memory_mb: int = 1000
    where: str = ""
    sample: float | None = None
    seed: int | None = None
    sample_by: str | None = None

    @property
    def choices(self) -> Document:
        """The options that decide what the files hold."""
        return {key: value for key, value in self._asdict().items() if key not in _NOT_CHOICES}

    def target_name(self, entity: str) -> str:
        """The folder or file that holds an entity."""
        if self.format == "ddi":
            return DDI_FILE
        return file_stem(entity) + ("" if self.format == "parquet" else f".{self.format}")


class Written(NamedTuple):
    """One entity's table, with its columns under the names that the file gives them.

    `missing` has, for each of those names, the dictionary's code for each missing value.
    """

    rows: int
    columns: "Columns"
    renamed: Mapping[str, str] = MappingProxyType({})
    missing: "Mapping[str, Mapping[Value, float | None]]" = MappingProxyType({})
    notes: Sequence[str] = ()
    # That of its one file, if it was taken while writing.
    sha256: str = ""
