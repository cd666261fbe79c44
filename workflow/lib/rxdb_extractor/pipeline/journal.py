"""Jobs tell their run what they did through a file each, which needs only a shared disk."""

import json
from pathlib import Path

from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import Document

_SUFFIX = ".journal"
_MAX_LISTED_FAILURES = 50


class Journal:
    def __init__(self, staging: Path, job: str) -> None:
        self._path = staging / f"{job}{_SUFFIX}"

    def _append(self, entry: Document) -> None:
        with open(self._path, "a", encoding="ascii") as file:
            file.write(json.dumps(entry) + "\n")

    def count_records(self, records: int) -> None:
        self._append({"records": records})

    def completed(self, folders: list[str]) -> None:
        self._append({"completed": folders})

    def failed(self, what: str, reason: str) -> None:
        self._append({"failed": what, "reason": reason})


class Tally:
    """What all of a run's journals say so far."""

    def __init__(self, staging: Path) -> None:
        self._staging = staging
        self._read_to: dict[Path, int] = {}
        self.records = 0
        self.completed: set[str] = set()
        self.failures: dict[str, str] = {}

    def update(self) -> None:
        for path in self._staging.glob(f"*{_SUFFIX}"):
            with open(path, "rb") as file:
                file.seek(self._read_to.get(path, 0))
                whole_lines = file.read().split(b"\n")[:-1]
            self._read_to[path] = self._read_to.get(path, 0) + sum(len(n) + 1 for n in whole_lines)
            for line in whole_lines:
                self._add(line)

    def list_failures(self) -> list[str]:
        lines = [f"{what}: {reason}" for what, reason in sorted(self.failures.items())]
        if (more := len(lines) - _MAX_LISTED_FAILURES) > 0:
            lines[-more:] = [f"and {more:,} more, in the logs under {layout.LOGS}/"]
        return lines

    def _add(self, line: bytes) -> None:
        try:
            entry = json.loads(line)
        except ValueError:
            return  # A full disk cut the line short.
        self.records += entry.get("records", 0)
        for folder in entry.get("completed", []):
            self.completed.add(folder)
            self.failures.pop(folder, None)
        if "failed" in entry:
            self.failures[entry["failed"]] = entry["reason"]
