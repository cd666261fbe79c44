"""The encodings of a classic database's text."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from rxdb_extractor.model.dictionary import Storage
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.support.errors import RxdbError

DEFAULT_ENCODING = "cp1252"
_ENCODINGS = ("cp1252", "cp850", "utf-8", "iso8859-1")

# The sample of text data: so many bytes at most, from windows spread over each file.
_SAMPLE_BYTES = 16 << 20
_SAMPLE_BYTES_PER_FILE = 1 << 20
_WINDOWS = 8
_SAMPLE_VALUES_PER_FILE = 200
# The first bytes of a UTF-8 character, at the end of a value that was cut to fit its width.
_CUT_CHARACTER = re.compile(rb"([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")

# From the candidates, the dictionary's own undecoded labels, and its text variables' storage.
EncodingChooser = Callable[[list[str], bytes, Iterable[Storage]], str]


def choose_encoding(
    given: str | None,
    files: DataFiles | None,
    candidates: list[str],
    labels: bytes,
    storages: Iterable[Storage],
) -> str:
    if given:
        return canonical_encoding(given)
    evidence = b"\n".join([labels, *(_sample(files, list(storages)) if files else ())])
    if evidence.isascii():
        return DEFAULT_ENCODING
    import chardet

    # chardet reads only the start, and lines in ASCII tell it nothing.
    lines = [line for line in re.split(rb"[\t\n]", evidence) if not line.isascii()]
    detected = chardet.detect(b"\n".join(lines), include_encodings=candidates)
    return codecs.lookup(detected["encoding"] or DEFAULT_ENCODING).name


def _sample(files: DataFiles, storages: list[Storage]) -> Iterator[bytes]:
    """Values that are not ASCII. A file that cannot be read is reported where it is needed."""
    for storage in storages:
        size = min(_SAMPLE_BYTES_PER_FILE, _SAMPLE_BYTES // len(storages))
        with suppress(RxdbError, OSError):
            if path := files.find(storage.path):
                yield from _accented_values(path, storage.size, size)


def _accented_values(path: Path, width: int, size: int) -> list[bytes]:
    rows = path.stat().st_size // width
    window_rows = max(1, size // _WINDOWS // width)
    last = max(0, rows - window_rows)
    values: dict[bytes, None] = {}
    with open(path, "rb") as file:
        for start in sorted({last * number // (_WINDOWS - 1) for number in range(_WINDOWS)}):
            file.seek(start * width)
            window = file.read(min(window_rows, rows) * width)
            if not window.isascii():
                cells = np.frombuffer(window, np.uint8).reshape(-1, width)
                accented = cells[cells.max(axis=1) > 127][:_SAMPLE_VALUES_PER_FILE]
                values |= dict.fromkeys(map(bytes, accented))
    whole = (_CUT_CHARACTER.sub(b"", value).strip(b" \0") for value in values)
    return list(whole)[:_SAMPLE_VALUES_PER_FILE]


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
