"""Requests and replies of bridge protocol 1, which our own library server speaks too."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rxdb_extractor.source.engine.labels import Labels
from rxdb_extractor.source.engine.process import ONE_CORE, Command, EngineProcess, start_guard
from rxdb_extractor.source.engine.spc import Program
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

PROTOCOL_VERSION = "1"

_Result = TypeVar("_Result")
_CANNOT_OPEN = re.compile(r"\bopen|\block|in use|\babrir", re.IGNORECASE)


def _parse_reply(text: bytes) -> object:
    # As a number, a NaN would make each document that repeats it invalid JSON.
    return json.loads(text, parse_constant=str)


class RawTable(NamedTuple):
    """A FREQ table as lists. Each dimension has values, masks and labels, which may be empty."""

    values: list[list[Any]]
    masks: list[list[Any]]
    labels: list[Labels]
    counts: list[Any]


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Report a reply of the wrong shape without quoting it, as it may hold records."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise _garbled(what) from None


class Connection(ABC):
    """A way to the engine. Its process starts on demand, and again after any failure."""

    kind: str

    def __init__(self, database: Path, command: Command, *, persistent: bool) -> None:
        self.transport = "persistent-json-lines" if persistent else "one-shot-json"
        self._database = str(database.absolute())
        self._command = command
        self._persistent = persistent
        self._process: EngineProcess | None = None
        self._guard = start_guard()

    def capabilities(self) -> Document:
        return self._request("capabilities", dict)

    def inspect(self) -> Document:
        return self._request("inspect", dict, database=self._database)

    @abstractmethod
    def freq(self, program: Program) -> RawTable: ...

    def close(self) -> None:
        with self._guard:
            self._end_process()

    def _end_process(self, *, gracefully: bool = True) -> None:
        process, self._process = self._process, None
        if process:
            process.close(gracefully=gracefully)

    def _request(
        self,
        action: str,
        read: Callable[[Document], _Result],
        parse: Callable[[bytes], object] = _parse_reply,
        **arguments: object,
    ) -> _Result:
        """`parse` takes the reply, and `read` its result. Errors get the engine's message."""
        request = {"protocol_version": PROTOCOL_VERSION, "action": action, **arguments}
        process = self._process = self._process or EngineProcess(self._command, self._guard)
        try:
            reply = process.exchange(json.dumps(request).encode(), last=not self._persistent)
            try:
                result = read(_result(reply, parse, process.failure()))
            except RxdbError as error:
                message = f"{error}{process.message()}"
                hint = f" {ONE_CORE}" if _CANNOT_OPEN.search(message) else ""
                raise RxdbError(message + hint) from None
        except BaseException:
            self._end_process(gracefully=False)
            raise
        process.forget_messages()
        if not self._persistent:
            self._end_process()
        return result


def _result(text: bytes, parse: Callable[[bytes], object], failure: str | None) -> Document:
    try:
        reply = parse(text)
    except (ValueError, RecursionError):
        reply = None
    if isinstance(reply, dict) and reply.get("ok") is False:
        reported = " ".join(str(reply.get("error")).split())[:2000].rstrip(".")
        raise RxdbError(f"the engine reports: {reported}.")
    if failure or not text:
        raise RxdbError(f"the engine {failure or 'ended with no reply'}.")
    if not isinstance(reply, dict):
        # What precedes the JSON is a message; the rest may be records.
        banner = re.split(rb"[{\[\n]", text.lstrip()[:200])[0].decode(errors="replace").strip()
        raise RxdbError(
            f"the engine's reply is garbled: {len(text):,} bytes that are not a JSON object"
            f"{banner and f', beginning {banner!r}'}. Only replies may go to a bridge's stdout."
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
