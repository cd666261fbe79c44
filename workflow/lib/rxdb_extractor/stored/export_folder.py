"""The manifest and the codebook of an export folder.

A folder may be filled by several exports: a format or an entity at a time. The manifest has an
entry for each, and the codebook one for each table. Both carry a hash of their own content.
"""

from collections.abc import Collection
from pathlib import Path

from rxdb_extractor.stored import layout
from rxdb_extractor.stored.manifest import check_inside
from rxdb_extractor.support.documents import Document, check_version, matches_own_hash, read_json
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.records import Count, R, Record, to_record

EXPORT_MANIFEST = "export-manifest.json"
MANIFEST_VERSION = ("export_manifest_version", "1")
CODEBOOK_VERSION = ("export_codebook_version", "1")


class ExportedTable(Record, frozen=True):
    rows: Count
    files: list[str]


class Export(Record, frozen=True):
    """One command's tables. `fingerprint` is None where the source was a database."""

    format: str
    version: str
    database: str
    source_hash: str
    fingerprint: str | None
    complete: bool
    choices: Document
    sample: Document | None
    left_out: list[str]
    notes: list[str]
    entities: dict[str, ExportedTable]

    @property
    def files(self) -> list[str]:
        return [name for table in self.entities.values() for name in table.files]


class ExportManifest(Record, frozen=True):
    """`files` has the hash of each exported file, and of the codebook."""

    exports: list[Export]
    files: dict[str, str]

    def __post_init__(self) -> None:
        check_inside(*self.files, *(name for export in self.exports for name in export.files))


class ExportCodebook(Record, frozen=True):
    entities: list[Document]

    def lacks(self, files: Collection[str]) -> list[str]:
        """Those of the files that it does not describe."""
        described = {name for entry in self.entities for name in entry["files"]}
        return [name for name in files if name not in described]


def read_export_manifest(folder: Path) -> ExportManifest | None:
    """None if it is absent, or is not as an export wrote it."""
    return _read(folder / EXPORT_MANIFEST, ExportManifest, MANIFEST_VERSION)


def read_export_codebook(folder: Path) -> ExportCodebook | None:
    return _read(folder / layout.CODEBOOK, ExportCodebook, CODEBOOK_VERSION)


def is_export_folder(path: Path) -> bool:
    if (path / layout.RUN_MANIFEST).exists():
        return False
    return (path / EXPORT_MANIFEST).exists() or read_export_codebook(path) is not None


def _read(path: Path, kind: type[R], version: tuple[str, str]) -> R | None:
    try:
        document = read_json(path)
    except (RxdbError, OSError):
        return None
    if version[0] not in document or not matches_own_hash(document):
        return None
    check_version(path, document[version[0]], version[1])
    return to_record(document, kind, path)
