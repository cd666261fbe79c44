"""Time the quick commands on one radio, beside Python importing pyarrow."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import workloads
from benchmarks.measure import measure
from support.commands import RXDB

_ROUNDS = 30


def benchmark(folder):
    # A small database, so that hashing it takes no time.
    database = workloads.generate(folder / "database", 0.0003).path
    commands = {
        "import pyarrow": [sys.executable, "-c", "import pyarrow"],
        "import pyarrow.parquet, pyarrow.compute": [
            *(sys.executable, "-c", "import pyarrow.parquet, pyarrow.compute")
        ],
        "rxdb extract": [
            *(*RXDB, "extract", database, "--selection-code", "020010101", "--output", folder / "a")
        ],
        "rxdb inspect": [*RXDB, "inspect", database],
        "rxdb validate": [*RXDB, "validate", folder / "a"],
    }
    # `rxdb` sets this for itself, so the baseline gets it too.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    rounds = [[measure(c, env=environment).wall for c in commands.values()] for _ in range(_ROUNDS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    print("| Command | Median ms | Against the first |\n|---|--:|--:|")
    for name, seconds in zip(commands, medians, strict=True):
        print(f"| `{name}` | {1000 * seconds:.0f} | {seconds / medians[0]:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        benchmark(Path(scratch))
