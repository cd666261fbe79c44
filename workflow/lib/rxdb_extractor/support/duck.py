"""DuckDB, within a fixed memory. Whatever outgrows it goes to a private temporary folder."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import duckdb

from rxdb_extractor.support.errors import RxdbError

Item = TypeVar("Item")

_MEMORY = "350MB"
# Each thread needs buffers of its own, within that memory.
_MAX_THREADS = 4


@contextmanager
def connecting(subject: str, cores: int, **settings: Any) -> Iterator[duckdb.DuckDBPyConnection]:
    """`subject` names the files that are read, for messages. `settings` are DuckDB's."""
    with tempfile.TemporaryDirectory(prefix="rxdb-") as spill:
        config: dict[str, Any] = {
            "threads": min(cores, _MAX_THREADS),
            "async_threads": 0,
            "memory_limit": _MEMORY,
            "temp_directory": spill,
            "preserve_insertion_order": False,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            **settings,
        }
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                # Or else a misspelt table's name could find one of our Python variables.
                connection.execute("SET python_enable_replacements = false")
                yield connection
        except duckdb.OutOfMemoryException:
            raise RxdbError(
                f"{subject}: the work fits neither in memory nor in {tempfile.gettempdir()}. "
                "Use fewer variables, or set TMPDIR to a folder with more room."
            ) from None
        except duckdb.Error as error:
            # DuckDB's own message may quote a value.
            raise RxdbError(
                f"{subject}: the tables cannot be read ({type(error).__name__}). "
                "`rxdb verify` names damaged or missing files."
            ) from None
        except RuntimeError as error:
            # This is how DuckDB passes on Ctrl-C.
            raise error.__cause__ or error from None


def interruptible(connection: duckdb.DuckDBPyConnection, items: Iterator[Item]) -> Iterator[Item]:
    """Items that DuckDB works for in another thread. In a long join it would not notice Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        while True:
            coming = pool.submit(next, items, None)
            try:
                # On Windows, a wait with no end cannot be interrupted either.
                while not coming.done():
                    wait([coming], timeout=0.2)
            finally:
                while not coming.done():
                    connection.interrupt()
                    wait([coming], timeout=0.2)
            if (item := coming.result()) is None:
                return
            yield item
