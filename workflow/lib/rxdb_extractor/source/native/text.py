"""The encodings of a classic database's text."""

import codecs

from rxdb_extractor.support.errors import RxdbError

DEFAULT_ENCODING = "cp1252"
_ENCODINGS = ("cp1252", "cp850", "utf-8", "iso8859-1")


def canonical_encoding(name: str) -> str:
    try:
        canonical = codecs.lookup(name).name
    except (LookupError, ValueError):
        canonical = name
    if canonical not in _ENCODINGS:
        raise RxdbError(f"encoding: {name!r} is not one of {', '.join(_ENCODINGS)}.")
    return canonical


def character_table(encoding: str) -> str:
    """The character of each byte. As in Windows, an unassigned byte keeps its number."""
    return "".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in range(256))
