"""`rxdb tabulate`"""

import sys
from argparse import ArgumentParser, Namespace

from rxdb_extractor.cli import output, tables
from rxdb_extractor.cli.options import positive_int
from rxdb_extractor.support.documents import to_json
from rxdb_extractor.tables.tabulation import PERCENTS, TableRequest, Tabulation


def configure(parser: ArgumentParser) -> None:
    tables.add_source(parser)
    parser.add_argument("entity", help="the entity whose records are counted")
    tables.add_list(parser, "by", "VARS", "its columns or an ancestor's: SEXO,EDAD or HOGAR.AGUA")
    tables.add_where(parser)
    parser.add_argument("--across", metavar="VAR", help="lay this variable out as columns")
    tables.add_list(parser, "cut", "CUT", "group at bounds, as EDAD=15,65, or in steps, as EDAD=/5")
    parser.add_argument(
        "--percent", type=str.lower, choices=PERCENTS, help="add percentages of the answers"
    )
    tables.add_list(parser, "mean", "VARS", "add the mean of these variables' answers")
    parser.add_argument(
        "--zeros", action="store_true", help="also list the categories and areas with no records"
    )
    parser.add_argument(
        "--weight", metavar="VAR", help="weight by this variable (default: the dictionary's weight)"
    )
    parser.add_argument("--unweighted", action="store_true", help="use no weight")
    parser.add_argument(
        "--min-cell",
        type=positive_int,
        metavar="N",
        help="pool the cells under N (default: the dictionary's threshold, if it has one)",
    )
    tables.add_reading(parser)


def run(args: Namespace) -> int:
    options = {key: getattr(args, key) for key in TableRequest._fields}
    request = TableRequest(**options)._replace(where=tables.where_in(args))
    tabulation = Tabulation(tables.store_from(args), request, args.workers)
    if args.json:
        sys.stdout.buffer.write(to_json(tables.as_document(tabulation.rows) | tabulation.facts()))
    elif output.wants_summary(args):
        layout = tabulation.layout
        table = tables.as_text_table(tabulation.rows, layout.side_columns, layout.total)
        output.print_summary("\n".join([table, *tabulation.notes()]))
    else:
        tables.write_csv(tabulation.rows)
        tables.print_notes(tabulation.notes())
    return 0
