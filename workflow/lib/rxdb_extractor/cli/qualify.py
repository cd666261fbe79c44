"""`rxdb qualify`"""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rxdb_extractor.cli import output
from rxdb_extractor.cli.options import ENGINE_SETTINGS, add_settings, settings_from
from rxdb_extractor.demo.qualify import qualify
from rxdb_extractor.support.documents import Document


def configure(parser: ArgumentParser) -> None:
    add_settings(parser, *ENGINE_SETTINGS)
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="keep the synthetic demo and the slices here"
    )


def run(args: Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="rxdb-qualify-") as scratch:
        report = qualify(settings_from(args), args.output or Path(scratch), _announce)
    output.emit(args, report, _summarize)
    return 0 if report["status"] == "pass" else 1


def _announce(check: str) -> None:
    print(f"Checking: {check}", file=sys.stderr)


def _summarize(report: Document) -> str:
    words = {True: "yes", False: "no", None: "unknown"}
    capabilities = [(name, words.get(it, it)) for name, it in report["capabilities"].items()]
    lines = []
    for check in report["checks"]:
        lines.append(f"{check['status']:<12} {check['name']}")
        lines += [f"{'':<14} {difference}" for difference in check["differences"]]
    verdict = (
        "PASS: the engine gives the same records as the native reader."
        if report["status"] == "pass"
        else "FAIL: see the failed checks before you use this engine. A is native, B the engine."
    )
    return "\n\n".join([output.aligned(("Engine", ""), capabilities), "\n".join(lines), verdict])
