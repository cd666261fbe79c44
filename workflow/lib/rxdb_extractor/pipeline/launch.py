"""Run the packaged workflow, from any folder."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.support.errors import RxdbError


def run_workflow(settings: Settings, cores: int) -> Path:
    """Gives the run manifest, which is written anew so that it has this call's outcomes."""
    import snakemake.cli

    from rxdb_extractor.pipeline.snakemake_link import links

    settings = settings.absolute()
    with tempfile.TemporaryDirectory(prefix="rxdb-") as directory, _output_to_stderr():
        config = Path(directory, "config.json")
        config.write_text(json.dumps(settings._asdict()))
        arguments = [
            *("--snakefile", str(BUNDLE / "workflow" / "Snakefile")),
            *("--workflow-profile", str(BUNDLE / "profiles" / "default")),
            *("--directory", directory, "--configfile", str(config), "--cores", str(cores)),
            *("--forcerun", "write_run_manifest", "--quiet", "all"),
        ]
        errors: list[str] = []
        # In this process, so that whatever ends `rxdb` also frees the output root.
        try:
            snakemake.cli.main(arguments)
        except SystemExit as ended:
            succeeded = not ended.code
        finally:
            while links:
                link = links.pop()
                link.close()
                errors += link.errors
    if not succeeded:
        logs = settings.root / layout.LOGS
        raise RxdbError("; ".join(errors) or f"The workflow stopped. See above, and {logs}.")
    return settings.root / layout.RUN_MANIFEST


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep standard output for the run manifest, whatever Snakemake and its jobs print."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
