"""`rxdb diff`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import add_workers
from rxdb_extractor.support.documents import Document
from rxdb_extractor.verify.diff import compare, list_differences


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="a slice's folder or a run's root")
    parser.add_argument("b", type=Path, metavar="B", help="the one to compare it with")
    add_workers(parser)


def run(args: Namespace) -> int:
    report = compare(args.a, args.b, args.workers)
    output.emit(args, report, _summarize)
    return 0 if report["status"] == "pass" else 1


def _summarize(report: Document) -> str:
    sizes = [(name, found["rows_a"], found["rows_b"]) for name, found in report["entities"].items()]
    parts = [output.aligned(("Entity", "Rows in A", "Rows in B"), sizes)]
    if report["areas_not_compared"]:
        parts.append(f"Area tables on one side only: {', '.join(report['areas_not_compared'])}")
    if differences := list(list_differences(report)):
        parts.append(output.aligned(("Entity", "Column", "Difference", "Rows"), differences))
    parts.append("FAIL: A and B differ" if differences else "PASS: the same keys and values")
    return "\n\n".join(parts)
