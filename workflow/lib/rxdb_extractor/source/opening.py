"""Choose the source for a database."""

from pathlib import Path

from rxdb_extractor.errors import RxdbError
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import Source
from rxdb_extractor.source.native.source import NativeSource


def open_source(settings: Settings) -> Source:
    path = Path(settings.database)
    if path.suffix.lower() not in (".dic", ".dicx"):
        raise RxdbError(f"{path}: expected a REDATAM dictionary, which ends in .dic or .dicx.")
    return NativeSource(path, settings.encoding)
