"""Read a file that a person saved: its text, and the JSON or YAML in it."""

import io
from collections import Counter
from pathlib import Path
from typing import Any

from rxdb_extractor.support.documents import Document, parse_json
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import read_limited

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp850"]
_ZIP_OR_OLD_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_text(path: Path, limit: int) -> str:
    """The text, with \\n for every line ending."""
    import chardet

    data = read_limited(path, limit)
    if data.startswith(_ZIP_OR_OLD_EXCEL):
        raise RxdbError(f"{path}: this is a workbook or an archive. Save the sheet as CSV.")
    encoding = chardet.detect(data, max_bytes=limit, include_encodings=_ENCODINGS)["encoding"]
    return io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8", "replace").read()


def read_document(path: Path, limit: int) -> Any:
    """JSON from a .json file, and YAML from any other."""
    text = read_text(path, limit)
    if path.suffix.lower() == ".json":
        return parse_json(
            text, path, "Correct it.", object_pairs_hook=_without_repeats, parse_constant=str
        )
    from rxdb_extractor.contract.strict_yaml import parse_yaml

    return parse_yaml(text, path)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    document = dict(pairs)
    if len(document) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:60]!r} is repeated")
    return document
