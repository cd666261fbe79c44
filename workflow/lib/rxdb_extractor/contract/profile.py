"""Read a written profile, and apply the settings that override it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rxdb_extractor.contract.codes import OVERRIDES
from rxdb_extractor.contract.names import ColumnNames
from rxdb_extractor.contract.user_files import read_document
from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.source.interface import Unreadable
from rxdb_extractor.support.bundle import check_schema
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_PROFILE_BYTES


def read_profile(path: Path) -> Document:
    profile: Document = _without_blanks(read_document(path, MAX_PROFILE_BYTES))
    for key in ("entities", "areas"):
        if isinstance(profile, dict) and isinstance(profile.get(key), list):
            profile[key] = list(map(_without_blanks, profile[key]))
    check_schema(profile, "profile", str(path))
    return profile


def _without_blanks(mapping: Any) -> Any:
    """A key with nothing after it, as when its items are commented out, is not given."""
    if not isinstance(mapping, dict):
        return mapping
    # An empty `variables` is left to be refused: dropping it would extract every variable.
    return {key: value for key, value in mapping.items() if value is not None or key == "variables"}


def without_unreadable(
    profile: Document, dictionary: Dictionary, unreadable: Iterable[Unreadable]
) -> Document:
    """The profile with the variables blocked that cannot be read, and that a run can do without."""
    unwanted = defaultdict(list)
    for file in unreadable:
        if not file.essential:
            unwanted[file.entity].append(file.name)
    areas = list(profile.get("areas", []))
    listed = {dictionary.entity(spec["entity"]).name for spec in areas}
    levels = dictionary.lineage(profile["identity_scope"])
    areas += [{"entity": name} for name in levels if name in unwanted and name not in listed]

    def blocking(spec: Document) -> Document:
        entity = dictionary.entity(spec["entity"]).name
        if entity not in unwanted:
            return spec
        blocked = dict.fromkeys([*spec.get("blocked_variables", []), *unwanted[entity]])
        return spec | {"blocked_variables": list(blocked)}

    profile = profile | {"entities": list(map(blocking, profile["entities"]))}
    return profile | {"areas": list(map(blocking, areas))} if areas else profile


def _about_variables(spec: Document) -> Document:
    keys = ("variables", "blocked_variables", *OVERRIDES)
    return {key: spec[key] for key in keys if key in spec and (spec[key] or key == "variables")}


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
    # An entity that becomes a level of areas keeps what the profile says of its variables.
    new_areas = [
        {"entity": spec["entity"], **about_variables}
        for spec in profile["entities"]
        if dictionary.entity(spec["entity"]).name in dictionary.lineage(selection)
        and (about_variables := _about_variables(spec))
    ]
    if new_areas:
        profile["areas"] = [*profile.get("areas", []), *new_areas]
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
