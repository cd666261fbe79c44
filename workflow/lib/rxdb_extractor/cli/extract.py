"""`rxdb extract`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import CONTRACT_SETTINGS, add_database, settings_from
from rxdb_extractor.cli.validate import summarize_report
from rxdb_extractor.slices.folder import MANIFEST, REPORT, read_report
from rxdb_extractor.slices.single import extract_slice


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--selection-code", required=True, metavar="CODE", help="the area's code")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="its folder")
    add_database(parser, *CONTRACT_SETTINGS, "batch_width", "source_hash")


def run(args: Namespace) -> int:
    folder = args.output.resolve()
    written = extract_slice(settings_from(args), args.selection_code, folder)
    provenance = written.manifest["provenance"]
    result = {
        "status": written.report["status"],
        "output": str(folder),
        "manifest": str(folder / MANIFEST),
        "validation": str(folder / REPORT),
        "geography_key_mode": provenance["geography_key_mode"],
        "bridge_transport": provenance["bridge_transport"],
    }
    report = read_report(folder)
    output.emit(args, result, lambda _: f"{summarize_report(report)}\nWritten to {folder}")
    return 0 if result["status"] == "pass" else 1
