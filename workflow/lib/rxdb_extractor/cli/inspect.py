"""`rxdb inspect`"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import CONTRACT_SETTINGS, add_database, settings_from
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.derive import default_cut
from rxdb_extractor.contract.findings import gather_findings
from rxdb_extractor.contract.variables import all_columns
from rxdb_extractor.model.dictionary import Entity, json_number
from rxdb_extractor.model.findings import ColumnsByEntity, codes_in_range, summarize_findings
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import QueriedSource, Source, quick_row_count, unreadable_files
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.support.documents import Document, to_json

_UNCOUNTED = (
    "The scope was chosen with no data files to count the records in: pointer files are absent or "
    "damaged. With them, it may be a coarser level, which gives other keys."
)


def configure(parser: ArgumentParser) -> None:
    add_database(parser, *CONTRACT_SETTINGS)
    parser.add_argument("--emit-profile", action="store_true", help="print the profile to edit")


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with closing(open_source(settings)) as source:
        if args.emit_profile:
            sys.stdout.buffer.write(to_json(_profile_to_edit(source, settings)))
        else:
            known = contract_for(source, settings).columns if settings.profile else {}
            columns = all_columns(source.dictionary, source.column_type, known)
            output.emit(args, _describe(source, columns), _summarize)
    return 0


def _profile_to_edit(source: Source, settings: Settings) -> Document:
    if not (settings.profile or settings.selection_entity):
        cut = default_cut(source.dictionary, partial(quick_row_count, source))
        settings = settings._replace(selection_entity=cut)
        if any(file.variable is None for file in unreadable_files(source)):
            print(_UNCOUNTED, file=sys.stderr)
    profile = contract_for(source, settings).profile
    if isinstance(source, QueriedSource) and not settings.profile:
        profile = source.draft(profile)
        if "description" in profile:
            print(profile["description"], file=sys.stderr)
    return profile


def _describe(source: Source, columns: ColumnsByEntity) -> Document:
    entities = source.dictionary.entities
    return {
        "capabilities": source.capabilities(),
        "database": {
            "entities": [_entity(source, entity, columns[entity.name]) for entity in entities],
            "metadata": source.metadata(),
        },
        "absent_files": source.absent_files(),
        "in_range_codes": codes_in_range(columns),
        "findings": [finding.to_document() for finding in gather_findings(source, columns)],
    }


def _entity(source: Source, entity: Entity, columns: Sequence[StoredColumn]) -> Document:
    return {
        "name": entity.name,
        "alias": entity.alias or None,
        "label": entity.label,
        "parent": entity.parent,
        "selectable": entity.selectable,
        "code_variable": entity.code_variable or None,
        "weight_variable": entity.weight_variable or None,
        "rows": quick_row_count(source, entity.name),
        "variables": list(map(_variable, columns)),
    }


def _variable(column: StoredColumn) -> Document:
    variable, states = column.variable, column.states
    return {
        "name": variable.name,
        "alias": variable.alias or None,
        "label": variable.label,
        "type_name": variable.kind,
        "ranges": [[json_number(low), json_number(high)] for low, high in variable.ranges],
        "not_applicable": json_number(states.not_applicable),
        "missing": json_number(states.missing),
        "categorical": column.categorical,
        "no_answer_codes": list(map(json_number, column.no_answer_codes)),
        "category_count": len(variable.categories),
    }


def _summarize(description: Document) -> str:
    database = description["database"]
    depths: dict[str | None, int] = {None: -1}
    rows = []
    for entity in database["entities"]:
        depths[entity["name"]] = depths[entity["parent"]] + 1
        name = "  " * depths[entity["name"]] + entity["name"]
        is_area = "yes" if entity["selectable"] else ""
        rows.append((name, entity["rows"], len(entity["variables"]), is_area, entity["label"]))
    facts = ", ".join(f"{key}: {value}" for key, value in database["metadata"].items() if value)
    parts = [facts, output.aligned(("Entity", "Rows", "Variables", "Selectable", "Label"), rows)]
    findings, absent = description["findings"], len(description["absent_files"])
    if absent == sum(1 + len(entity["variables"]) for entity in database["entities"]) - 1:
        parts.append(f"This is a dictionary alone: all its {absent:,} files are absent.")
        findings = [finding for finding in findings if finding["kind"] != "unreadable_files"]
    parts += ["\n".join(summarize_findings(findings)), "To find a variable: rxdb variables DB WORD"]
    return "\n\n".join(filter(None, parts))
