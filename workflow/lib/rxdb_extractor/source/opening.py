"""Choose the source for a database."""

from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import Source
from rxdb_extractor.source.locate import locate_dictionary
from rxdb_extractor.source.native.source import NativeSource


def open_source(settings: Settings) -> Source:
    """A classic database is read natively, unless the settings name a way to the engine."""
    path = locate_dictionary(settings)
    if path.suffix.lower() == ".rxdb" or settings.bridge or settings.engine_library:
        from rxdb_extractor.source.engine.source import EngineSource

        return EngineSource(settings._replace(database=str(path)))
    return NativeSource(path, settings.encoding)
