"""Keep an export folder's manifest and codebook true to its files."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLock, Timeout
from msgspec.structs import replace

from rxdb_extractor.stored import layout
from rxdb_extractor.stored.export_folder import (
    CODEBOOK_VERSION,
    EXPORT_MANIFEST,
    MANIFEST_VERSION,
    Export,
    ExportManifest,
    read_export_codebook,
    read_export_manifest,
)
from rxdb_extractor.support.documents import Document, semantic_hash, to_json, write_atomic
from rxdb_extractor.support.errors import RxdbError

_LOCK = ".export-manifest.lock"
_LOCK_SECONDS = 60
# These are repeated at the top of the manifest, or null there if the exports differ in them.
_SHARED = ("version", "database", "source_hash", "fingerprint")


def check_replaceable(folder: Path, overwrite: bool) -> None:
    """Refuse to write over a manifest or codebook that is not as an export left it."""
    if any((folder / name).exists() for name in (layout.RUN_MANIFEST, layout.OWNER)):
        raise RxdbError(
            f"{folder} is a run's output root, and has a codebook of its own. Export into another "
            f"folder, such as {folder / layout.EXPORTS}."
        )
    readers = {EXPORT_MANIFEST: read_export_manifest, layout.CODEBOOK: read_export_codebook}
    for name, read in readers.items():
        path = folder / name
        if os.path.lexists(path) and not read(folder) and (path.is_dir() or not overwrite):
            raise RxdbError(
                f"{path} exists, and is not as an export wrote it. Move it, or replace it with "
                "--overwrite (in a config, `overwrite: true` under `export`)."
            )


def add_export(
    folder: Path, export: Export, hashes: Mapping[str, str], tables: Sequence[Document]
) -> list[str]:
    """List files that have just moved in. Gives the listed files that had been deleted."""
    with _locked(folder):
        earlier = read_export_manifest(folder) or ExportManifest([], {})
        others = _only(earlier.exports, lambda files: hashes.keys().isdisjoint(files))
        kept = _only(others, lambda files: _any_exists(folder, files))
        _write(folder, [*kept, export], earlier.files | dict(hashes), tables)
    return sorted(_files(others) - _files(kept))


def forget_deleted(folder: Path) -> None:
    """Drop the tables whose files are gone. With the last go the manifest and the codebook."""
    if not (folder / EXPORT_MANIFEST).exists():
        return
    with _locked(folder):
        earlier = read_export_manifest(folder)
        kept = _only(earlier.exports if earlier else [], lambda files: _any_exists(folder, files))
        if earlier is None or kept == earlier.exports:
            return
        is_ours = read_export_codebook(folder) or not (folder / layout.CODEBOOK).exists()
        if kept and is_ours:
            _write(folder, kept, earlier.files, [])
        elif not kept:
            for name in [EXPORT_MANIFEST, *([layout.CODEBOOK] if is_ours else [])]:
                (folder / name).unlink(missing_ok=True)


def lists(folder: Path, hashes: Mapping[str, str]) -> bool:
    """Whether the manifest has these files, and the codebook describes them."""
    manifest, codebook = read_export_manifest(folder), read_export_codebook(folder)
    if manifest is None or codebook is None:
        return False
    return hashes.items() <= manifest.files.items() and not codebook.lacks(hashes)


def mixture_notes(folder: Path, file: str) -> list[str]:
    """Name the folder's tables that would join wrongly with this file."""
    manifest = read_export_manifest(folder)
    exports = manifest.exports if manifest else []

    def origin(export: Export) -> object:
        return export.source_hash, export.sample and [export.sample[k] for k in ("share", "seed")]

    own = [origin(export) for export in exports if file in export.files]
    others = sorted(_files([export for export in exports if origin(export) not in own]))
    shown = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if len(others) > 5 else "")
    return [f"{folder} also holds files of another database or sample: {shown}."] if others else []


def _only(exports: Sequence[Export], keeps: Callable[[list[str]], bool]) -> list[Export]:
    narrowed = (
        replace(export, entities={e: t for e, t in export.entities.items() if keeps(t.files)})
        for export in exports
    )
    return [export for export in narrowed if export.entities]


def _any_exists(folder: Path, files: list[str]) -> bool:
    return any((folder / name).exists() for name in files)


def _files(exports: Sequence[Export]) -> set[str]:
    return {name for export in exports for name in export.files}


def _write(
    folder: Path, exports: list[Export], hashes: Mapping[str, str], tables: Sequence[Document]
) -> None:
    """In an order that does not depend on which of several jobs ended first."""
    exports = sorted(exports, key=lambda export: (export.format, export.files))
    earlier = read_export_codebook(folder)
    described = {
        (entry["format"], entry["name"]): entry
        for entry in [*(earlier.entities if earlier else []), *tables]
    }
    wanted = ((export.format, entity) for export in exports for entity in export.entities)
    codebook = _sealed(
        {"entities": [described[k] for k in wanted if k in described]}, CODEBOOK_VERSION
    )
    files = {name: hashes[name] for name in _files(exports)}
    files[layout.CODEBOOK] = hashlib.sha256(codebook).hexdigest()
    manifest = ExportManifest(exports, files).to_document()
    for key in _SHARED:
        values = {getattr(export, key) for export in exports}
        manifest[key] = values.pop() if len(values) == 1 else None
    write_atomic(folder / layout.CODEBOOK, codebook, folder)
    write_atomic(folder / EXPORT_MANIFEST, _sealed(manifest, MANIFEST_VERSION), folder)


def _sealed(content: Document, version: tuple[str, str]) -> bytes:
    content = content | dict([version])
    return to_json(content | {"semantic_hash": semantic_hash(content)})


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The jobs of several formats may end at the same moment."""
    try:
        with SoftFileLock(folder / _LOCK, timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise RxdbError(
            f"{folder / _LOCK} says that another export is writing here. If none is, delete that "
            "file and export again."
        ) from None
