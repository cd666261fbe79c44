"""Turn REDATAM census databases into validated, partitioned Parquet."""

from importlib import import_module
from typing import TYPE_CHECKING

from rxdb_extractor.support.errors import RxdbError

if TYPE_CHECKING:
    from rxdb_extractor.census import Census, open_database, open_run

__version__ = "0.2.0"
__all__ = ["Census", "RxdbError", "open_database", "open_run"]


def __getattr__(name: str) -> object:
    # The reader loads Arrow and pandas, which most commands never need.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("rxdb_extractor.census"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
