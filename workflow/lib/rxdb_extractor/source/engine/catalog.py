"""Make a dictionary from the engine's flat list of entities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from rxdb_extractor.model.dictionary import Entity, Kind, Variable
from rxdb_extractor.source.engine.protocol import expecting
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError, suggest

# Each entity's parent, by upper-case names. None stands for the top.
Parents = Mapping[str, str | None]

_KINDS: dict[str, Kind] = {
    "integer": "integer",
    "boolean": "integer",
    "real": "real",
    "double": "real",
    "string": "string",
}


def read_entities(description: Document) -> list[Entity]:
    with expecting("a list of `entities` with their `variables`"):
        entities = [_entity(entry) for entry in description["entities"]]
    if not entities:
        raise RxdbError("the engine lists no entity. Check that the database is whole.")
    return entities


def _entity(entry: Document) -> Entity:
    return Entity(
        name=entry["name"].strip(),
        parent=_text(entry, "parent") or None,
        variables=tuple(map(_variable, entry.get("variables") or ())),
        label=_text(entry, "label"),
        alias=_text(entry, "alias"),
        selectable=bool(entry.get("selectable")),
        # These may come as ENTITY.VAR.
        code_variable=_text(entry, "code_variable").rpartition(".")[2],
        label_variable=_text(entry, "label_variable").rpartition(".")[2],
    )


def _variable(entry: Document) -> Variable:
    # A type that we do not know is kept as text, which loses nothing.
    kind = _KINDS.get(_text(entry, "type_name").lower(), "string")
    return Variable(entry["name"].strip(), kind, _text(entry, "label"), _text(entry, "alias"))


def _text(entry: Document, key: str) -> str:
    return str.strip(entry.get(key) or "")


def parents_of(entities: Sequence[Entity]) -> Parents:
    """The parents that the entities name themselves. Without any, nothing is known."""
    if not any(entity.parent for entity in entities):
        return {}
    return {entity.name.upper(): entity.parent and entity.parent.upper() for entity in entities}


def guessed_parents(entities: Sequence[Entity]) -> Parents:
    """Each entity under the one before it, except that areas after records start a branch."""
    top_area = next((entity for entity in entities if entity.selectable), None)
    parents: dict[str, str | None] = {entities[0].name.upper(): None}
    for before, entity in pairwise(entities):
        starts_branch = entity.selectable and not before.selectable and entity is not top_area
        parent = top_area if top_area and starts_branch else before
        parents[entity.name.upper()] = parent.name.upper()
    return parents


def declared_parents(profile: Document, entities: Sequence[Entity], root: str) -> Parents:
    """The profile's `parent_map`, which has to place each entity that the profile uses."""
    names = {entity.name.upper(): entity.name for entity in entities} | {root.upper(): root}
    parent_map = profile.get("parent_map", {})
    for name in filter(None, (*parent_map, *parent_map.values())):
        if name.upper() not in names:
            raise RxdbError(
                f"parent_map: the engine lists no entity {name!r}. {suggest(name, names.values())}"
            )
    parents = {name.upper(): parent and parent.upper() for name, parent in parent_map.items()}
    placed = {root.upper(), *parents, *parents.values()}
    used = [profile["selection_entity"], profile["identity_scope"]]
    used += [*profile.get("geography_entities", []), *(s["entity"] for s in profile["entities"])]
    if absent := [name for name in dict.fromkeys(used) if name.upper() in names.keys() - placed]:
        raise RxdbError(
            f"parent_map: the engine gives no parents, so add those of {', '.join(absent)}. "
            "`rxdb inspect --emit-profile`, without a profile, prints a draft."
        )
    return parents


def declared_root(profile: Document, entities: Sequence[Entity]) -> Entity | None:
    """The root that a profile names and the engine does not list."""
    listed = {entity.name.upper() for entity in entities}
    tops = (name for name, parent in profile.get("parent_map", {}).items() if parent is None)
    return next((Entity(name, None) for name in tops if name.upper() not in listed), None)


def find_root(entities: Sequence[Entity], parents: Parents) -> Entity:
    """The root, which engines list first or not at all."""
    first = entities[0]
    if not first.selectable and not first.variables and not parents.get(first.name.upper()):
        return first
    tops = [entity for entity in entities if not parents.get(entity.name.upper())]
    if tops and not tops[0].selectable and any(entity.selectable for entity in entities):
        return tops[0]
    name = "ROOT"
    while any(entity.name.upper() == name for entity in entities):
        name += "_"
    return Entity(name, None)


def as_tree(entities: Sequence[Entity], root: Entity, parents: Parents) -> tuple[Entity, ...]:
    """The entities, root first and parents before children. Those with no parent go under it."""
    children: dict[str, list[Entity]] = {}
    for entity in entities:
        if entity is not root:
            parent = parents.get(entity.name.upper()) or root.name.upper()
            children.setdefault(parent, []).append(entity)

    def branch(entity: Entity, parent: str | None) -> list[Entity]:
        below = children.pop(entity.name.upper(), [])
        return [replace(entity, parent=parent), *(e for c in below for e in branch(c, entity.name))]

    tree = branch(root, None)
    if children:
        lost = ", ".join(entity.name for group in children.values() for entity in group)
        raise RxdbError(f"parent_map: the parents of {lost} never lead to the top. Correct them.")
    return tuple(tree)
