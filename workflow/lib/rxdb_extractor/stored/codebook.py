"""The codebook: a run's tables and variables, stored so that the run explains itself."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

from rxdb_extractor.model.dictionary import (
    Dictionary,
    Entity,
    Storage,
    Variable,
    json_number,
    with_line_breaks,
)
from rxdb_extractor.model.meanings import is_categorical, no_answer_codes
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, ForeignKey, Key, StoredColumn, Table
from rxdb_extractor.support.bundle import check_schema
from rxdb_extractor.support.documents import Document, check_version, read_json
from rxdb_extractor.support.errors import RESTORE, RxdbError

CODEBOOK_VERSION = "1"

_ENTITY_FIELDS = (
    "name",
    "parent",
    "label",
    "alias",
    "documentation",
    "selectable",
    "code_variable",
    "label_variable",
    "weight_variable",
    "disclosure_threshold",
)
_VARIABLE_FIELDS = ("name", "kind", "label", "alias", "group", "documentation", "decimals")


def to_codebook(contract: Contract) -> Document:
    dictionary = contract.dictionary
    stored = {table.entity: ("records", table) for table in contract.tables}
    stored |= {table.entity: ("areas", table) for table in contract.area_tables}
    return {
        "codebook_version": CODEBOOK_VERSION,
        "database": {
            "name": dictionary.file_name,
            "label": dictionary.label,
            "encoding": dictionary.encoding,
        },
        "profile": contract.profile,
        "selection_entity": contract.selection_entity,
        "identity_scope": contract.identity_scope,
        "scope_field": contract.scope_field,
        "batch_width": contract.batch_width,
        "foreign_keys": [key._asdict() for key in contract.foreign_keys],
        "entities": [
            {field: getattr(entity, field) for field in _ENTITY_FIELDS}
            | _describe_table(*stored.get(entity.name, (None, Table(entity.name, {}, {}, ()))))
            for entity in dictionary.entities
        ],
    }


def _describe_table(stored_as: str | None, table: Table) -> Document:
    return {
        "stored_as": stored_as,
        "file_name": table.file_name if stored_as else None,
        "sequences": [{"column": name, "entity": of} for name, of in table.sequences.items()],
        "geography": [{"column": name, "entity": of} for name, of in table.geography.items()],
        "keys": [key._asdict() for key in table.keys],
        "primary_key": table.primary_key,
        "blocked_variables": list(table.blocked_variables),
        "variables": [describe_column(column) for column in table.stored],
    }


def describe_column(column: StoredColumn) -> Document:
    variable, storage = column.variable, column.variable.storage
    return {field: getattr(variable, field) for field in _VARIABLE_FIELDS} | {
        "type": column.type,
        "nullable": column.nullable,
        "mask": column.mask,
        "width": storage.size if storage and storage.format == "CHR" else None,
        "ranges": [[json_number(low), json_number(high)] for low, high in variable.ranges],
        "not_applicable": json_number(column.states.not_applicable),
        "missing": json_number(column.states.missing),
        "categorical": column.categorical,
        "no_answer_codes": list(map(json_number, column.no_answer_codes)),
        "categories": [{"code": code, "label": label} for code, label in variable.categories],
    }


def read_codebook(path: Path) -> Contract:
    codebook = read_json(path)
    check_version(path, codebook.get("codebook_version"), CODEBOOK_VERSION)
    check_schema(codebook, "codebook", str(path), RESTORE)
    check_schema(codebook["profile"], "profile", str(path), RESTORE)
    try:
        return from_codebook(codebook)
    except RxdbError as error:
        raise RxdbError(f"{path} is damaged: {error}") from None


def from_codebook(codebook: Document) -> Contract:
    """The contract that a run was made under. Its entities have only the extracted variables."""
    tables = {entry["name"]: _table(entry) for entry in codebook["entities"]}
    entities = tuple(
        Entity(
            **{field: entry[field] for field in _ENTITY_FIELDS},
            variables=tuple(column.variable for column in tables[entry["name"]].stored),
        )
        for entry in codebook["entities"]
    )
    database = codebook["database"]
    dictionary = Dictionary(database["name"], entities, database["label"], database["encoding"])
    for name in _named_entities(codebook, tables.values()):
        dictionary.entity(name)
    extracted = (dictionary.entity(spec["entity"]) for spec in codebook["profile"]["entities"])
    return Contract(
        dictionary=dictionary,
        profile=codebook["profile"],
        selection_entity=codebook["selection_entity"],
        identity_scope=codebook["identity_scope"],
        scope_field=codebook["scope_field"],
        batch_width=codebook["batch_width"],
        tables=tuple(tables[entity.name] for entity in extracted),
        area_tables=tuple(
            tables[entry["name"]] for entry in codebook["entities"] if entry["stored_as"] == "areas"
        ),
        foreign_keys=tuple(ForeignKey(**key) for key in codebook["foreign_keys"]),
    )


def _named_entities(codebook: Document, tables: Iterable[Table]) -> set[str]:
    return {
        codebook["selection_entity"],
        codebook["identity_scope"],
        *(
            key[end]
            for key in codebook["foreign_keys"]
            for end in ("child_entity", "parent_entity")
        ),
        *(name for table in tables for name in (table.sequences | table.geography).values()),
    }


def _table(entry: Document) -> Table:
    return Table(
        entity=entry["name"],
        sequences={item["column"]: item["entity"] for item in entry["sequences"]},
        geography={item["column"]: item["entity"] for item in entry["geography"]},
        stored=tuple(map(_column, entry["variables"])),
        keys=tuple(Key(**key) for key in entry["keys"]),
        primary_key=entry["primary_key"],
        blocked_variables=tuple(entry["blocked_variables"]),
        has_plain_file_name="file_name" not in entry,
    )


def _column(entry: Document) -> StoredColumn:
    states = States(
        *(None if entry[state] is None else Decimal(str(entry[state])) for state in States._fields)
    )
    variable = Variable(
        **{field: entry[field] for field in _VARIABLE_FIELDS if field != "documentation"},
        documentation=with_line_breaks(entry["documentation"]),
        storage=Storage("CHR", entry["width"], "") if entry.get("width") else None,
        ranges=tuple((Decimal(str(low)), Decimal(str(high))) for low, high in entry["ranges"]),
        not_applicable=states.not_applicable,
        missing=states.missing,
        categories=tuple((item["code"], item["label"]) for item in entry["categories"]),
    )
    if "no_answer_codes" in entry:
        categorical = entry["categorical"]
        codes = tuple(Decimal(str(code)) for code in entry["no_answer_codes"])
    else:
        # Version 0.1 recorded the labels, but nothing inferred from them.
        categorical = is_categorical(variable)
        codes = () if categorical else no_answer_codes(variable, states)
    return StoredColumn(
        variable, entry["type"], entry["nullable"], states, entry["mask"], categorical, codes
    )
