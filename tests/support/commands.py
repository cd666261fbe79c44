"""Run the product as its users do."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[2]
RXDB = [sys.executable, "-m", "rxdb_extractor"]
SNAKEMAKE = [sys.executable, "-m", "snakemake"]


class Result(NamedTuple):
    code: int
    stdout: str
    stderr: str
    log: str = ""

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def job_counts(self):
        """By rule, from Snakemake's log file, or from the screen on a dry run."""
        table = (self.log or self.text).split("Job stats:")[1].split("total")[0]
        return {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)}

    @property
    def error(self):
        """The message of a command that was refused in the documented way."""
        assert (self.code, self.json["status"]) == (2, "error"), self.text
        assert self.stdout.count("\n") == 1
        return self.json["error"]


def run(command, *, expect=0, timeout=600, **options):
    """`expect` is the exit code, or None for any. No command may end in a traceback."""
    words = command if isinstance(command, str) else list(map(str, command))
    done = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=timeout, **options)
    result = Result(done.returncode, done.stdout, done.stderr)
    assert "Traceback" not in result.text, result.text[-4000:]
    assert expect in (None, result.code), result.text[-4000:]
    return result


def rxdb(*arguments, **options):
    return run([*RXDB, *arguments], **options)


def refusal(*arguments, **options):
    """The error message of an `rxdb` command that has to exit 2."""
    return rxdb(*arguments, expect=2, **options).error


def snakemake_command(*arguments, cores=2, **config):
    settings = [f"{key}={value}" for key, value in config.items()]
    return [
        *SNAKEMAKE,
        *map(str, arguments),
        *("--snakefile", str(REPOSITORY / "Snakefile"), "--cores", str(cores)),
        *(["--config", *settings] if settings else []),
    ]


def snakemake(directory, *arguments, expect=0, **config):
    """Run the workflow in a working directory, with keywords as `--config`."""
    logs = Path(directory, ".snakemake", "log")
    earlier = set(logs.glob("*.log"))
    result = run(snakemake_command(*arguments, **config), expect=expect, cwd=directory)
    written = set(logs.glob("*.log")) - earlier
    return result._replace(log="".join(path.read_text("utf-8") for path in written))


def starting_with(code, folder):
    """The environment in which every Python process first runs this code."""
    (folder / "sitecustomize.py").write_text(code)
    paths = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
    return os.environ | {"PYTHONPATH": paths}
