"""Limits on input, far above real use, past which it is refused."""

import os
from pathlib import Path
from typing import Any

from rxdb_extractor.support.errors import RxdbError

MAX_DICTIONARY_BYTES = 64 << 20
MAX_PROFILE_BYTES = 4 << 20
MAX_TABLE_BYTES = 128 << 20
MAX_JSON_BYTES = 1 << 30
MAX_EVIDENCE_BYTES = 64 << 20
MAX_JSON_VALUES = 16_000_000
MAX_YAML_VALUES = 1_000_000
MAX_XML_TAGS = 2_000_000
MAX_NESTING = 32
MAX_ENTITIES = 256
MAX_VARIABLES = 20_000
MAX_VALUE_LABELS = 1_000_000
MAX_TEXT_WIDTH = 32_767
MAX_PATH_LENGTH = 4096
MAX_INVENTORY_ROWS = 1_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_TABLE_CELLS = 16_000_000
MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 100 << 30
MAX_ENTITY_ROWS = 2**31 - 1


def read_limited(path: Path | str, limit: int) -> bytes:
    """The bytes of a file that has to fit in memory."""
    if not os.path.isfile(path):
        problem = "not a regular file" if os.path.exists(path) else "no such file"
        raise RxdbError(f"{path}: {problem}. Check the path.")
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise RxdbError(
                f"{path}: {size:,} bytes is past the limit of {limit:,} for this input."
            )
        return file.read()


def past_limit(origin: Path | str, limit: int, what: str) -> RxdbError:
    return RxdbError(
        f"{origin}: past the limit of {limit:,} {what}. Check that it is the right file."
    )


def check_limit(origin: Path | str, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise past_limit(origin, limit, what)


def check_nesting(document: object, origin: Path | str) -> None:
    level: list[Any] = [document]
    for depth in range(1, MAX_NESTING + 2):
        level = [item for item in level if isinstance(item, dict | list | tuple)]
        if not level:
            return
        check_limit(origin, depth, MAX_NESTING, "levels of nesting")
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
