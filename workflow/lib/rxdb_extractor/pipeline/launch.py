"""Run the packaged workflow, from any folder."""

import json
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.support.errors import RxdbError


def run_workflow(settings: Settings, cores: int) -> Path:
    """Gives the run manifest, which is written anew so that it has this call's outcomes."""
    import snakemake.cli

    from rxdb_extractor.pipeline.screen import Screen
    from rxdb_extractor.pipeline.snakemake_link import links

    settings = settings.absolute()
    Screen.keeps_errors = True
    # Until the workflow's own filter is in place, Snakemake tells only of its settings.
    logging.getLogger("snakemake.logging").addFilter(
        lambda record: bool(links) or record.levelno >= logging.ERROR
    )
    errors: list[str] = []
    with tempfile.TemporaryDirectory(prefix="rxdb-", ignore_cleanup_errors=True) as directory:
        # Snakemake's cache would be in the home folder, which may not be writable.
        os.environ["XDG_CACHE_HOME"] = directory
        config = Path(directory, "config.json")
        config.write_text(json.dumps(settings._asdict()))
        arguments = [
            *("--snakefile", str(BUNDLE / "workflow" / "Snakefile")),
            *("--directory", directory, "--configfile", str(config), "--cores", str(cores)),
            *("--forcerun", "write_run_manifest", "--drop-metadata", *_profile_flags()),
        ]
        # In this process, so that whatever ends `rxdb` also frees the output root.
        try:
            snakemake.cli.main(arguments)
        except SystemExit as ended:
            succeeded = not ended.code
        finally:
            while links:
                link = links.pop()
                if link.screen.has_run_jobs:
                    _keep_log(link.screen.log_file, settings.root)
                errors += link.close()[0]
    if not succeeded:
        raise RxdbError("; ".join(errors) or "Snakemake stopped, for the reason that it printed.")
    return settings.root / layout.RUN_MANIFEST


def _profile_flags() -> list[str]:
    """The default profile as flags. Given the profile itself, Snakemake starts more slowly."""
    import yaml

    profile = yaml.safe_load((BUNDLE / "profiles" / "default" / "config.yaml").read_bytes())
    options = {key: value for key, value in profile.items() if not key.startswith("__")}
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    return ["--workflow-profile=none", *flags]


def _keep_log(log_file: str, root: Path) -> None:
    # A full disk is reported by the job that met it.
    with suppress(OSError):
        shutil.copyfile(log_file, root / layout.LOGS / "snakemake.log")
