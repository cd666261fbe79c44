"""Check an export folder against its manifest."""

from pathlib import Path, PurePosixPath

from rxdb_extractor.stored import layout
from rxdb_extractor.stored.export_folder import (
    EXPORT_MANIFEST,
    MANIFEST_VERSION,
    ExportManifest,
    read_export_codebook,
)
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.limits import MAX_JSON_BYTES
from rxdb_extractor.verify.findings import Findings, Problem


def check_export(folder: Path, source_hash: str | None) -> tuple[Document, list[Problem]]:
    """With `source_hash`, also check that every table came from that database."""
    found, name = Findings(folder), EXPORT_MANIFEST
    manifest = found.read_manifest(name, ExportManifest, MANIFEST_VERSION, MAX_JSON_BYTES)
    exports = manifest.exports if manifest else []
    files = [file for export in exports for file in export.files]
    if manifest:
        for file in dict.fromkeys([layout.CODEBOOK, *files]):
            found.has_hash(file, manifest.files.get(file), name)
        codebook = read_export_codebook(folder)
        for file in codebook.lacks(files) if codebook else ():
            found.add("damaged", layout.CODEBOOK, f"it does not describe {file}")
    for subfolder in sorted({PurePosixPath(file).parent.name for file in files} - {""}):
        found.unlisted_tables(subfolder)
    for export in exports:
        for file in export.files if source_hash not in (None, export.source_hash) else ():
            found.add("differs", file, "it was exported from a database with another source hash")
    fingerprints = {export.fingerprint for export in exports}
    summary = {
        "kind": "export",
        "files_checked": len(found.hashes),
        "complete": all(export.complete for export in exports) if manifest else None,
        "fingerprint": fingerprints.pop() if len(fingerprints) == 1 else None,
    }
    return summary, found.problems
