"""`rxdb extract-many`"""

import sys
from argparse import ArgumentParser, Namespace

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import CONTRACT_SETTINGS, add_database, add_workers, settings_from
from rxdb_extractor.pipeline.launch import run_workflow
from rxdb_extractor.pipeline.next_steps import next_steps
from rxdb_extractor.pipeline.summary import summarize_run
from rxdb_extractor.support.documents import read_json

_RUN_SETTINGS = ("partitions", "limit", "shard_size", "source_hash", "controls", "batch_width")


def configure(parser: ArgumentParser) -> None:
    add_database(parser, "output_root", *CONTRACT_SETTINGS, *_RUN_SETTINGS, "study")
    parser.add_argument(
        "--no-resume",
        dest="resume",
        action="store_false",
        help="extract everything again, replacing whatever run the root holds",
    )
    add_workers(parser)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    manifest = run_workflow(settings, args.workers)
    if output.wants_summary(args):
        output.print_summary(summarize_run(read_json(manifest)))
        output.print_summary(next_steps(settings.root))
    else:
        sys.stdout.buffer.write(manifest.read_bytes())
    return 0
