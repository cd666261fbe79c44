"""`rxdb risk`"""

from argparse import ArgumentParser, Namespace

from rxdb_extractor.cli import output, tables
from rxdb_extractor.cli.options import positive_int
from rxdb_extractor.support.documents import Document
from rxdb_extractor.tables.risk import DEFAULT_K, assess_risk


def configure(parser: ArgumentParser) -> None:
    tables.add_source(parser)
    parser.add_argument("entity", help="the entity whose records are counted")
    tables.add_list(parser, "by", "VARS", "the variables that an outsider could know")
    tables.add_where(parser)
    parser.add_argument(
        "--k",
        "-k",
        type=positive_int,
        metavar="K",
        help=f"a group under K is small (default: {DEFAULT_K}, or the dictionary's threshold)",
    )
    tables.add_reading(parser)


def run(args: Namespace) -> int:
    store, where = tables.store_from(args), tables.where_in(args)
    risk = assess_risk(store, args.entity, args.by, where, args.k, args.workers)
    output.emit(args, risk, _summarize)
    tables.print_notes(risk["notes"])
    return 0


def _summarize(risk: Document) -> str:
    def with_share(level: Document, name: str) -> tuple[int, str]:
        return level[name], f"{level[name] / max(level['records'], 1):6.1%}"

    rows = [
        (n["level"], n["groups"], *with_share(n, "unique"), *with_share(n, "under_k"))
        for n in risk["levels"]
    ]
    header = ("Within each", "Groups", "Unique", "", f"In groups under {risk['k']}", "")
    records = risk["levels"][0]["records"]
    lines = [
        f"{records:,} records of {risk['entity']}, by {', '.join(risk['by'])}\n",
        output.aligned(header, rows),
    ]
    if not risk["complete"]:
        lines.append("\nPARTIAL: an area that was only partly extracted shows too high a risk.")
    return "\n".join(lines)
