"""The same results on Linux and Windows, whatever the paths and names."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

from support.commands import REPOSITORY, RXDB, run, rxdb, snakemake
from support.contained import call
from support.databases import Ent, Var, areas, build
from support.outputs import extracted_since, load, read_entity, read_file, slice_stamps

pytestmark = pytest.mark.windows

AWKWARD = "Año & día (ł) 100%PATH% ^!"


@pytest.fixture(scope="module")
def checksums_on_linux(request):
    """Of a run of the demo. `make test-windows` makes that run before it starts Wine."""
    root = os.environ.get("RXDB_LINUX_RUN") or request.getfixturevalue("demo_run")
    return Path(root, "SHA256SUMS").read_bytes()


def installed(program):
    return shutil.which(program, path=sysconfig.get_path("scripts"))


def test_extract_many_in_an_awkward_folder(demo, checksums_on_linux, tmp_path):
    folder = shutil.copytree(demo.parent, tmp_path / AWKWARD)
    manifest = rxdb("extract-many", demo.name, "--shard-size", 10, cwd=folder).json
    root = folder / "results" / "demo"
    assert manifest["output_root"] == str(root)
    assert (root / "SHA256SUMS").read_bytes() == checksums_on_linux
    assert rxdb("verify", root, "--source", demo).json["status"] == "pass"


def test_snakemake_with_every_target_and_the_systems_own_separator(
    demo, checksums_on_linux, tmp_path
):
    relative = Path(AWKWARD, "out")
    root = tmp_path / relative

    def make(*targets):
        command = [installed("snakemake"), *targets, "-s", REPOSITORY / "Snakefile", "--cores", 2]
        command += ["--config", f"database={demo}", f"output_root={relative}", "shard_size=10"]
        return run(command, cwd=tmp_path).stderr

    assert f"Wrote {relative.as_posix()}/report.html" in make("report", "export_csv")
    assert (root / "SHA256SUMS").read_bytes() == checksums_on_linux
    assert (root / "exports" / "persona.csv").read_bytes().count(b"\n") == 1 + 14_936
    assert "Nothing to be done" in make("report", "export_csv")
    stamps = slice_stamps(root)
    (root / "radio=061471101" / "hogar.parquet").write_bytes(b"damaged")
    make(relative / "radio=061471101" / "validation.json")
    assert extracted_since(root, stamps) == ["radio=061471101"]


def test_redirected_output_is_utf8_with_plain_line_ends(demo_run, tmp_path):
    with open(tmp_path / "table.csv", "wb") as file:
        command = [*RXDB, "tabulate", demo_run, "FRAC", "--by", "NOMFRAC"]
        subprocess.run(command, stdout=file, check=True)
    table = (tmp_path / "table.csv").read_bytes()
    assert "Fracción 01".encode() in table
    assert b"\r" not in table
    assert "ł.dicx: no such file" in snakemake(tmp_path, database="ł.dicx", expect=2).stderr


def test_names_that_windows_reserves_or_trims(tmp_path):
    codes = ["CON", "aux", "NUL", "1.", "2 ", "a:b", "a*?"]
    items = Ent("ITEM", [1] * len(codes), [Var("N", list(range(len(codes))))])
    database = build(tmp_path / "db.dicx", areas("TOWN", [len(codes)], codes, items))
    root = tmp_path / "out"
    manifest = rxdb("extract-many", database, "--output-root", root, "--shard-size", 9).json
    folders = [entry["folder"] for entry in manifest["partitions"]]
    assert sorted(folders) == sorted(path.name for path in root.glob("town=*"))
    assert not any(folder.endswith(".") for folder in folders)
    assert read_entity(root, "ITEM")["N"].to_pylist() == list(range(len(codes)))
    assert rxdb("verify", root, "--source", database).json["status"] == "pass"


def test_nueva_miranda(miranda_run):
    manifest = load(miranda_run / "run-manifest.json")
    assert manifest["coverage"]["records"]["PERSON"]["extracted"] == 52_189
    assert "viúdo" in rxdb("tabulate", miranda_run, "PERSON", "--by", "ECIVIL").stdout


def test_entities_with_the_names_of_windows_devices(tmp_path):
    items = Ent("AUX", [2, 1], [Var("N", [5, 6, 6])])
    database = build(tmp_path / "db.dicx", areas("CON", [2], ["1", "2"], items))
    root = tmp_path / "out"
    rxdb("extract-many", database, "--output-root", root, "--selection-entity", "CON")
    assert read_file(root / "con=1" / "aux+.parquet")["N"].to_pylist() == [5, 6]
    assert read_file(root / "areas" / "con+.parquet")["aux_count"].to_pylist() == [2, 1]
    assert rxdb("verify", root, "--source", database).json["status"] == "pass"
    rxdb("export", root, "--format", "csv", "--output", tmp_path / "csv")
    assert len((tmp_path / "csv" / "aux+.csv").read_bytes().splitlines()) == 4


def test_every_other_command_on_a_zip_in_an_awkward_folder(demo, demo_run, tmp_path, monkeypatch):
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(tmp_path / AWKWARD)
    database = shutil.make_archive("censo ñ", "zip", demo.parent)
    root = shutil.copytree(demo_run, Path("raíz"))

    def succeeds(*arguments):
        result = call(*arguments)
        assert result.code == 0, result.text
        return result

    assert "PARENTESCO" in succeeds("inspect", database).stdout
    assert "EDUCACION" in succeeds("variables", database, "educacion").stdout
    assert "061471101" in succeeds("partitions", database, "--selection-entity", "RADIO").stdout
    area = ("--selection-entity", "RADIO", "--selection-code", "061471101", "--output", "área")
    succeeds("extract", database, *area)
    succeeds("validate", "área")
    succeeds("diff", "área", root / "radio=061471101")
    succeeds("verify", root, "--source", database)
    succeeds("report", root)
    assert "14,936" in (root / "report.html").read_text("utf-8")
    for source in (root, database):
        assert succeeds("sql", source, "select count(*) n from persona").stdout == "n\n14936\n"
        table = succeeds("tabulate", source, "PERSONA", "--by", "XRADIO").stdout
        assert re.search(r"^061471101,.*137$", table, re.M)
        succeeds("risk", source, "PERSONA", "--by", "SEXO,EDAD")
    for file_format in ("parquet", "csv", "dta", "sav", "ddi"):
        for again in ((), ("--overwrite",)):
            succeeds("export", root, "--format", file_format, "--output", "envío ł", *again)
    assert len(pd.read_stata(Path("envío ł", "persona.dta"))) == 14_936
    assert not list(Path("envío ł").glob(".rxdb*"))
