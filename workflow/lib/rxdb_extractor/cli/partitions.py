"""`rxdb partitions`"""

import csv
import io
import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import CONTRACT_SETTINGS, add_database, add_settings, settings_from
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.partitions import list_partitions
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.interface import failed_queries
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.support.documents import to_json, write_atomic
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.scratch import scratch_folder
from rxdb_extractor.support.spreadsheet import as_text

Inventory = dict[str, dict[str, int]]

_NOT_TEXT = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".dta", ".sav")


def configure(parser: ArgumentParser) -> None:
    add_database(parser, *CONTRACT_SETTINGS)
    add_settings(parser, "limit")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="a new .csv, .tsv, .json, .yaml or .txt file"
    )


def run(args: Namespace) -> int:
    if args.output and args.output.suffix.lower() in _NOT_TEXT:
        raise RxdbError(
            f"{args.output}: an inventory is a text file. Write a .csv, which spreadsheets open."
        )
    inventory = _count_areas(settings_from(args))
    if args.output:
        if args.output.exists():
            raise RxdbError(f"{args.output} exists. Remove it, or choose another --output.")
        args.output.parent.mkdir(parents=True, exist_ok=True)
        # Whole or not at all, as half an inventory would pass for a shorter one.
        with scratch_folder(args.output.parent, ".rxdb-inventory-") as staging:
            write_atomic(args.output, _render(inventory, args.output.suffix.lower()), staging)
    elif output.wants_summary(args):
        rows = [(code, *counts.values()) for code, counts in inventory.items()]
        output.print_summary(output.aligned(_header(inventory), rows))
    else:
        sys.stdout.buffer.write(_render(inventory, ".json" if args.json else ".csv"))
    return 0


def _count_areas(settings: Settings) -> Inventory:
    with closing(open_source(settings)) as source:
        contract = contract_for(source, settings)
        source.check(contract)
        entity = contract.selection_entity
        counts = {t.entity: source.area_counts(entity, t.entity) for t in contract.tables}
        if failures := failed_queries(source):
            raise RxdbError(failures[0])
        if source.area_codes(entity) is None:
            raise RxdbError(
                f"{settings.database}: this way to the engine does not name the code variables, "
                f"so it cannot list the areas of {entity}. Use `engine_library` instead of "
                "`bridge`, or write the inventory from a published list of codes."
            )
        return {
            partition.code: {name: column[row] for name, column in counts.items() if column}
            for row, partition in enumerate(list_partitions(source, contract, settings))
        }


def _header(inventory: Inventory) -> list[str]:
    return ["selection_code", *next(iter(inventory.values()))]


def _render(inventory: Inventory, suffix: str) -> bytes:
    rows = [{"selection_code": code, "expected_counts": n} for code, n in inventory.items()]
    if suffix == ".json":
        return to_json({"partitions": rows})
    if suffix in (".yaml", ".yml"):
        # JSON is YAML too, and its quotes keep each code's zeros. A line for each is easy to edit.
        lines = (f"  - {json.dumps(row, ensure_ascii=False)}\n" for row in rows)
        return f"partitions:\n{''.join(lines)}".encode()
    if suffix not in (".csv", ".tsv"):
        return "".join(f"{code}\n" for code in inventory).encode()
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    writer.writerow(_header(inventory))
    writer.writerows((as_text(code), *counts.values()) for code, counts in inventory.items())
    return text.getvalue().encode()
