"""Exports as workflow targets.

Snakemake deletes a job's outputs before it runs, so a job declares only a receipt. It replaces
the files that its ledger lists, and no others.
"""

import json
import sys
from pathlib import Path
from typing import Any

from rxdb_extractor.export.request import FORMATS, STREAMED_FORMATS, Request
from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.targets import Target
from rxdb_extractor.support.documents import to_json, write_atomic

# These options change nothing in the files.
_NOT_CONTENT = ("format", "output", "overwrite", "max_memory_mb")


def export_receipt(file_format: str) -> str:
    return f"{layout.TARGETS}/{file_format}.json"


def _target(root: Path, request: Request) -> Target:
    content = {key: value for key, value in request._asdict().items() if key not in _NOT_CONTENT}
    return Target(root, request.format, Path(request.output), content)


class ExportTargets:
    """Answers the export rules' questions."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.root
        options = {key: _typed(key, value) for key, value in (settings.export or {}).items()}
        self.formats: list[str] = options.pop("formats", ["parquet"])
        output = Path(options.pop("output", self._root / layout.EXPORTS)).expanduser()
        self._requests = {name: Request(name, str(output), **options) for name in FORMATS}

    def target(self, file_format: str) -> Target:
        return _target(self._root, self._requests[file_format])

    def request_json(self, wildcards: Any) -> str:
        return json.dumps(self._requests[wildcards.format])

    def mem_mb(self, wildcards: Any) -> int:
        streamed = wildcards.format in STREAMED_FORMATS
        return 1000 if streamed else self._requests[wildcards.format].max_memory_mb

    def remove_outdated_formats(self) -> None:
        """Once `export` has passed, no earlier choice of records stays in another format."""
        if not any(self.target(name).is_outdated() for name in self.formats):
            for target in map(self.target, FORMATS):
                if target.ledger.hashes and target.is_outdated():
                    _tell_of_removed(target.folder, target.remove())


def _typed(key: str, value: Any) -> Any:
    """Inside `--config export={…}`, numbers and booleans arrive as text."""
    is_text = isinstance(value, str) and key in Request._field_defaults
    return json.loads(value.lower()) if is_text else value


def export_target(root: Path, request: Request, cores: int) -> None:
    # Imported late, since every run parses the rules and few export.
    from rxdb_extractor.export.exporter import export_run
    from rxdb_extractor.query.run_store import RunStore

    target = _target(root, request)
    if not target.is_current():
        result = export_run(RunStore(root), request, cores, target.wrote)
        names = [name for entity in result["entities"].values() for name in entity["files"]]
        _tell_of_removed(target.folder, target.record(names, result))
    receipt = root / export_receipt(request.format)
    write_atomic(receipt, to_json(target.ledger.result), receipt.parent)


def remove_exports(root: Path) -> None:
    """Those in the default folder, which lies in the root."""
    for name in FORMATS:
        Target(root, name, root / layout.EXPORTS).remove()
        (root / export_receipt(name)).unlink(missing_ok=True)


def _tell_of_removed(folder: Path, names: list[str]) -> None:
    if names:
        print(f"Removed from {folder}, as outdated: {', '.join(names)}", file=sys.stderr)
