"""Time what follows an extraction, on the runs that `benchmarks.extraction --keep` left."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from support.commands import REPOSITORY, RXDB

# A run checks its controls in its last job. This does that step alone.
_JUDGE_CONTROLS = """
import sys
from pathlib import Path
from rxdb_extractor.tables.controls import judge_controls
from rxdb_extractor.tables.controls_file import read_controls
from rxdb_extractor.stored.run import open_stored_run

root, path, cores = sys.argv[1:]
run = open_stored_run(Path(root))
by_age = [f"PERSONA,SEXO={s} EDAD={age}..{age + 4},0" for s in (1, 2) for age in range(0, 100, 5)]
by_area = [
    f"PERSONA,X{run.contract.selection_entity}={partition.code},{partition.row_counts['PERSONA']}"
    for partition in run.partitions
]
joined = ["PERSONA,VIVIENDA.TIPO=1 HOGAR.AGUA=2,0", "HOGAR,TENENCIA=1,0", "VIVIENDA,,0"]
Path(path).write_text("\\n".join(["entity,where,expected", *by_age, *by_area, *joined]))
controls = read_controls(Path(path), run.contract, lambda level: None)
assert judge_controls(run, controls, int(cores))["passed"] >= len(by_area)
"""

_FOUR_COLUMNS = "to_pandas('PERSONA', ['SEXO', 'EDAD', 'HOGAR.AGUA', 'VIVIENDA.TIPO'], labels=True)"
_ONE_RADIO = "to_pandas('PERSONA', areas=['061471101'])"


def tasks(root, database, scratch, cores):
    def rxdb(command, *arguments):
        return [*RXDB, command, root, *arguments, "--cores", cores]

    def script(name, *arguments):
        return [sys.executable, REPOSITORY / "scripts" / f"{name}.py", root, *arguments]

    def python(opener, path, call):
        code = f"import rxdb_extractor, sys; rxdb_extractor.{opener}(sys.argv[1]).{call}"
        return [sys.executable, "-c", code, path]

    def export(file_format, *flags):
        return rxdb("export", "--format", file_format, "--output", scratch / "export", *flags)

    persons = ("PERSONA", "--by")
    province = ("--entities", "PERSONA", "--areas", "02", "--max-memory-mb", "5000")
    quality = scratch / f"quality-{root.name}.json"
    return {
        "verify": rxdb("verify"),
        "verify --source": rxdb("verify", "--source", database),
        "diff": rxdb("diff", root.with_name("prov")),
        "controls": [sys.executable, "-c", _JUDGE_CONTROLS, root, scratch / "controls.csv", cores],
        "tabulate, 2 variables": rxdb("tabulate", *persons, "SEXO,EDAD"),
        "tabulate, 3 entities": rxdb("tabulate", *persons, "XPROV,TIPO,AGUA"),
        "risk": rxdb("risk", *persons, "SEXO,EDAD,EDUCACION"),
        "quality": script("measure_quality", quality, scratch / "quality.csv", cores),
        "report": script("write_report", quality, scratch / "report.html"),
        "open_run, 4 columns": python("open_run", root, _FOUR_COLUMNS),
        "open_run, one radio": python("open_run", root, _ONE_RADIO),
        "open_database, 4 columns": python("open_database", database, _FOUR_COLUMNS),
        "open_database, one radio": python("open_database", database, _ONE_RADIO),
        "export parquet": export("parquet"),
        "export csv": export("csv"),
        "export dta": export("dta", *province),
        "export sav": export("sav", *province),
    }


def benchmark(args, scratch):
    database = args.folder / "database" / "demo.dicx"
    by_run = [tasks(args.folder / by.lower(), database, scratch, args.cores) for by in args.by]
    print("| Task |", *(f"By {by}: s | MB |" for by in args.by))
    print("|---|" + "--:|--:|" * len(args.by))
    for name in by_run[0]:
        if name.startswith(tuple(args.only)):
            cells = []
            for commands in by_run:
                os.sync()
                cost = measure(commands[name])
                shutil.rmtree(scratch / "export", ignore_errors=True)
                cells.append(f"{cost.wall:.1f} | {cost.peak_mb:,.0f} |")
            print(f"| {name} |", *cells, flush=True)
        if name == "report" and (scratch / "report.html").exists():
            shutil.copy(scratch / "report.html", args.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder given to --keep")
    parser.add_argument("--by", nargs="+", default=["PROV", "RADIO"])
    parser.add_argument("--only", nargs="+", default=[""], help="the tasks that begin so")
    parser.add_argument("--cores", type=int, default=2)
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as folder:
        benchmark(parser.parse_args(), Path(folder))
