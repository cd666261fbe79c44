"""Exports as workflow targets.

Snakemake deletes a job's outputs before it runs, so a job declares only a receipt. It replaces
the files that its ledger lists, and no others.
"""

import json
import sys
from pathlib import Path
from typing import Any

from rxdb_extractor.export import manifest
from rxdb_extractor.export.request import FORMATS, Request
from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.targets import Target
from rxdb_extractor.support.documents import to_json, write_atomic

_NOT_TEXT = ("labels", "overwrite", "max_memory_mb", "seed")


def export_receipt(file_format: str) -> str:
    return f"{layout.TARGETS}/{file_format}.json"


class _FormatTarget(Target):
    """The folder's manifest and codebook are in no ledger, since all formats share them."""

    def __init__(self, root: Path, request: Request) -> None:
        super().__init__(root, request.format, Path(request.output), request.choices)

    def is_current(self) -> bool:
        return super().is_current() and manifest.lists(self.folder, self.ledger.hashes)

    def remove(self) -> list[str]:
        removed = super().remove()
        manifest.forget_deleted(self.folder)
        return removed


class ExportTargets:
    """Answers the export rules' questions."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.root
        options = {key: _typed(key, value) for key, value in (settings.export or {}).items()}
        self.formats: list[str] = options.pop("formats", ["parquet"])
        output = Path(options.pop("output", self._root / layout.EXPORTS)).expanduser()
        self._requests = {name: Request(name, str(output), **options) for name in FORMATS}

    def target(self, file_format: str) -> Target:
        return _FormatTarget(self._root, self._requests[file_format])

    def request_json(self, wildcards: Any) -> str:
        return json.dumps(self._requests[wildcards.format])

    def remove_outdated_formats(self) -> None:
        """Once `export` has passed, no earlier choice of records stays in another format."""
        if not any(self.target(name).is_outdated() for name in self.formats):
            for target in map(self.target, FORMATS):
                if target.ledger.hashes and target.is_outdated():
                    _tell_of_removed(target.folder, target.remove())


def _typed(key: str, value: Any) -> Any:
    """Inside `--config export={…}`, numbers and booleans arrive as text."""
    if key == "where" and isinstance(value, list):
        # Imported late, as it loads Arrow.
        from rxdb_extractor.query.syntax import join_conditions

        return join_conditions(value)
    if key == "sample":
        return float(value)
    return json.loads(value.lower()) if key in _NOT_TEXT and isinstance(value, str) else value


def export_target(root: Path, request: Request, cores: int) -> None:
    # Imported late, since every run parses the rules and few export.
    from rxdb_extractor.export.exporter import export_run
    from rxdb_extractor.query.run_store import RunStore

    target = _FormatTarget(root, request)
    if not target.is_current():
        result, hashes = export_run(RunStore(root), request, cores, target.wrote)
        _tell_of_removed(target.folder, target.record(hashes, result))
        manifest.forget_deleted(target.folder)
        sys.stderr.writelines(f"{note}\n" for note in result["notes"])
    receipt = root / export_receipt(request.format)
    write_atomic(receipt, to_json(target.ledger.result), receipt.parent)


def remove_exports(root: Path) -> None:
    """Those in the default folder, which lies in the root."""
    for name in FORMATS:
        _FormatTarget(root, Request(name, str(root / layout.EXPORTS))).remove()
        (root / export_receipt(name)).unlink(missing_ok=True)


def _tell_of_removed(folder: Path, names: list[str]) -> None:
    if names:
        print(f"Removed from {folder}, as outdated: {', '.join(names)}", file=sys.stderr)
