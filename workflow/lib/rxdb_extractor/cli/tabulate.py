"""`rxdb tabulate`"""

import csv
import io
import sys
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import add_workers, positive_int
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.documents import Document, to_json
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.spreadsheet import as_text
from rxdb_extractor.tables.aggregation import aggregating
from rxdb_extractor.tables.tabulation import (
    Cell,
    Tabulation,
    declared_minimum,
    tabulate,
)
from rxdb_extractor.tables.weights import declared_weight, resolve_weight

_MAX_TERMINAL_ROWS = 2000
_MAX_JSON_ROWS = 100_000


def add_counting(parser: ArgumentParser, *, by_required: bool) -> None:
    """The arguments that say which records to count, and by what."""
    parser.add_argument("root", type=Path, help="the output root of a finished run")
    parser.add_argument("entity", help="the entity whose records are counted")
    parser.add_argument(
        "--by",
        nargs="+",
        action="extend",
        default=[],
        required=by_required,
        metavar="VARS",
        help="columns of the entity or an ancestor, such as SEXO,EDAD or HOGAR.AGUA",
    )
    parser.add_argument(
        "--where",
        nargs="+",
        action="extend",
        default=[],
        metavar="CONDITION",
        help="NAME=value or NAME=low..high; all of them must hold",
    )
    add_workers(parser)


def names_in(arguments: list[str]) -> list[str]:
    return " ".join(arguments).replace(",", " ").split()


def configure(parser: ArgumentParser) -> None:
    add_counting(parser, by_required=False)
    parser.add_argument(
        "--weight", metavar="VAR", help="also sum this variable (default: the dictionary's weight)"
    )
    parser.add_argument(
        "--min-cell",
        type=positive_int,
        metavar="N",
        help="hide the counts under N (default: the dictionary's threshold, if it has one)",
    )


def run(args: Namespace) -> int:
    stored = open_stored_run(args.root)
    contract, table = stored.contract, stored.table(args.entity)
    weight = resolve_weight(contract, table, args.weight or declared_weight(contract, table))
    min_cell = args.min_cell or declared_minimum(contract, table)
    where = " ".join(args.where)
    facts = {
        "entity": table.entity,
        "where": where,
        "weight": f"{weight.table.entity}.{weight.name}" if weight else None,
        "min_cell": min_cell or None,
        "complete": stored.manifest.complete,
    }
    with aggregating(stored, args.workers) as aggregator:
        tabulation = tabulate(aggregator, table, names_in(args.by), where, weight, min_cell)
        if args.json:
            sys.stdout.buffer.write(to_json(facts | _as_document(tabulation)))
        elif output.wants_summary(args):
            output.print_summary("\n".join([_as_table(tabulation, facts), *_notes(facts)]))
        else:
            _write_csv(tabulation)
            sys.stderr.writelines(f"{note}\n" for note in _notes(facts))
    return 0


def _notes(facts: Document) -> list[str]:
    notes = {
        f"Weighted by {facts['weight']}.": facts["weight"],
        f"Counts under {facts['min_cell']} are left blank.": (facts["min_cell"] or 0) > 1,
        "PARTIAL: this run holds only some of the source's areas.": not facts["complete"],
    }
    return [note for note, applies in notes.items() if applies]


def _write_csv(tabulation: Tabulation) -> None:
    text = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(tabulation.header)
    writer.writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row]
        for row in tabulation.rows
    )
    text.detach()


def _as_document(tabulation: Tabulation) -> Document:
    rows = list(islice(tabulation.rows, _MAX_JSON_ROWS + 1))
    if len(rows) > _MAX_JSON_ROWS:
        raise RxdbError(f"--json: the table has over {_MAX_JSON_ROWS:,} rows. Pipe it as CSV.")
    header = tabulation.header
    return {"columns": header, "rows": [dict(zip(header, row, strict=True)) for row in rows]}


def _as_table(tabulation: Tabulation, facts: Document) -> str:
    rows = list(islice(tabulation.rows, _MAX_TERMINAL_ROWS))
    is_cut = next(tabulation.rows, None) is not None
    keys = len(tabulation.header) - (2 if facts["weight"] else 1)
    # A code such as 2022 gets no thousands separator.
    shown: list[list[Cell]] = [
        [*(None if cell is None else str(cell) for cell in row[:keys]), *row[keys:]] for row in rows
    ]
    # A total would give a hidden count away.
    if keys and rows and not is_cut and all(row[-1] is not None for row in rows):
        columns = zip(*(row[keys:] for row in rows), strict=True)
        shown.append(["Total", *[None] * (keys - 1), *(round(sum(c), 6) for c in columns)])
    table = output.aligned(tabulation.header, shown)
    return f"{table}\nThe rest is cut off. Pipe the table to a file for all." if is_cut else table
