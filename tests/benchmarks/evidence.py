"""Time controls, tabulate, risk, quality and the report on a run of the synthetic census."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from support.commands import REPOSITORY, RXDB

# A run checks its controls in its last job. This does that step alone.
_JUDGE_CONTROLS = """
import sys
from pathlib import Path
from rxdb_extractor.evidence.controls import judge_controls
from rxdb_extractor.evidence.controls_file import read_controls
from rxdb_extractor.stored.run import open_stored_run

root, path, cores = sys.argv[1:]
run = open_stored_run(Path(root))
by_age = [f"PERSONA,SEXO={sex} EDAD={age}..{age + 4},0" for sex in (1, 2) for age in range(0, 100, 5)]
by_area = [
    f"PERSONA,X{run.contract.selection_entity}={partition.code},{partition.row_counts['PERSONA']}"
    for partition in run.partitions
]
joined = ["PERSONA,VIVIENDA.TIPO=1 HOGAR.AGUA=2,0", "HOGAR,TENENCIA=1,0", "VIVIENDA,,0"]
Path(path).write_text("\\n".join(["entity,where,expected", *by_age, *by_area, *joined]))
controls = read_controls(Path(path), run.contract, lambda level: None)
assert judge_controls(run, controls, int(cores))["passed"] >= len(by_area)
"""


def commands(root, scratch, cores):
    def rxdb(command, by):
        return [*RXDB, command, root, "PERSONA", "--by", by, "--cores", cores]

    def script(name, *arguments):
        return [sys.executable, REPOSITORY / "scripts" / f"{name}.py", root, *arguments]

    controls = [sys.executable, "-c", _JUDGE_CONTROLS, root, scratch / "controls.csv", cores]
    quality = scratch / "quality.json"
    return {
        "controls: one for each partition, and 43 more": controls,
        "tabulate: sex and age": rxdb("tabulate", "SEXO,EDAD"),
        "tabulate: province, dwelling and household": rxdb("tabulate", "XPROV,TIPO,AGUA"),
        "tabulate: radio, sex and age": rxdb("tabulate", "XRADIO,SEXO,EDAD"),
        "risk: three variables": rxdb("risk", "SEXO,EDAD,EDUCACION"),
        "risk: seven variables of three entities": rxdb(
            "risk", "SEXO,EDAD,EDUCACION,ACTIVIDAD,CUARTOS,DISTANCIA,TIPO"
        ),
        "quality": script("measure_quality", quality, scratch / "quality.csv", cores),
        "report": script("write_report", quality, scratch / "report.html"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a run that `benchmarks.extraction --keep` left")
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    print("| Task | Wall s | CPU s | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="rxdb-bench-") as folder:
        for name, command in commands(args.root, Path(folder), args.cores).items():
            wall, cpu, peak_mb = measure(command)
            print(f"| {name} | {wall:.1f} | {cpu:.1f} | {peak_mb:,.0f} |", flush=True)
        print(f"\nThe report is {Path(folder, 'report.html').stat().st_size / 1e3:,.0f} KB.")
