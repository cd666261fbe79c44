"""`rxdb inspect`"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import CONTRACT_SETTINGS, add_database, settings_from
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.derive import default_cut
from rxdb_extractor.model.dictionary import Entity, Variable, json_number
from rxdb_extractor.model.states import States, declared_states, in_range_codes
from rxdb_extractor.model.tables import Table
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import QueriedSource, Source, quick_row_count
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.support.documents import Document, to_json

_MAX_LISTED_FILES = 5


def configure(parser: ArgumentParser) -> None:
    add_database(parser, *CONTRACT_SETTINGS)
    parser.add_argument("--emit-profile", action="store_true", help="print the profile to edit")


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with closing(open_source(settings)) as source:
        if args.emit_profile:
            sys.stdout.buffer.write(to_json(_profile_to_edit(source, settings)))
        else:
            tables = contract_for(source, settings).tables if settings.profile else ()
            output.emit(args, _describe(source, tables), _summarize)
    return 0


def _profile_to_edit(source: Source, settings: Settings) -> Document:
    if not (settings.profile or settings.selection_entity):
        cut = default_cut(source.dictionary, partial(quick_row_count, source))
        settings = settings._replace(selection_entity=cut)
    profile = contract_for(source, settings).profile
    if isinstance(source, QueriedSource) and not settings.profile:
        profile = source.draft(profile)
        if "description" in profile:
            print(profile["description"], file=sys.stderr)
    return profile


def _describe(source: Source, tables: tuple[Table, ...]) -> Document:
    entities = source.dictionary.entities
    states = {e.name: {v.name: declared_states(v) for v in e.variables} for e in entities}
    for table in tables:
        states[table.entity] |= {column.variable.name: column.states for column in table.stored}
    return {
        "capabilities": source.capabilities(),
        "database": {
            "entities": [_entity(source, entity, states[entity.name]) for entity in entities],
            "metadata": source.metadata(),
        },
        "absent_files": source.absent_files(),
        "in_range_codes": [
            note
            for entity in entities
            for variable in entity.variables
            for note in in_range_codes(entity.name, variable, states[entity.name][variable.name])
        ],
    }


def _entity(source: Source, entity: Entity, states: dict[str, States]) -> Document:
    return {
        "name": entity.name,
        "alias": entity.alias or None,
        "label": entity.label,
        "parent": entity.parent,
        "selectable": entity.selectable,
        "code_variable": entity.code_variable or None,
        "weight_variable": entity.weight_variable or None,
        "rows": quick_row_count(source, entity.name),
        "variables": [_variable(variable, states[variable.name]) for variable in entity.variables],
    }


def _variable(variable: Variable, states: States) -> Document:
    return {
        "name": variable.name,
        "alias": variable.alias or None,
        "label": variable.label,
        "type_name": variable.kind,
        "ranges": [[json_number(low), json_number(high)] for low, high in variable.ranges],
        "not_applicable": json_number(states.not_applicable),
        "missing": json_number(states.missing),
        "category_count": len(variable.categories),
    }


def _summarize(description: Document) -> str:
    database, absent = description["database"], description["absent_files"]
    depths: dict[str | None, int] = {None: -1}
    rows = []
    for entity in database["entities"]:
        depths[entity["name"]] = depths[entity["parent"]] + 1
        name = "  " * depths[entity["name"]] + entity["name"]
        is_area = "yes" if entity["selectable"] else ""
        rows.append((name, entity["rows"], len(entity["variables"]), is_area, entity["label"]))
    facts = ", ".join(f"{key}: {value}" for key, value in database["metadata"].items() if value)
    parts = [facts, output.aligned(("Entity", "Rows", "Variables", "Selectable", "Label"), rows)]
    if notes := description["in_range_codes"]:
        header = ("Variable", "Code in its range", "Declared as", "Treated as")
        parts.append(output.aligned(header, [list(note.values()) for note in notes]))
    if absent:
        more = ", … (--json lists all)" if len(absent) > _MAX_LISTED_FILES else ""
        parts.append(
            f"{len(absent)} files are absent: {', '.join(absent[:_MAX_LISTED_FILES])}{more}"
        )
    return "\n\n".join(parts)
