"""Time the product on synthetic data, beside open-redatam, DuckDB and an earlier checkout."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.census_cases import Census
from benchmarks.checkout import Checkout
from benchmarks.results import HEADER
from benchmarks.scaling_cases import Scaling
from support.commands import REPOSITORY


def absolute(text):
    return Path(text).resolve()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=0.25, help="1 is 66,422 radios")
    add("--shape", choices=["national", "wide", "text", "skewed"], default="national")
    add("--only", nargs="+", default=[""], metavar="CASE", help="the cases that begin so")
    add("--skip", nargs="+", default=[], metavar="CASE", help="not the cases that begin so")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--cores", type=int, default=2)
    add("--peer", type=absolute, help="the open-redatam executable")
    add("--baseline", type=absolute, help="a checkout of an earlier version")
    add("--keep", type=absolute, help="keep the database and runs here, and use those found here")
    return parser.parse_args()


def generate(folder, scale, shape):
    from benchmarks import workloads

    workloads.generate(folder, scale, shape)


def benchmark(args, folder):
    """Gives the names of the cases that failed."""
    database = folder / "database" / "demo.dicx"
    ours = Checkout(REPOSITORY, database, folder / "ours", args.cores)
    baseline = args.baseline and Checkout(args.baseline, database, folder / "baseline", args.cores)
    on_census = Census(ours, baseline, args.peer, args.scale).cases()
    cases = on_census | Scaling(folder / "scaling", args.cores).cases()
    names = [
        n for n in cases if n.startswith(tuple(args.only)) and not n.startswith(tuple(args.skip))
    ]
    if args.list or not names:
        print(*(names or ["No case matches. Choose from:", *cases]), sep="\n")
        return []
    if on_census.keys() & names and not database.exists():
        # In another process: a child's peak memory would otherwise start from this one's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(generate, database.parent, args.scale, args.shape).result()
    print(HEADER, flush=True)
    failed = []
    for name in names:
        try:
            print(cases[name]().row(name), flush=True)
        except Exception as error:
            print(f"| {name} | | | | | FAILED |", flush=True)
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
    return failed


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        if failures := benchmark(arguments, arguments.keep or Path(scratch)):
            sys.exit(f"Failed: {', '.join(failures)}")
