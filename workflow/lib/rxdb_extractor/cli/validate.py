"""`rxdb validate`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.slices.evidence import Report
from rxdb_extractor.slices.folder import REPORT, report_in
from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import read_json
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_EVIDENCE_BYTES
from rxdb_extractor.support.records import to_record


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a slice's folder, or its report")


def run(args: Namespace) -> int:
    path = args.path
    root = path.parent if path.name == layout.RUN_MANIFEST else path
    if layout.is_root(root):
        raise RxdbError(
            f"{root} is a whole run, and `validate` prints the report of one of its partitions. "
            f"Give a partition's folder, or check them all with `rxdb verify {root}`."
        )
    path = report_in(path) if path.is_dir() else path
    stored = read_json(path, MAX_EVIDENCE_BYTES)
    if "checks" not in stored:
        raise RxdbError(f"{path}: not a validation report. Give a slice's folder or its {REPORT}.")
    report = to_record(stored, Report, path)
    output.emit(args, stored, lambda _: summarize_report(report))
    return 0 if report.status == "pass" else 1


def summarize_report(report: Report) -> str:
    rows = [
        ("pass" if c.passed else "FAIL", c.name, c.entity, c.observed, c.expected, c.detail)
        for c in report.checks
    ]
    table = output.aligned(("", "Check", "Entity", "Observed", "Expected", "Detail"), rows)
    return f"{table}\n\n{report.status.upper()}: {len(rows)} checks"
