"""File names that every system can hold."""

import re

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9]")


def file_stem(entity: str) -> str:
    """The start of the name of an entity's file.

    Windows takes aux.parquet for a device, so AUX gets a "+", which no entity's name holds.
    """
    name = entity.lower()
    return f"{name}+" if _WINDOWS_DEVICE.fullmatch(name) else name
