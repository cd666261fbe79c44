"""The profile that takes all of a database."""

from collections.abc import Callable

from rxdb_extractor.contract.names import ColumnNames
from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

RowCounter = Callable[[str], int | None]

_CUSTOMARY_IDS = {"VIVIENDA": "XVID", "HOGAR": "XHID", "PERSONA": "XPID"}
_MIN_ROWS_PER_AREA = 100
# Past this many folders, a run spends most of its time on small files.
MAX_DEFAULT_PARTITIONS = 2000


def derive_profile(dictionary: Dictionary, row_count: RowCounter) -> Document:
    scope = identity_scope(dictionary, row_count)
    extracted = [entity.name for entity in dictionary.below(scope)]
    if not extracted:
        raise RxdbError(f"{dictionary.file_name} has no entity below its root to extract.")
    names = ColumnNames(dictionary)
    geography = [entity.name for entity in dictionary.entities if entity.selectable]
    geography_fields = {name: names.get(f"X{name}") for name in (*geography, scope)}
    ids = {name: names.get(_CUSTOMARY_IDS.get(name, f"X{name}_ID"), name) for name in extracted}
    keys = {name: names.get(f"{name.lower()}_key", name) for name in extracted}
    ancestors = {
        name: [above for above in dictionary.lineage(name)[:-1] if above in extracted]
        for name in extracted
    }
    return {
        "selection_entity": scope,
        "identity_scope": scope,
        "scope_field": geography_fields[scope],
        "geography_entities": geography,
        "id_fields": ids,
        "parent_map": {entity.name: entity.parent for entity in dictionary.entities},
        "entities": [
            {
                "entity": name,
                "own_id": ids[name],
                "variable_policy": "all-stored",
                "blocked_variables": [],
                "keys": [
                    {"sequence_field": ids[owner], "output_field": keys[owner]}
                    for owner in (name, *ancestors[name])
                ],
                "primary_key": keys[name],
            }
            for name in extracted
        ],
        "foreign_keys": [
            {
                "child_entity": name,
                "child_field": keys[above],
                "parent_entity": above,
                "parent_field": keys[above],
            }
            for name in extracted
            for above in reversed(ancestors[name])
        ],
    }


def identity_scope(dictionary: Dictionary, row_count: RowCounter) -> str:
    """The finest level of areas that loses no entity and is worth a partition each."""
    trunk = [dictionary.root.name]
    while True:
        children = [entity for entity in dictionary.entities if entity.parent == trunk[-1]]
        if len(children) != 1 or not children[0].selectable:
            break
        trunk.append(children[0].name)
    if not dictionary.below(trunk[-1]):
        trunk = trunk[:-1] or trunk
    while len(trunk) > 2 and _is_sparse(dictionary, trunk[-1], row_count):
        trunk.pop()
    return trunk[-1]


def default_cut(dictionary: Dictionary, row_count: RowCounter) -> str:
    """The scope, or the finest level above it that has few enough areas for a folder each."""
    levels = dictionary.lineage(identity_scope(dictionary, row_count))
    return next(n for n in reversed(levels) if (row_count(n) or 0) <= MAX_DEFAULT_PARTITIONS)


def _is_sparse(dictionary: Dictionary, scope: str, row_count: RowCounter) -> bool:
    areas = row_count(scope)
    below = [row_count(entity.name) for entity in dictionary.below(scope)]
    if areas is None or None in below:
        return False
    return sum(filter(None, below)) < _MIN_ROWS_PER_AREA * areas
