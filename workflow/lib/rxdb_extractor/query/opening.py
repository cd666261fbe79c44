"""Choose the store for a path: a finished run, or a classic database."""

from pathlib import Path

from rxdb_extractor.model.study import Study
from rxdb_extractor.query.store import Store
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.locate import locate_dictionary, split_zip
from rxdb_extractor.stored import layout
from rxdb_extractor.support.errors import RxdbError

# Each store is imported only when it is chosen, which a quick table notices.


def open_store(settings: Settings) -> Store:
    """`settings.database` names either. The other settings say how to read a database."""
    path = Path(settings.database)
    if not path.exists() and not split_zip(path):
        raise RxdbError(
            f"{path}: no such file or folder. Give a finished run's output root, or a database."
        )
    if not any((path / name).exists() for name in (layout.RUN_MANIFEST, layout.OWNER)):
        return open_database_store(settings)
    if settings.profile or settings.encoding:
        raise RxdbError(
            f"{path} is a run, whose profile and encoding were settled when it was extracted. "
            "Leave these flags out, or name the database instead."
        )
    store = open_run_store(path)
    if settings.study:
        store.study = Study.from_setting(settings.study)
    return store


def open_run_store(root: Path) -> Store:
    from rxdb_extractor.query.run_store import RunStore

    return RunStore(root)


def open_database_store(settings: Settings) -> Store:
    from rxdb_extractor.query.database_store import DatabaseStore
    from rxdb_extractor.source.native.source import NativeSource

    path = locate_dictionary(settings)
    if path.suffix.lower() == ".rxdb":
        raise RxdbError(
            f"{path}: only a .dic or .dicx database can be read directly. Extract an .rxdb with "
            "`rxdb extract-many`, and give its output root."
        )
    return DatabaseStore(NativeSource(path, settings.encoding), settings)
