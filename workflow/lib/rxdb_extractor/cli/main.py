"""Parse the command line, and turn errors into one line and an exit code."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from rxdb_extractor import __version__
from rxdb_extractor.cli.options import ENGINE_SETTINGS, add_settings
from rxdb_extractor.support.errors import REPORTED_ERRORS, RxdbError
from rxdb_extractor.support.garbage import collect_rarely
from rxdb_extractor.support.streams import write_utf8_when_redirected

# Each is a module here with `configure(parser)` and `run(args)`, imported only when chosen.
COMMANDS = {
    "inspect": "describe a database, or draft its profile",
    "variables": "find a variable by its name or labels, or show one in full",
    "partitions": "list a database's areas with their counts, as an inventory",
    "extract": "extract one area",
    "extract-many": "extract many areas, by running the workflow",
    "validate": "print a slice's stored validation report",
    "verify": "check that the files of a slice, a run or an export are as they were written",
    "diff": "compare two slices or runs by key and value",
    "tabulate": "count records by variables, with labels",
    "sql": "query the entities with SQL",
    "risk": "count the records that are unique or in small groups",
    "report": "describe a finished run on one page, with its quality tables",
    "export": "write records as Parquet, CSV, Stata or SPSS files, or their codebook as DDI",
    "qualify": "test your RedEngine against the native reader",
    "demo": "generate a synthetic census",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RxdbError(f"{message}. See `{self.prog} --help`.")


def _parse(arguments: Sequence[str]) -> Namespace:
    parser = _Parser(
        prog="rxdb",
        description="Turn REDATAM census databases into validated, partitioned Parquet.",
        epilog="Exit codes: 0 success, 1 a failed check, 2 an operational or input error.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rxdb {__version__}")
    add_settings(parser, *ENGINE_SETTINGS)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in arguments:
            module = import_module(f"rxdb_extractor.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.add_argument("--json", action="store_true", help="print JSON on a terminal too")
            command.set_defaults(run=module.run)
    return parser.parse_args(arguments)


def console() -> int:
    """`main`, for a process that ends with it."""
    # Nothing here multiplies matrices, and the idle threads slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_rarely()
    write_utf8_when_redirected()
    return main(sys.argv[1:])


def main(arguments: Sequence[str]) -> int:
    try:
        args = _parse(arguments)
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Leave nothing for Python to flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except KeyboardInterrupt:
        return 130
    except REPORTED_ERRORS as error:
        if sys.stdout.isatty() and "--json" not in arguments:
            print(f"Error: {error}", file=sys.stderr)
        else:
            print(json.dumps({"status": "error", "error": str(error)}))
        return 2
    return status
