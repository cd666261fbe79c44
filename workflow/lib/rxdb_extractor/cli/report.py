"""`rxdb report`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import add_workers
from rxdb_extractor.report.targets import page_target, update_page, update_quality
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.run import open_stored_run


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, help="the output root of a finished run")
    add_workers(parser)


def run(args: Namespace) -> int:
    root = args.root.resolve()
    # Refusals come before the long count.
    open_stored_run(root)
    page_target(root).is_current()
    made = {"quality": update_quality(root, args.workers), "report": update_page(root)}
    result = {
        "status": "pass",
        "report": str(root / layout.PAGE),
        "quality": [str(root / name) for name in (layout.QUALITY_JSON, layout.QUALITY_CSV)],
        "made": [name for name, was_made in made.items() if was_made],
    }
    state = "Wrote" if made["report"] else "Up to date:"
    output.emit(args, result, lambda _: f"{state} {root / layout.PAGE}")
    return 0
