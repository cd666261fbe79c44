"""Exports as workflow targets.

Snakemake deletes a job's outputs before it runs, so a job declares only a receipt. A ledger beside
it keeps the hash of each exported file: a job replaces those files, and no others.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from rxdb_extractor.export.request import FORMATS, STREAMED_FORMATS, Request
from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.support.bundle import code_hash
from rxdb_extractor.support.documents import (
    Document,
    file_hash,
    read_json,
    semantic_hash,
    to_json,
    write_atomic,
)

_RECORDS = ".exports"


def export_receipt(file_format: str) -> str:
    return f"{_RECORDS}/{file_format}.json"


class ExportTargets:
    """Answers the export rules' questions. `after_run` gives the input, and reruns a stale job."""

    def __init__(
        self, settings: Settings, after_run: Callable[[str, Callable[[], bool]], str]
    ) -> None:
        self._root = settings.root
        self._after_run = after_run
        options = {key: _typed(key, value) for key, value in (settings.export or {}).items()}
        self.formats: list[str] = options.pop("formats", ["parquet"])
        output = Path(options.pop("output", self._root / "exports")).expanduser()
        self._requests = {name: Request(name, str(output), **options) for name in FORMATS}
        self._is_current = cache(lambda name: _is_current(self._root, self._requests[name]))

    def inputs(self, wildcards: Any) -> str:
        name = wildcards.format
        return self._after_run(export_receipt(name), lambda: self._is_current(name))

    def request_json(self, wildcards: Any) -> str:
        return json.dumps(self._requests[wildcards.format])

    def mem_mb(self, wildcards: Any) -> int:
        streamed = wildcards.format in STREAMED_FORMATS
        return 1000 if streamed else self._requests[wildcards.format].max_memory_mb


def _typed(key: str, value: Any) -> Any:
    """Inside `--config export={…}`, numbers and booleans arrive as text."""
    is_text = isinstance(value, str) and key in Request._field_defaults
    return json.loads(value.lower()) if is_text else value


def _is_current(root: Path, request: Request) -> bool:
    """Whether the files on disk are what this request would write from this run."""
    ledger = _read_ledger(root, request)
    if not ledger or not (root / layout.RUN_MANIFEST).is_file():
        return False
    fingerprint = read_json(root / layout.RUN_MANIFEST).get("fingerprint")
    return ledger.get("identity") == _identity(request, fingerprint) and all(
        _is_listed(Path(request.output, name), request, ledger["hashes"])
        for name in _file_names(ledger["result"])
    )


def export_target(root: Path, request: Request, cores: int) -> None:
    # Imported late, since every run parses the rules and few export.
    from rxdb_extractor.export.exporter import export_run
    from rxdb_extractor.query.run_store import RunStore

    ledger = _read_ledger(root, request)
    if not _is_current(root, request):
        earlier = ledger.get("hashes", {})
        result = export_run(
            RunStore(root), request, cores, lambda file: _is_listed(file, request, earlier)
        )
        hashes = {name: file_hash(Path(request.output, name)) for name in _file_names(result)}
        identity = _identity(request, result["fingerprint"])
        ledger = {"identity": identity, "result": result, "hashes": earlier | hashes}
        write_atomic(_ledger_path(root, request), to_json(ledger), root / _RECORDS)
    write_atomic(root / export_receipt(request.format), to_json(ledger["result"]), root / _RECORDS)


def _ledger_path(root: Path, request: Request) -> Path:
    return root / _RECORDS / f"{request.format}.ledger.json"


def _read_ledger(root: Path, request: Request) -> Document:
    path = _ledger_path(root, request)
    return read_json(path) if path.exists() else {}


def _identity(request: Request, fingerprint: object) -> str:
    content = (request.entities, request.columns, request.areas, request.labels)
    return semantic_hash([content, fingerprint, code_hash()])


def _file_names(result: Document) -> list[str]:
    return [name for entity in result["entities"].values() for name in entity["files"]]


def _is_listed(file: Path, request: Request, hashes: Mapping[str, str]) -> bool:
    name = file.relative_to(request.output).as_posix()
    return name in hashes and file.is_file() and file_hash(file) == hashes[name]
