"""Limits on input, far above real use, past which it is refused."""

from pathlib import Path

from rxdb_extractor.errors import RxdbError

MAX_DICTIONARY_BYTES = 64 << 20
MAX_PROFILE_BYTES = 4 << 20
MAX_TABLE_BYTES = 256 << 20
MAX_JSON_BYTES = 1 << 30
MAX_NESTING = 32
MAX_ENTITIES = 256
MAX_VARIABLES = 20_000
MAX_TEXT_WIDTH = 32_767
MAX_INVENTORY_ROWS = 2_000_000
MAX_TABLE_CELLS = 20_000_000
MAX_ENTITY_ROWS = 2**31 - 1


def read_limited(path: Path, limit: int) -> bytes:
    """The bytes of a file that has to fit in memory."""
    if not path.is_file():
        raise RxdbError(f"{path}: no such file. Check the path.")
    size = path.stat().st_size
    if size > limit:
        raise RxdbError(f"{path}: {size:,} bytes is past the limit of {limit:,} for this input.")
    return path.read_bytes()


def check_limit(origin: Path | str, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise RxdbError(
            f"{origin}: past the limit of {limit:,} {what}. Check that this is the right file."
        )
