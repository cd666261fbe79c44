"""Reach the engine through a user's protocol-1 bridge."""

import re
from functools import lru_cache, partial
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from rxdb_extractor.model.states import MARGIN
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.engine.labels import distinct_labels
from rxdb_extractor.source.engine.process import Command
from rxdb_extractor.source.engine.protocol import Connection, RawTable, expecting
from rxdb_extractor.source.engine.spc import Program
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

# The R wrapper prints a compile error as "E1001: line 2:1 …".
_COMPILE_ERROR = re.compile(r"line \d+:\d+|error|exception", re.IGNORECASE)


class _Result(msgspec.Struct):
    """The result of `execute_record_plan`. Its rows stay text until their fields are known."""

    rows: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)
    mask_fields: Any = None
    label_fields: Any = None
    count_field: Any = None


class _Reply(msgspec.Struct):
    protocol_version: Any = None
    ok: Any = None
    error: Any = None
    result: _Result | None = None


class Bridge(Connection):
    kind = "bridge"

    def __init__(self, settings: Settings, folder: Path | None) -> None:
        words, persistent = settings.bridge_command, settings.persistent_bridge
        if not words:
            raise RxdbError("bridge: the command is empty. Give one such as 'Rscript bridge.R'.")
        command = Command(words + ["--serve"] * persistent, settings.bridge_timeout, folder)
        super().__init__(Path(settings.database), command, persistent=persistent)

    def freq(self, program: Program) -> RawTable:
        plan = _plan(program)
        read = partial(self._read_table, plan)
        return self._request(
            "execute_record_plan", read, _parse_table_reply, database=self._database, plan=plan
        )

    def _read_table(self, plan: Document, result: Document) -> RawTable:
        fields = plan["dimension_fields"]
        with expecting("`rows` with `mask_fields` and a `count_field`"):
            if not re.fullmatch(rb"\[\s*\]", memoryview(result["rows"])):
                labels = result["label_fields"] or {}
                return _to_columns(
                    result["rows"],
                    fields,
                    [result["mask_fields"][field] for field in fields],
                    [labels.get(field) if field in plan["variables"] else None for field in fields],
                    result["count_field"],
                )
        # After a compile error, the R wrapper gives no table and only prints the reason.
        if self._process and _COMPILE_ERROR.search(self._process.message()):
            raise RxdbError("the engine gave no table.")
        nothing: list[list[Any]] = [[] for _ in fields]
        return RawTable(nothing, nothing, nothing, [])


def _parse_table_reply(text: bytes) -> Document:
    reply = msgspec.json.decode(text, type=_Reply)
    result = reply.result and msgspec.structs.asdict(reply.result)
    return msgspec.structs.asdict(reply) | {"result": result}


def _to_columns(
    text: msgspec.Raw, values: list[str], masks: list[str], labels: list[str | None], count: str
) -> RawTable:
    """Parse each row as a struct of the fields that we use, at a fraction of a dict's cost."""
    triples = zip(values, labels, masks, strict=True)
    names = [*(name for triple in triples for name in triple if name), count]
    attributes = {name: f"field{number}" for number, name in enumerate(names)}
    row_type = _row_type(tuple(attributes.items()))
    rows: list[Any] = msgspec.json.decode(text, type=list[row_type])  # type: ignore[valid-type]

    def column(name: str | None) -> list[Any]:
        return list(map(attrgetter(attributes[name]), rows)) if name else []

    # Nearly all rows are margins. Each pass halves what has to become columns.
    for name in reversed(masks):
        rows = list(compress(rows, [mask != MARGIN for mask in column(name)]))
    value_columns, mask_columns = list(map(column, values)), list(map(column, masks))
    pairs = map(distinct_labels, value_columns, map(column, labels), mask_columns)
    return RawTable(value_columns, mask_columns, list(pairs), column(count))


@lru_cache
def _row_type(attributes: tuple[tuple[str, str], ...]) -> type[msgspec.Struct]:
    # R leaves a null out of its row, so each field has a default.
    fields = [(attribute, Any, msgspec.field(default=None, name=n)) for n, attribute in attributes]
    return msgspec.defstruct("Row", fields, gc=False)


def _plan(program: Program) -> Document:
    # Code variables of different levels may share a name, and a row needs distinct ones.
    fields = [
        d.field if d.entity == program.entity else f"{d.entity}.{d.field}"
        for d in program.dimensions
    ]

    def having(role: str) -> list[str]:
        return [
            field for field, d in zip(fields, program.dimensions, strict=True) if d.role == role
        ]

    return {
        "spc": program.spc,
        "entity": program.entity,
        "selection_entity": program.selection and program.selection.entity,
        "selection_code": program.selection and program.selection.code,
        "identity_scope": program.scope,
        "dimension_fields": fields,
        "own_id": fields[0],
        "prelude_definitions": [
            d._asdict() for d in program.definitions if d.entity != program.entity
        ],
        "parent_ids": having("parent_id"),
        "geography_fields": having("geography"),
        "variables": having("variable"),
        "variable_fields": having("variable"),
    }
