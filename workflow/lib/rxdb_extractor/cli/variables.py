"""`rxdb variables`"""

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import SOURCE_SETTINGS, add_settings, settings_from
from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.model.findings import ColumnsByEntity
from rxdb_extractor.model.search import search_variables
from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

_MAX_LABEL_WIDTH = 70
_MAX_CATEGORIES_IN_A_ROW = 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "database", metavar="SOURCE", help="a run's output root, a database or a dictionary alone"
    )
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="words to look for, or a name to show in full"
    )
    add_settings(parser, "profile", *SOURCE_SETTINGS)


def run(args: Namespace) -> int:
    matches = search_variables(*_read_variables(settings_from(args)), " ".join(args.text))
    output.emit(args, {"variables": [match.describe() for match in matches]}, _summarize)
    return 0


def _read_variables(settings: Settings) -> tuple[Dictionary, ColumnsByEntity]:
    # Each branch imports only what it needs, as a search should feel instant.
    root = Path(settings.database)
    if not (root / layout.CODEBOOK).is_file():
        from rxdb_extractor.contract.variables import read_variables

        return read_variables(settings)
    if settings.profile or settings.encoding:
        raise RxdbError(f"{root} is a run. --profile and --encoding are for a database.")
    from rxdb_extractor.stored.codebook import read_codebook

    contract = read_codebook(root / layout.CODEBOOK)
    return contract.dictionary, contract.columns


def _summarize(document: Document) -> str:
    variables = document["variables"]
    parts = [_in_full(variable) for variable in variables if variable["exact"]]
    if rows := [_row(variable) for variable in variables if not variable["exact"]]:
        header = ("Other matches" if parts else "Variable", "Kind", "No answer", "Label")
        parts.append(output.aligned(header, rows))
    return "\n\n".join(parts) or "No variable matches. Try fewer words, or a part of one."


def _kind(variable: Document) -> str:
    if variable["categorical"]:
        return "categories"
    return "text" if variable["type"] == "string" else "quantity"


def _row(variable: Document) -> tuple[str, ...]:
    label, found = _cut(variable["label"]), variable["categories"]
    if found:
        shown = [_cut(f"{c['code']} {c['label']}") for c in found[:_MAX_CATEGORIES_IN_A_ROW]]
        more = [f"{len(found) - len(shown):,} more"] if len(found) > len(shown) else []
        label += f" [{'; '.join(shown + more)}]"
    name = f"{variable['entity']}.{variable['name']}"
    return name, _kind(variable), ", ".join(map(str, variable["no_answer_codes"])), label


def _cut(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_LABEL_WIDTH else f"{line[: _MAX_LABEL_WIDTH - 1]}…"


def _in_full(variable: Document) -> str:
    spans = (str(low) if low == high else f"{low} to {high}" for low, high in variable["ranges"])
    facts = {
        "Entity": f"{variable['entity']}  {variable['entity_label']}",
        "Alias": variable["alias"],
        "Kind": f"{_kind(variable)} ({variable['type']})",
        "Range": ", ".join(spans),
        "Not applicable": variable["not_applicable"],
        "Missing": variable["missing"],
        "No answer": ", ".join(map(str, variable["no_answer_codes"])),
    }
    lines = [f"{name:<16}{fact}" for name, fact in facts.items() if fact not in (None, "")]
    if categories := variable["categories"]:
        rows = [(category["code"], category["label"]) for category in categories]
        lines += ["", output.aligned(("Code", "Label"), rows)]
    if variable["documentation"]:
        lines += ["", variable["documentation"]]
    title = f"{variable['entity']}.{variable['name']}  {variable['label']}"
    return "\n".join([title, textwrap.indent("\n".join(lines), "  ")])
