"""Time our own share of an extraction through the engine: from its tables to a checked slice.

The tables are the stand-in's, with all their margins, and are in memory before the clock starts.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks import workloads
from engine.standin.install import BRIDGE, compile_library
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.writer import SliceWriter
from rxdb_extractor.source.engine.protocol import Engine
from rxdb_extractor.source.engine.source import EngineSource
from rxdb_extractor.source.interface import Area

_ROUNDS = 3


def time_slice(settings, folder):
    """Persons, queries and seconds. Each reply is fetched once, and then comes from memory."""
    source, replies, request = EngineSource(settings), {}, Engine._request

    def remembered(engine, action, **arguments):
        key = repr(arguments)
        if key not in replies:
            replies[key] = request(engine, action, **arguments)
        return replies[key]

    contract = contract_for(source, settings)
    writer, seconds = SliceWriter(contract, {"geography_key_mode": "cmpcode"}), []
    with patch.object(Engine, "_request", remembered):
        for _ in range(1 + _ROUNDS):
            started = time.perf_counter()
            (block,) = source.blocks(contract, [Area("020020103")])
            written = writer.write(writer.read(block)[0], {}, folder)
            seconds.append(time.perf_counter() - started)
    source.close()
    assert written.report["status"] == "pass"
    return written.manifest["entities"]["PERSONA"]["artifact"]["rows"], len(replies), min(seconds)


def benchmark(widths, folder):
    database = str(workloads.generate(folder / "database", 0.0003).path)
    ways = {
        "library": {"engine_library": str(compile_library(folder))},
        "bridge": {"bridge": BRIDGE, "persistent_bridge": True},
    }
    print("| Way | Width | Persons | Queries | Persons a second |\n|---|--:|--:|--:|--:|")
    for way, options in ways.items():
        for width in widths:
            persons, queries, seconds = time_slice(
                Settings(database, batch_width=width, **options), folder
            )
            print(f"| {way} | {width} | {persons:,} | {queries} | {persons / seconds:,.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 3, 5])
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        benchmark(parser.parse_args().widths, Path(scratch))
