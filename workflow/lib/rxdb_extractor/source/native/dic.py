"""The binary .dic dictionary.

It is read by structure: its padding holds stale memory that looks like declarations.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.model.dictionary import Dictionary, Entity, Storage, Variable
from rxdb_extractor.source.native import declarations
from rxdb_extractor.source.native.cursor import Cursor
from rxdb_extractor.source.native.declarations import DeclarationError
from rxdb_extractor.source.native.text import DEFAULT_ENCODING, EncodingChooser
from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError

_VERSION = bytes([2, 5, 0, 0])
_ENCODINGS = ["utf-8", "cp1252", "cp850"]
_DECLARATION = re.compile(r"\s*DATASET\s+(\w+)\s+'(.*)'(?:\s+SIZE\s+(\d+))?\s*", re.I)
_OPTION = re.compile(r"\b(MISSING|NOTAPPLICABLE|DECIMALS|ALIAS|GROUP)\s+(\S+)", re.I)


class _RawVariable(NamedTuple):
    name: bytes
    declaration: bytes
    filter: bytes
    range: bytes
    data_type: bytes
    value_labels: bytes
    label: bytes
    options: bytes
    documentation: bytes


class _RawEntity(NamedTuple):
    name: bytes
    parent: bytes | None
    texts: dict[str, bytes]
    selectable: bool
    threshold: int
    variables: list[_RawVariable]


def parse_dic(data: bytes, path: Path, choose_encoding: EncodingChooser) -> Dictionary:
    if data[:4] != _VERSION:
        raise RxdbError(
            f"{path}: this .dic is of version {data[:4].hex(' ') or 'none'}, and only "
            f"{_VERSION.hex(' ')} can be read. Save it as .dicx with Redatam."
        )
    cursor = Cursor(data, str(path))
    cursor.take(4 + 1029, "the header")
    label = cursor.text("the database's name")
    cursor.take(16, "the header's dates")
    cursor.text("the database's folder")
    cursor.text("the header")
    entities: list[_RawEntity] = []
    _read_entity(cursor, str(path), [cursor.text("the root's name")], entities)
    if cursor.text("the end of the dictionary"):
        raise cursor.error("there is a second root entity")
    labels = sum(v.value_labels.count(b"\t") for entity in entities for v in entity.variables)
    limits.check_limit(path, labels, limits.MAX_VALUE_LABELS, "value labels")
    encoding = choose_encoding(_ENCODINGS, _labels(entities), _text_storages(entities))
    return Dictionary(
        file_name=path.name,
        entities=tuple(_entity(raw, encoding, path) for raw in entities),
        label=_text(label, encoding),
        encoding=encoding,
    )


def _read_entity(cursor: Cursor, origin: str, names: list[bytes], found: list[_RawEntity]) -> None:
    """Read the entity that `names` leads to from the root, and all below it."""
    what = f"entity {names[-1][:40].decode('latin-1')!r}"
    parent = names[-2] if len(names) > 1 else None
    if parent is not None:
        cursor.text(what)
    cursor.text(f"the parent of {what}")
    texts = {field: cursor.text(what) for field in ("label", "pointer_path")}
    cursor.number(what)
    for field in ("code_variable", "label_variable", "documentation"):
        texts[field] = cursor.text(what)
    cursor.take(5, what)
    variable_count = cursor.number(what)
    cursor.number(what)
    selectable = cursor.number(what) != 0
    cursor.take(16, what)
    texts["weight_variable"] = cursor.text(what)
    cursor.text(what)
    sensitive, threshold = cursor.number(what), cursor.number(what)
    variables_so_far = variable_count + sum(len(entity.variables) for entity in found)
    declarations.check_size(origin, len(names), len(found) + 1, variables_so_far)
    variables = [_read_variable(cursor, f"a variable of {what}") for _ in range(variable_count)]
    found.append(
        _RawEntity(names[-1], parent, texts, selectable, threshold if sensitive else 0, variables)
    )
    while child := cursor.text(f"the children of {what}"):
        _read_entity(cursor, origin, [*names, child], found)


def _read_variable(cursor: Cursor, what: str) -> _RawVariable:
    texts = [cursor.text(what) for _ in _RawVariable._fields[:-1]]
    cursor.number(what)
    texts.append(cursor.text(what))
    cursor.take(2 + 16, what)
    return _RawVariable(*texts)


def _labels(entities: list[_RawEntity]) -> bytes:
    return b"\n".join(
        [entity.texts["label"] for entity in entities]
        + [v.label + b"\n" + v.value_labels for entity in entities for v in entity.variables]
    )


def _text_storages(entities: list[_RawEntity]) -> Iterator[Storage]:
    for variable in (variable for entity in entities for variable in entity.variables):
        # A faulty declaration is reported later, with its variable's name.
        with suppress(DeclarationError):
            storage = _storage(_text(variable.declaration, DEFAULT_ENCODING))
            if storage.format == "CHR":
                yield storage


def _storage(declared: str) -> Storage:
    declaration = _DECLARATION.fullmatch(declared)
    if declaration is None:
        raise DeclarationError(f"{declared[:60]!r} does not declare a data file")
    data_format, path, size = declaration.groups("")
    return declarations.declare_storage(data_format, size, path)


def _text(raw: bytes, encoding: str) -> str:
    return raw.decode(encoding, "replace").strip()


def _entity(raw: _RawEntity, encoding: str, path: Path) -> Entity:
    name = _text(raw.name, encoding)
    variables = []
    for variable in raw.variables:
        try:
            variables.append(_variable(variable, encoding))
        except DeclarationError as error:
            place = f"{name}.{_text(variable.name, encoding)}"
            raise RxdbError(f"{path}: variable {place[:80]!r}: {error}.") from None
    texts = {field: _text(text, encoding) for field, text in raw.texts.items()}
    entity = Entity(
        name=name,
        parent=None if raw.parent is None else _text(raw.parent, encoding),
        variables=tuple(variables),
        selectable=raw.selectable,
        disclosure_threshold=raw.threshold,
        **texts,
    )
    return declarations.declare_entity(entity)


def _variable(raw: _RawVariable, encoding: str) -> Variable:
    text = {field: _text(value, encoding) for field, value in raw._asdict().items()}
    options = {option[1].upper(): option[2] for option in _OPTION.finditer(text["options"])}
    labelled = (entry.strip().partition(" ") for entry in text["value_labels"].split("\t"))
    described = Variable(
        name=text["name"],
        kind="string",
        label=text["label"],
        alias=options.get("ALIAS", ""),
        group=options.get("GROUP", ""),
        documentation=text["documentation"],
        categories=tuple(
            (code, label.strip()) for code, _, label in labelled if code and code.isprintable()
        ),
        storage=_storage(text["declaration"]),
    )
    low, _, high = text["range"].upper().partition(" TO ")
    return declarations.declare_variable(
        described,
        text["data_type"],
        options.get("DECIMALS", ""),
        [(low, high)] if low else [],
        options.get("NOTAPPLICABLE", ""),
        options.get("MISSING", ""),
    )
