"""`rxdb extract`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import CONTRACT_SETTINGS, add_database, settings_from
from rxdb_extractor.cli.validate import summarize_report
from rxdb_extractor.slices.folder import MANIFEST, REPORT, read_report
from rxdb_extractor.slices.single import extract_slice
from rxdb_extractor.stored import layout
from rxdb_extractor.support.errors import RxdbError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--selection-code", metavar="CODE", help="the area's code")
    parser.add_argument("--output", type=Path, metavar="DIR", help="its folder")
    add_database(parser, *CONTRACT_SETTINGS, "batch_width", "source_hash")


def run(args: Namespace) -> int:
    if args.selection_code is None or args.output is None:
        raise RxdbError(
            "`extract` writes one area, so it needs --selection-code CODE and --output DIR. "
            f"`rxdb partitions {args.database}` lists the codes. To extract the whole database, "
            f"run `rxdb extract-many {args.database}`."
        )
    folder = args.output.resolve()
    _refuse_a_runs_folder(folder)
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


def _refuse_a_runs_folder(folder: Path) -> None:
    could_be_the_runs = "=" in folder.name or folder.name in (layout.AREAS, layout.CODEBOOK_TABLES)
    for root in (folder, folder.parent) if could_be_the_runs else (folder,):
        if layout.is_root(root):
            raise RxdbError(
                f"{folder} belongs to the run in {root}, and only the workflow writes there. "
                "Choose another --output, or run `rxdb extract-many` again to repair a partition."
            )
