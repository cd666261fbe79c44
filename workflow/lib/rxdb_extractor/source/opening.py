"""Choose the source for a database."""

from pathlib import Path

from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import Source
from rxdb_extractor.source.native.source import NativeSource
from rxdb_extractor.support.errors import RxdbError


def open_source(settings: Settings) -> Source:
    """A classic database is read natively, unless the settings name a way to the engine."""
    path = Path(settings.database)
    suffix = path.suffix.lower()
    if suffix not in (".dic", ".dicx", ".rxdb"):
        raise RxdbError(
            f"{path}: expected a REDATAM dictionary, which ends in .dic, .dicx or .rxdb."
        )
    if suffix == ".rxdb" or settings.bridge or settings.engine_library:
        from rxdb_extractor.source.engine.source import EngineSource

        return EngineSource(settings)
    return NativeSource(path, settings.encoding)
