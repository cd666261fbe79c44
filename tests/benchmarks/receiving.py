"""Time unpacking a ZIP, and finding a variable in it and in the largest dictionaries."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import workloads
from benchmarks.measure import folder_mb, measure
from rxdb_extractor.support.limits import MAX_VARIABLES
from support.commands import RXDB
from support.databases import Var, build, town


def _widest(path):
    """A synthetic dictionary at the limit of variables, each with ten labels of its own."""
    variables = (
        Var(f"V{n}", [0], ranges=[(0, 99)], labels={c: f"Categoría {c}-{n}" for c in range(10)})
        for n in range(MAX_VARIABLES - 1)
    )
    return build(path, town(*variables))


def benchmark(folder, scale):
    database = workloads.generate(folder / "database", scale).path
    archive = Path(shutil.make_archive(folder / "census", "zip", database.parent))
    commands = {
        "variables ZIP edad": ["variables", archive, "edad"],
        "inspect ZIP, which unpacks it": ["inspect", archive],
        "inspect ZIP, once unpacked": ["inspect", archive],
        "inspect FOLDER": ["inspect", database.parent],
        f"variables, on {MAX_VARIABLES:,} synthetic ones": [
            *("variables", _widest(folder / "wide" / "wide.dicx"), "edad")
        ],
    }
    if real := os.environ.get("RXDB_TEST_DATA"):
        largest = max(Path(real, "dictionaries").iterdir(), key=lambda path: path.stat().st_size)
        commands[f"variables {largest.name} edad"] = ["variables", largest.resolve(), "edad"]
    print(f"{folder_mb(database.parent):,.0f} MB in a ZIP of {archive.stat().st_size / 1e6:,.0f}\n")
    print("| Command | Seconds |\n|---|--:|")
    for name, arguments in commands.items():
        cost = measure([*RXDB, *arguments], cwd=folder)
        print(f"| `rxdb {name}` | {cost.wall:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of a national census")
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        benchmark(Path(scratch), parser.parse_args().scale)
