"""Typed, frozen records for the JSON documents that we store."""

from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from rxdb_extractor.support.documents import Document, parse_json
from rxdb_extractor.support.errors import RESTORE, RxdbError
from rxdb_extractor.support.limits import MAX_EVIDENCE_BYTES, MAX_JSON_VALUES, read_limited

Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]


class Record(msgspec.Struct, frozen=True):
    """A record declares the keys that we read. A document may have others."""

    def to_document(self) -> Document:
        document: Document = msgspec.to_builtins(self)
        return document


R = TypeVar("R", bound=Record)


def to_record(document: object, kind: type[R], path: Path | str) -> R:
    try:
        return msgspec.convert(document, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RxdbError(f"{path}: not as we write it ({error!s:.300}). {RESTORE}") from None


def parse_record(content: bytes, kind: type[R], path: Path | str) -> R:
    try:
        if len(content) < MAX_JSON_VALUES or sum(map(content.count, b",[{")) < MAX_JSON_VALUES:
            return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        pass
    # The slower parser applies our limits, and takes the escapes of a path that is not UTF-8.
    return to_record(parse_json(content.decode(errors="replace"), Path(path), RESTORE), kind, path)


def read_record(path: Path, kind: type[R], limit: int = MAX_EVIDENCE_BYTES) -> R:
    return parse_record(read_limited(path, limit), kind, path)


def read_if_sound(path: Path, kind: type[R], limit: int = MAX_EVIDENCE_BYTES) -> R | None:
    """None for a file that is absent or damaged."""
    try:
        return read_record(path, kind, limit)
    except (RxdbError, OSError):
        return None
