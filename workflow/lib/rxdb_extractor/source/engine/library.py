"""Reach the engine through its library, which a child process of ours loads."""

import glob
import os
import re
import sys
from pathlib import Path

from rxdb_extractor.settings import Settings
from rxdb_extractor.source.engine.process import Command
from rxdb_extractor.source.engine.protocol import Connection, RawTable
from rxdb_extractor.source.engine.spc import Program
from rxdb_extractor.support.bundle import CORE
from rxdb_extractor.support.errors import RxdbError

# The library never frees a table, so its process is replaced at either limit.
MAX_QUERIES = 50
MAX_CELLS = 10_000_000

_R_LIBRARY_VARIABLES = ("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE")
_R_LIBRARIES = (
    "~/R/*/*",
    "~/Library/R/*/*/library",
    "$CONDA_PREFIX/lib/R/library",
    "/usr/local/lib/R/*library",
    "/usr/lib*/R/*library",
    "/Library/Frameworks/R.framework/Resources/library",
    "$LOCALAPPDATA/R/win-library/*",
    "~/Documents/R/win-library/*",
    "$PROGRAMFILES/R/*/library",
)


class Library(Connection):
    kind = "library"

    def __init__(self, settings: Settings, folder: Path, encoding: str) -> None:
        server = [sys.executable, "-P", "-m", f"{__package__}.library_server"]
        command = Command(
            [*server, str(find_library(settings)), encoding or "utf-8"],
            settings.bridge_timeout,
            folder,
            os.environ | {"PYTHONPATH": str(CORE.parent)},
        )
        super().__init__(Path(settings.database), command, persistent=True)
        self._queries = self._cells = 0

    def freq(self, program: Program) -> RawTable:
        dimensions = program.dimensions
        table = self._request(
            "freq",
            dict,
            database=self._database,
            spc=program.spc,
            dimensions=len(dimensions),
            labelled=[place for place, d in enumerate(dimensions) if d.role == "variable"],
        )
        self._queries += 1
        self._cells += table.pop("cells")
        if self._queries >= MAX_QUERIES or self._cells >= MAX_CELLS:
            self._end_process()
        return RawTable(**table)

    def _end_process(self, *, gracefully: bool = True) -> None:
        self._queries = self._cells = 0
        super()._end_process(gracefully=gracefully)


def find_library(settings: Settings) -> Path:
    """The library that the settings name, or the newest in the first redatamx package."""
    if settings.engine_library:
        path = Path(settings.engine_library)
        if not path.is_file():
            raise RxdbError(f"{path}: no such file. Set `engine_library` to a libredengine file.")
        return path.absolute()
    named = (os.environ.get(variable, "").split(os.pathsep) for variable in _R_LIBRARY_VARIABLES)
    patterns = [glob.escape(folder) for folders in named for folder in folders if folder]
    for pattern in (*patterns, *map(os.path.expandvars, _R_LIBRARIES)):
        inside = f"{os.path.expanduser(pattern)}/redatamx/redengine/**/libredengine*"
        paths = map(Path, glob.glob(inside, recursive=True))
        if found := [path for path in paths if path.suffix in (".so", ".dylib", ".dll")]:
            return max(found, key=lambda p: list(map(int, re.findall(r"\d+", p.name)))).absolute()
    raise RxdbError(
        "RedEngine, which alone opens an .rxdb, was not found. It comes with CELADE's R package: "
        "run install.packages('redatamx') in R. Or set `engine_library` to its libredengine "
        "file, or `bridge` to a protocol-1 bridge."
    )
