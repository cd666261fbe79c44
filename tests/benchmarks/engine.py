"""Time our own share of an extraction through the engine: from its tables to a checked slice.

The tables are the stand-in's, with all their margins. Each reply is fetched once and then replayed,
so the stand-in's own time is left out. Parsing the replies is included. So are the library's
callback for each row and the writing of its reply. Times are CPU times, the best of 3.

With --memory, this extracts one large radio by each way, and compares the peak memory of our
processes with what a job would request.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
import timeit
from collections import Counter
from contextlib import chdir, closing, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks import workloads
from engine.standin.install import BRIDGE, compile_library
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.writer import SliceWriter
from rxdb_extractor.source.engine.binding import Binding
from rxdb_extractor.source.engine.process import EngineProcess
from rxdb_extractor.source.engine.source import EngineSource
from rxdb_extractor.source.interface import Area
from support.commands import RXDB

_ROUNDS = 3
_RADIO = "020020103"


def fastest(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=_ROUNDS))


def time_slice(settings, folder):
    """Persons, seconds and the requests."""
    source, replies, exchange = EngineSource(settings), {}, EngineProcess.exchange

    def replayed(process, request, **options):
        if request not in replies:
            replies[request] = exchange(process, request, **options)
        return replies[request]

    contract = contract_for(source, settings)
    writer = SliceWriter(contract, {"geography_key_mode": "cmpcode"})

    def extract():
        (block,) = source.blocks(contract, [Area(_RADIO)])
        written = writer.write(writer.read(block)[0], {}, folder)
        assert written.report["status"] == "pass"
        return written.manifest["entities"]["PERSONA"]["artifact"]["rows"]

    with (
        closing(source),
        patch.object(EngineProcess, "exchange", replayed),
        # Replayed replies must not start a new process.
        patch("rxdb_extractor.source.engine.library.MAX_QUERIES", float("inf")),
        patch("rxdb_extractor.source.engine.library.MAX_CELLS", float("inf")),
    ):
        return extract(), fastest(extract), list(map(json.loads, replies))


def server_seconds(binding, request):
    """The time in which the library's process copies a table that the engine has made."""
    arguments = [request[key] for key in ("database", "spc", "dimensions", "labelled")]
    session = binding._run(binding._open(request["database"]), request["spc"])
    with patch.object(Binding, "_run", lambda *_: session):
        return fastest(lambda: json.dumps(binding.freq(*arguments)))


def time_ways(database, ways, widths, folder):
    print("| Way | Batch width | Queries | Persons a second |\n|---|--:|--:|--:|")
    library = ways["Library"]["engine_library"]
    with chdir(database.parent), closing(Binding(library, "utf-8")) as binding:
        for (way, options), width in itertools.product(ways.items(), widths):
            settings = Settings(str(database), batch_width=width, **options)
            persons, seconds, requests = time_slice(settings, folder)
            if way == "Library":
                seconds += sum(server_seconds(binding, request) for request in requests)
            print(f"| {way} | {width} | {len(requests)} | {persons / seconds:,.0f} |")


def peak_mb(command):
    """The peak of the sum over a command's processes: of ours, and with the stand-in's Python."""
    ours = total = 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = Counter()
                for member in (process, *process.children(recursive=True)):
                    is_ours = "standin" not in "".join(member.cmdline()[1:2])
                    sizes[is_ours] += member.memory_info().rss
                ours, total = max(ours, sizes[True]), max(total, sizes.total())
            time.sleep(0.02)
    assert process.returncode == 0
    return ours >> 20, total >> 20


def measure_memory(database, ways, widths, persons, folder):
    # The first radio takes the dwellings of those after it.
    pointers = database.with_name("demo_vivienda.ptr")
    offsets = np.fromfile(pointers, "<u4")
    offsets[1:] = np.maximum(offsets[1:], min(round(persons / 2.56), offsets[-1]))
    offsets.tofile(pointers)
    print("| Way | Batch width | Persons | Our MB | With the stand-in | Requested |")
    print("|---|--:|--:|--:|--:|--:|")
    for (way, options), width in itertools.product(ways.items(), widths):
        settings = Settings(str(database), batch_width=width, **options)
        with closing(EngineSource(settings)) as source:
            overview = source.overview(contract_for(source, settings))
            code = "020010101"
            requested = overview.memory_mb(code, {})
        flags = [
            f"--{key.replace('_', '-')}" + f"={it}" * (it is not True)
            for key, it in options.items()
        ]
        flags += ["--selection-code", code, "--batch-width", width, "--output", folder / "slice"]
        ours, total = peak_mb([*RXDB, "extract", database, *flags])
        manifest = json.loads((folder / "slice" / "dataset-manifest.json").read_bytes())
        rows = manifest["entities"]["PERSONA"]["artifact"]["rows"]
        print(f"| {way} | {width} | {rows:,} | {ours} | {total} | {requested} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 3, 5])
    parser.add_argument("--memory", type=int, metavar="PERSONS", help="up to about 13,000")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        folder = Path(scratch)
        database = workloads.generate(folder / "database", 0.0003).path
        ways = {
            "Library": {"engine_library": str(compile_library(folder))},
            "Bridge": {"bridge": BRIDGE, "persistent_bridge": True},
        }
        if args.memory:
            measure_memory(database, ways, args.widths, args.memory, folder)
        else:
            time_ways(database, ways, args.widths, folder)


if __name__ == "__main__":
    main()
