"""`rxdb risk`"""

from argparse import ArgumentParser, Namespace

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import positive_int
from rxdb_extractor.cli.tabulate import add_counting, names_in
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.aggregation import aggregating
from rxdb_extractor.tables.risk import assess_risk
from rxdb_extractor.tables.tabulation import declared_minimum

_DEFAULT_K = 5


def configure(parser: ArgumentParser) -> None:
    add_counting(parser, by_required=True)
    parser.add_argument(
        "--k",
        "-k",
        type=positive_int,
        metavar="K",
        help=f"a group under K is small (default: {_DEFAULT_K}, or the dictionary's threshold)",
    )


def run(args: Namespace) -> int:
    by = names_in(args.by)
    if not by:
        raise RxdbError("--by names no variable. Give those that an outsider could know.")
    stored = open_stored_run(args.root)
    table = stored.table(args.entity)
    k = args.k or max(_DEFAULT_K, declared_minimum(stored.contract, table))
    with aggregating(stored, args.workers) as aggregator:
        risk = assess_risk(aggregator, table, by, " ".join(args.where), k)
    output.emit(args, risk, _summarize)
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
