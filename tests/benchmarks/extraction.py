"""Time whole runs by radio, department and province, beside the floor and a peer."""

import argparse
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import workloads
from benchmarks.measure import folder_mb, measure, pyarrow_floor
from support.commands import snakemake_command


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.25, help="1 is 66,422 radios")
    parser.add_argument(
        "--shape", choices=["national", "wide", "text", "skewed"], default="national"
    )
    parser.add_argument(
        "--by", nargs="+", default=["PROV", "DPTO", "RADIO"], help="CENSO is one area"
    )
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--peer", type=Path, help="the open-redatam executable")
    parser.add_argument("--keep", type=Path, help="keep the database and runs in this folder")
    return parser.parse_args()


def apart(function, *arguments):
    """In another process: a child's peak memory would otherwise start from this one's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def row(name, cost, output, note):
    print(
        f"| {name} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.peak_mb:,.0f} | {output} | {note} |",
        flush=True,
    )


def benchmark(args, folder):
    database = folder / "database" / "demo.dicx"
    if not database.exists():
        print(apart(workloads.generate, database.parent, args.scale, args.shape).rows)
    print(f"A synthetic database of {folder_mb(database.parent):,.0f} MB, {args.cores} cores\n")
    print("| Run | Wall s | CPU s | Peak MB | Output MB | Compared |\n|---|--:|--:|--:|--:|---|")
    peer = None
    if args.peer:
        os.sync()
        peer = measure([args.peer.resolve(), database, folder / "peer"])
        row("open-redatam", peer, f"{folder_mb(folder / 'peer'):,.0f}", "")
        shutil.rmtree(folder / "peer")
    for entity in args.by:
        root = folder / entity.lower()
        shutil.rmtree(root, ignore_errors=True)
        os.sync()
        command = snakemake_command(
            cores=args.cores, database=database, output_root=root, selection_entity=entity
        )
        first = measure(command, cwd=folder)
        notes = [f"{peer.wall / first.wall:.2f}× faster than open-redatam"] if peer else []
        again = measure(command, cwd=folder)
        if entity == "RADIO":
            floor = apart(pyarrow_floor, root)
            notes.append(f"{first.wall * args.cores / floor:.2f}× the floor of {floor:.0f} CPU s")
        row(f"by {entity}", first, f"{folder_mb(root):,.0f}", "; ".join(notes))
        row(f"by {entity}, again", again, "", f"{again.wall / first.wall:.1%} of the first")
        if not args.keep:
            shutil.rmtree(root)


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as scratch:
        benchmark(arguments, (arguments.keep or Path(scratch)).resolve())
