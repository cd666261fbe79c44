"""What only a run through the stand-in engine can hold, as Stata and SPSS get it."""

import pyreadstat

from engine.standin.install import as_rxdb
from support.commands import rxdb
from support.contained import call
from support.databases import Var, build, town


def test_states_with_no_code_and_very_long_integers(ways, tmp_path):
    job = Var("JOB", [0, 2, 8, 9], ranges=[(0, 6)], not_applicable=8, missing=9)
    classic = build(tmp_path / "db.dicx", town(job, Var("ID", [2**53 + 2, 1, 2, 3], "DBL")))
    (tmp_path / "profile.json").write_text(call("inspect", classic, "--emit-profile").stdout)
    (tmp_path / "towns.txt").write_text("01\n")
    inputs = ("--profile", tmp_path / "profile.json", "--partitions", tmp_path / "towns.txt")
    root, out = tmp_path / "root", tmp_path / "out"
    sealed = as_rxdb(classic, tmp_path / "sealed")
    rxdb("extract-many", sealed, *inputs, *ways["library"], "--output-root", root)
    for file_format in ("dta", "sav"):
        done = call("export", root, "--format", file_format, "--output", out)
        assert "In ITEM, ID is written as text" in done.stderr
        read = getattr(pyreadstat, f"read_{file_format}")
        frame, _ = read(out / f"item.{file_format}", user_missing=True, apply_value_formats=True)
        assert frame["JOB"].tolist() == [0, 2, "Not applicable", "Missing"]
        assert frame["ID"][0] == str(2**53 + 2)
        assert read(out / f"item.{file_format}")[0]["JOB"].count() == 2
