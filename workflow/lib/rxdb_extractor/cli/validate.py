"""`rxdb validate`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.slices.folder import read_report
from rxdb_extractor.support.documents import Document

_SHOWN = ("name", "entity", "observed", "expected", "detail")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a slice's folder, or its report")


def run(args: Namespace) -> int:
    report = read_report(args.path)
    output.emit(args, report, summarize_report)
    return 0 if report["status"] == "pass" else 1


def summarize_report(report: Document) -> str:
    rows = [
        ("pass" if check.get("passed") else "FAIL", *map(check.get, _SHOWN))
        for check in report["checks"]
    ]
    table = output.aligned(("", "Check", "Entity", "Observed", "Expected", "Detail"), rows)
    return f"{table}\n\n{str(report['status']).upper()}: {len(rows)} checks"
