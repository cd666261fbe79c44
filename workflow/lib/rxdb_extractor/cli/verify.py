"""`rxdb verify`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import SOURCE_SETTINGS, add_settings, add_workers, settings_from
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.verify.verification import verify

_PROBLEMS_SHOWN = 40
_REMEDIES = {
    ("damaged", "missing", "failed"): "Restore these files from a copy, or make them again.",
    ("unlisted",): "Move unlisted files away, or a glob will read them with the others.",
    ("differs",): "Check that --source is the database that was extracted.",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, help="a run's output root, a slice's folder or an export's"
    )
    parser.add_argument(
        "--source",
        dest="database",
        metavar="DB",
        help="also compare every value with this database",
    )
    add_settings(parser, "profile", "skip_unreadable", *SOURCE_SETTINGS)
    add_workers(parser)


def run(args: Namespace) -> int:
    if "profile" in args and args.database is None:
        raise RxdbError("--profile is for comparing a slice with its database. Add --source.")
    source = None if args.database is None else settings_from(args)
    report = verify(args.path, source, args.workers)
    output.emit(args, report, _summarize)
    return 0 if report["status"] == "pass" else 1


def _summarize(report: Document) -> str:
    problems = report["problems"]
    parts = [_describe_source(report["source"])] if report["source"] else []
    if problems:
        parts.append(_describe_problems(problems))
    is_export = report["kind"] == "export"
    verdict = (
        f"{report['status'].upper()}: {_counted(len(problems), 'problem')} in "
        f"{_counted(report['files_checked'], 'file')} of "
        + ("the export" if is_export else _counted(report["partition_count"], "partition"))
    )
    if report.get("complete") is False:
        verdict += ". It holds only a part of its database."
    return "\n\n".join([*parts, verdict])


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _describe_problems(problems: list[Document]) -> str:
    rows = [(p["kind"], p["file"], p["detail"]) for p in problems[:_PROBLEMS_SHOWN]]
    lines = [output.aligned(("Problem", "File", "Detail"), rows)]
    if len(problems) > len(rows):
        lines.append(f"… and {len(problems) - len(rows):,} more, which --json lists.")
    kinds = {problem["kind"] for problem in problems}
    remedies = [remedy for helped, remedy in _REMEDIES.items() if kinds.intersection(helped)]
    return "\n".join([*lines, "", *remedies])


def _describe_source(source: Document) -> str:
    if not source["compared"]:
        return "No value was compared, as a manifest or the codebook is damaged or missing."
    rows = [
        (
            entity,
            *(counts[key] for key in ("rows_compared", "rows_absent", "rows_surplus")),
            sum(counts["differing_values"].values()),
        )
        for entity, counts in source["entities"].items()
    ]
    table = output.aligned(
        ("Entity", "Rows compared", "Absent", "Surplus", "Values that differ"), rows
    )
    if source["same_source_hash"]:
        return table
    return f"{table}\n\nThe files of {source['database']} are not, byte for byte, those extracted."
