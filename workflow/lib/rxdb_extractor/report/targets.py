"""The files that describe a finished run, as workflow targets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import read_json
from rxdb_extractor.support.errors import MALFORMED, REPORTED_ERRORS


def run_input(
    root: Path, after_run: Callable[[str, Callable[[], bool]], str], output: str
) -> Callable[[Any], str]:
    """A rule's input function. An output is current while it holds its run's identity."""

    def is_current() -> bool:
        try:
            identity: str = read_json(root / layout.RUN_MANIFEST)["run_identity"]
            return identity.encode() in (root / output).read_bytes()
        except (*REPORTED_ERRORS, *MALFORMED):
            return False

    return lambda wildcards: after_run(output, is_current)
