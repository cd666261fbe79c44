"""Time our own share of an extraction through the engine: from its tables to a checked slice.

The tables are the stand-in's, with all their margins, and are in memory before the clock starts.
"With receiving" adds the row callback and the parsing of replies.
"""

import argparse
import itertools
import json
import tempfile
import timeit
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks import workloads
from engine.standin.install import BRIDGE, compile_library
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.writer import SliceWriter
from rxdb_extractor.source.engine.binding import Binding
from rxdb_extractor.source.engine.protocol import Engine
from rxdb_extractor.source.engine.source import EngineSource
from rxdb_extractor.source.interface import Area

_ROUNDS = 3


def fastest(work):
    return min(timeit.repeat(work, number=1, repeat=_ROUNDS))


def time_slice(settings, folder):
    """Persons, seconds and the replies. Each is fetched once, and then comes from memory."""
    source, replies, request = EngineSource(settings), {}, Engine._request

    def remembered(engine, action, **arguments):
        spc = arguments.get("plan", arguments)["spc"]
        if spc not in replies:
            replies[spc] = request(engine, action, **arguments)
        return replies[spc]

    contract = contract_for(source, settings)
    writer = SliceWriter(contract, {"geography_key_mode": "cmpcode"})

    def extract():
        (block,) = source.blocks(contract, [Area("020020103")])
        written = writer.write(writer.read(block)[0], {}, folder)
        assert written.report["status"] == "pass"
        return written.manifest["entities"]["PERSONA"]["artifact"]["rows"]

    with closing(source), patch.object(Engine, "_request", remembered):
        return extract(), fastest(extract), replies


def callback_seconds(binding, database, programs):
    """The time in which the library hands these programs' rows to our callback."""
    iterate, seconds = Binding._iterate, []

    def timed(*arguments):
        seconds.append(timeit.timeit(lambda: iterate(*arguments), number=1))

    with patch.object(Binding, "_iterate", timed):
        for spc in programs:
            binding.freq(database, spc, spc.count(" BY ") + 1)
    return sum(seconds)


def benchmark(widths, folder):
    database = str(workloads.generate(folder / "database", 0.0003).path)
    library = str(compile_library(folder))
    ways = {
        "library": {"engine_library": library},
        "bridge": {"bridge": BRIDGE, "persistent_bridge": True},
    }
    print("| Way | Width | Queries | Persons a second | With receiving |\n|---|--:|--:|--:|--:|")
    with chdir(folder / "database"), closing(Binding(library, "utf-8")) as binding:
        for (way, options), width in itertools.product(ways.items(), widths):
            settings = Settings(database, batch_width=width, **options)
            persons, seconds, replies = time_slice(settings, folder)
            receiving = fastest(partial(json.loads, json.dumps(replies)))
            if way == "library":
                receiving += callback_seconds(binding, database, replies)
            rates = (f"{persons / total:,.0f} |" for total in (seconds, seconds + receiving))
            print(f"| {way} | {width} | {len(replies)} |", *rates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 3, 5])
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        benchmark(parser.parse_args().widths, Path(scratch))
