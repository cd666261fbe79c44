"""Read a stretch of a data file, and no more."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rxdb_extractor.support.errors import RxdbError


def read_items(path: Path, dtype: str, start: int, stop: int) -> NDArray[Any]:
    items = np.empty(stop - start, dtype)
    with open(path, "rb") as file:
        file.seek(start * items.itemsize)
        if file.readinto(items.data) < items.nbytes:
            raise too_short(path, stop * items.itemsize)
    return items


def too_short(path: Path, needed: int) -> RxdbError:
    return RxdbError(
        f"{path} is too short: it has {path.stat().st_size:,} bytes and its rows need "
        f"{needed:,}. The file is damaged; get a fresh copy."
    )
