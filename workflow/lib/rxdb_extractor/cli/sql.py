"""`rxdb sql`"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from itertools import chain, takewhile

import pyarrow as pa

from rxdb_extractor.cli import output, tables
from rxdb_extractor.support.documents import to_json
from rxdb_extractor.tables.sql.result import SqlResult


def configure(parser: ArgumentParser) -> None:
    tables.add_source(parser)
    parser.add_argument(
        "query",
        metavar="QUERY",
        help="DuckDB's SQL, with a view for each entity; - reads it from standard input",
    )
    tables.add_reading(parser)


def run(args: Namespace) -> int:
    text = args.query
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    result = SqlResult(tables.store_from(args), text, args.workers, printed=True)
    with closing(result.rows) as rows:
        if args.json:
            sys.stdout.buffer.write(to_json(tables.as_document(rows) | result.facts()))
        elif output.wants_summary(args):
            first = next(rows)
            # Counts and sums are 64 bits wide, and most codes are not.
            codes = takewhile((pa.string(), pa.int32()).__contains__, first.schema.types)
            table = tables.as_text_table(chain([first], rows), len(list(codes)), rounded=False)
            output.print_summary("\n".join([table, *result.notes()]))
        else:
            tables.write_csv(rows)
            tables.print_notes(result.notes())
    return 0
