"""Run one checkout of the product on one database, through each of its interfaces."""

import json
import os
import shutil
import sys

from benchmarks.measure import measure, typical
from support.commands import RXDB, SNAKEMAKE


class Checkout:
    """Its runs stay in `folder`, so that one extraction serves every case that reads it."""

    def __init__(self, top, database, folder, cores):
        self.database = database
        self.folder = folder
        self.cores = cores
        self.output = folder / "output"
        self._top = top
        self._extractions = {}
        folder.mkdir(parents=True, exist_ok=True)

    def _measure(self, command):
        environment = os.environ | {"PYTHONPATH": str(self._top / "workflow" / "lib")}
        # Or this command would pay for writing out what the last one left in the cache.
        os.sync()
        return measure(command, cwd=self.folder, env=environment)

    def _repeated(self, command):
        def take():
            try:
                return self._measure(command)
            finally:
                shutil.rmtree(self.output, ignore_errors=True)

        return typical(take)

    def rxdb(self, *arguments):
        """Whatever the command writes to `self.output` is removed afterwards."""
        return self._repeated([*RXDB, *arguments])

    def command(self, name, *arguments):
        """An `rxdb` command that takes `--cores`."""
        return self.rxdb(name, *arguments, "--cores", self.cores)

    def export(self, source, file_format, *flags):
        flags = ("--format", file_format, "--output", self.output, *flags)
        return self.command("export", source, *flags)

    def python(self, opener, path, call):
        code = f"import rxdb_extractor, sys; rxdb_extractor.{opener}(sys.argv[1]).{call}"
        return self._repeated([sys.executable, "-c", code, path])

    def snakemake(self, by, *targets, **config):
        """`by` is the selection entity, or None for the default."""
        config |= {"database": self.database, "output_root": self.root(by)}
        config |= {"selection_entity": by} if by else {}
        flags = ["--snakefile", self._top / "Snakefile", "--cores", self.cores, "--config"]
        settings = [f"{key}={value}" for key, value in config.items()]
        return self._measure([*SNAKEMAKE, *targets, *flags, *settings])

    def quality(self, by):
        for path in self.run(by).rglob("quality.*"):
            path.unlink()
        return self.snakemake(by, "quality")

    def root(self, by):
        return self.folder / f"by-{by or 'default'}".lower()

    def extraction(self, by=None):
        """The cost of a first run."""
        if by not in self._extractions:
            shutil.rmtree(self.root(by), ignore_errors=True)
            self._extractions[by] = self.snakemake(by)
        return self._extractions[by]

    def run(self, by=None):
        """The root of a finished run, which an earlier benchmark may have kept."""
        if not (self.root(by) / "run-manifest.json").exists():
            self.extraction(by)
        return self.root(by)

    def manifest(self, by=None):
        return json.loads((self.run(by) / "run-manifest.json").read_bytes())
