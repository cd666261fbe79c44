"""The files that describe a finished run: the quality tables and the page."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from rxdb_extractor.stored import layout
from rxdb_extractor.stored.targets import Target
from rxdb_extractor.support.documents import file_hash
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.scratch import scratch_folder

# How our files begin. This tells them from a user's in a root that has no ledger for them: one
# that was copied without its hidden files, or written by release 0.1.0.
_BEGINNINGS = {
    layout.QUALITY_JSON: re.compile(rb'\{\n  "complete": '),
    layout.QUALITY_CSV: re.compile(rb"entity,variable,label,"),
    layout.PAGE: re.compile(rb'.*<meta name="run-identity"', re.DOTALL),
}


class _Description(Target):
    def __init__(self, root: Path, name: str, *files: str) -> None:
        super().__init__(root, name, root)
        self._files = files

    def _unrecorded(self) -> dict[Path, bool]:
        """The files of our names that the ledger lacks, and whether each is ours."""
        found = {}
        for path in (self.folder / name for name in self._files if name not in self.ledger.hashes):
            if path.exists():
                with open(path, "rb") as file:
                    start = file.read(4096)
                found[path] = not start or bool(_BEGINNINGS[path.name].match(start))
        return found

    def is_current(self) -> bool:
        """Refuses, before anything is made, to replace a file of the user's."""
        for path, is_ours in self._unrecorded().items():
            if not is_ours:
                raise RxdbError(f"{path} exists, and no run of ours wrote it. Move it.")
        return super().is_current()

    def remove(self) -> list[str]:
        for path, is_ours in self._unrecorded().items():
            if is_ours:
                path.unlink()
        return super().remove()

    def update(self, write: Callable[..., None]) -> bool:
        """Unless it is current, `write` gets a path for each file. They move in once whole."""
        if self.is_current():
            return False
        (self.folder / layout.TARGETS).mkdir(exist_ok=True)
        with scratch_folder(self.folder / layout.TARGETS, "unfinished-") as staging:
            write(*(staging / name for name in self._files))
            for name in self._files:
                os.replace(staging / name, self.folder / name)
        self.record({name: file_hash(self.folder / name) for name in self._files})
        return True


def quality_target(root: Path) -> _Description:
    return _Description(root, "quality", layout.QUALITY_JSON, layout.QUALITY_CSV)


def page_target(root: Path) -> _Description:
    return _Description(root, "report", layout.PAGE)


def update_quality(root: Path, cores: int) -> bool:
    """Gives whether the files had to be made."""
    # Imported late, since every run parses the rules and few describe it.
    from rxdb_extractor.tables.quality import write_quality

    return quality_target(root).update(lambda json, csv: write_quality(root, json, csv, cores))


def update_page(root: Path) -> bool:
    from rxdb_extractor.report.page import write_report

    quality = root / layout.QUALITY_JSON
    return page_target(root).update(lambda page: write_report(root, quality, page))


def remove_descriptions(root: Path) -> None:
    quality_target(root).remove()
    page_target(root).remove()
