"""Reach the engine through a user's protocol-1 bridge."""

from pathlib import Path

from rxdb_extractor.model.states import MARGIN
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.engine.process import Launch
from rxdb_extractor.source.engine.protocol import Columns, Engine, expecting
from rxdb_extractor.source.engine.spc import Query
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError


class Bridge(Engine):
    kind = "bridge"

    def __init__(self, settings: Settings, folder: Path | None) -> None:
        command, persistent = settings.bridge_command, settings.persistent_bridge
        if not command:
            raise RxdbError("bridge: the command is empty. Give one such as 'Rscript bridge.R'.")
        launch = Launch(command + ["--serve"] * persistent, settings.bridge_timeout, folder)
        super().__init__(Path(settings.database), launch, persistent=persistent)

    def freq(self, query: Query) -> Columns:
        plan = _plan(query)
        result = self._request("execute_record_plan", database=self._database, plan=plan)
        with expecting("`rows` with `mask_fields` and a `count_field`"):
            rows, fields = list.copy(result["rows"]), plan["dimension_fields"]
            mask_fields = [result["mask_fields"][field] if rows else field for field in fields]
            # Nearly all rows are margins. Each pass halves what has to become columns.
            for mask in mask_fields:
                rows = [row for row in rows if row.get(mask) != MARGIN]

            def column(field: str) -> list[object]:
                # R leaves a null out of its row.
                return [row.get(field) for row in rows]

            values, masks = (list(map(column, names)) for names in (fields, mask_fields))
            return Columns(values, masks, column(result["count_field"]))


def _plan(query: Query) -> Document:
    # Code variables of different levels may share a name, and a row needs distinct ones.
    fields = [
        d.field if d.entity == query.entity else f"{d.entity}.{d.field}" for d in query.dimensions
    ]

    def having(role: str) -> list[str]:
        return [field for field, d in zip(fields, query.dimensions, strict=True) if d.role == role]

    return {
        "spc": query.spc,
        "entity": query.entity,
        "selection_entity": query.selection and query.selection.entity,
        "selection_code": query.selection and query.selection.code,
        "identity_scope": query.scope,
        "dimension_fields": fields,
        "own_id": fields[0],
        "prelude_definitions": [d._asdict() for d in query.definitions if d.entity != query.entity],
        "parent_ids": having("parent_id"),
        "geography_fields": having("geography"),
        "variables": having("variable"),
        "variable_fields": having("variable"),
    }
