"""`rxdb demo`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import positive_number
from rxdb_extractor.demo.census import DEMO_RADIOS, generate_census
from rxdb_extractor.support.documents import Document


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="the folder for demo.dicx and its data files")
    parser.add_argument(
        "--scale",
        type=positive_number,
        default=1,
        metavar="S",
        help=f"the size, in multiples of {DEMO_RADIOS} radios (default: 1)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the seed (default: 0)")


def run(args: Namespace) -> int:
    census = generate_census(args.directory, round(DEMO_RADIOS * args.scale), args.seed)
    result = {
        "status": "pass",
        "synthetic": True,
        "database": str(census.path),
        "rows": census.rows,
    }
    output.emit(args, result, _summarize)
    return 0


def _summarize(result: Document) -> str:
    table = output.aligned(("Entity", "Rows"), result["rows"].items())
    return f"A synthetic census is in {result['database']}\n\n{table}"
