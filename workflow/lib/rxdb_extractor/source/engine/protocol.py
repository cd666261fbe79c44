"""Requests and replies of bridge protocol 1, which our own library host speaks too."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rxdb_extractor.source.engine.process import Child, Launch
from rxdb_extractor.source.engine.spc import Query
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

PROTOCOL_VERSION = "1"


class Columns(NamedTuple):
    """A FREQ table: for each dimension its values and its masks, then each cell's count."""

    values: list[Any]
    masks: list[Any]
    counts: Any


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Report a reply of the wrong shape without quoting it, as it may hold records."""
    try:
        yield
    except (LookupError, TypeError, AttributeError):
        raise _garbled(what) from None


class Engine(ABC):
    """A way to the engine. Its process starts on demand, and again after any failure."""

    kind: str

    def __init__(self, database: Path, launch: Launch, *, persistent: bool) -> None:
        self.transport = "persistent-json-lines" if persistent else "one-shot-json"
        self._database = str(database.absolute())
        self._launch = launch
        self._persistent = persistent
        self._child: Child | None = None

    def capabilities(self) -> Document:
        return self._request("capabilities")

    def inspect(self) -> Document:
        return self._request("inspect", database=self._database)

    @abstractmethod
    def freq(self, query: Query) -> Columns: ...

    def close(self, *, patiently: bool = True) -> None:
        child, self._child = self._child, None
        if child:
            child.close(patiently=patiently)

    def _request(self, action: str, **arguments: object) -> Document:
        request = {"protocol_version": PROTOCOL_VERSION, "action": action, **arguments}
        child = self._child = self._child or Child(self._launch)
        try:
            reply = child.exchange(json.dumps(request).encode(), last=not self._persistent)
            result = _result(reply, child)
        except BaseException:
            self.close(patiently=False)
            raise
        child.forget_messages()
        if not self._persistent:
            self.close()
        return result


def _result(text: bytes, child: Child) -> Document:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        reply = None
    if isinstance(reply, dict) and reply.get("ok") is False:
        raise RxdbError(f"the engine reports: {' '.join(str(reply.get('error')).split())[:2000]}")
    if child.death() or not text:
        raise RxdbError(f"the engine {child.death() or 'ended with no reply'}.{child.message()}")
    if not isinstance(reply, dict):
        # What precedes the JSON is a message; the rest may be records.
        banner = re.split(rb"[{\[\n]", text.lstrip()[:200])[0].decode(errors="replace").strip()
        raise RxdbError(
            f"the engine's reply is garbled: {len(text):,} bytes that are not a JSON object"
            f"{banner and f', beginning {banner!r}'}. Only replies may go to a bridge's stdout."
            f"{child.message()}"
        )
    if reply.get("protocol_version") != PROTOCOL_VERSION:
        raise RxdbError(
            f"the bridge speaks protocol {str(reply.get('protocol_version'))[:20]!r}. "
            f"Use one of protocol {PROTOCOL_VERSION!r}."
        )
    result = reply.get("result")
    if reply.get("ok") is not True or not isinstance(result, dict):
        raise _garbled("`ok` with a `result` object")
    return result


def _garbled(what: str) -> RxdbError:
    return RxdbError(f"the engine's reply is garbled: it is not {what}. Check the bridge.")
