"""Read a written profile, and apply the settings that override it."""

import json
from pathlib import Path

from rxdb_extractor.bundle import check_schema
from rxdb_extractor.contract.names import ColumnNames
from rxdb_extractor.documents import Document
from rxdb_extractor.errors import RxdbError
from rxdb_extractor.limits import MAX_PROFILE_BYTES, read_limited
from rxdb_extractor.model.dictionary import Dictionary


def read_profile(path: Path) -> Document:
    data = read_limited(path, MAX_PROFILE_BYTES)
    profile = _parse_json(data, path) if path.suffix.lower() == ".json" else _parse_yaml(data, path)
    check_schema(profile, "profile", str(path))
    assert isinstance(profile, dict)
    return profile


def _parse_json(data: bytes, path: Path) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise RxdbError(f"{path}: not valid JSON: {error}.") from None


def _parse_yaml(data: bytes, path: Path) -> object:
    import yaml

    try:
        return yaml.safe_load(data)
    except (yaml.YAMLError, RecursionError) as error:
        raise RxdbError(f"{path}: not valid YAML: {' '.join(str(error).split())}.") from None


def with_selection(profile: Document, dictionary: Dictionary, entity: str) -> Document:
    """Cut the profile by an entity. A coarser one keeps the scope; a finer one becomes it."""
    selection = dictionary.entity(entity).name
    profile = profile | {"selection_entity": selection}
    if not dictionary.is_below(selection, dictionary.entity(profile["identity_scope"]).name):
        return profile

    def is_kept(name: str) -> bool:
        return dictionary.is_below(name, selection)

    ids = {name: field for name, field in profile["id_fields"].items() if is_kept(name)}
    lost_sequences = set(profile["id_fields"].values()) - set(ids.values())
    entities = [
        spec
        | {"keys": [k for k in spec.get("keys", []) if k["sequence_field"] not in lost_sequences]}
        for spec in profile["entities"]
        if is_kept(spec["entity"])
    ]
    if not entities:
        raise RxdbError(
            f"selection_entity: nothing to extract lies below {selection}. Choose a coarser one."
        )
    return profile | {
        "identity_scope": selection,
        "scope_field": ColumnNames(dictionary, ids.values()).get(f"X{selection}"),
        "id_fields": ids,
        "entities": entities,
        "foreign_keys": [
            key
            for key in profile.get("foreign_keys", [])
            if is_kept(key["child_entity"]) and is_kept(key["parent_entity"])
        ],
    }
