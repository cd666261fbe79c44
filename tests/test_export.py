"""`rxdb export`, and the export targets."""

import csv
import math

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pyreadstat
import pytest

from support.commands import refusal, rxdb, snakemake
from support.contained import call
from support.databases import build, text, town
from support.outputs import read_entity


def export(root, file_format, output, *flags):
    done = call("export", root, "--format", file_format, "--output", output, *flags)
    assert done.code == 0, done.text
    return done.json


def files_in(folder):
    """Apart from the codebook and the manifest."""
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    return sorted(names - {"codebook.json", "export-manifest.json"})


def test_parquet_opens_in_any_reader_with_no_options(demo_run, tmp_path):
    export(demo_run, "parquet", tmp_path)
    folder, expected = tmp_path / "persona", read_entity(demo_run, "PERSONA")
    assert files_in(folder) == ["persona-0001.parquet"]
    assert pq.read_table(folder).equals(expected)
    codes = expected["XRADIO"].to_pylist()
    assert pd.read_parquet(folder)["XRADIO"].tolist() == codes
    assert pl.read_parquet(folder)["XRADIO"].to_list() == codes
    assert duckdb.sql(f"SELECT list(XRADIO) FROM '{folder}/*.parquet'").fetchall() == [(codes,)]


def test_text_that_looks_guarded_stays_distinct_in_csv(tmp_path):
    database = build(tmp_path / "db" / "db.dicx", town(text("T", ["=1", "'=1", "'t"])))
    rxdb("extract-many", database, "--output-root", tmp_path / "run")
    export(tmp_path / "run", "csv", tmp_path / "out", "--entities", "item", "--columns", "T")
    assert (tmp_path / "out" / "item.csv").read_text().split() == [
        '"T"',
        '"\'=1"',
        "\"''=1\"",
        '"\'t"',
    ]


def test_csv_with_a_choice_of_columns_and_areas(survey_run, tmp_path):
    flags = ("--columns", "XTOWN,JOB", "NOTE", "HOME.KIND", "--entities", "person", "--labels")
    export(survey_run, "csv", tmp_path, *flags, "--areas", "01", "03")
    assert files_in(tmp_path) == ["person.csv"]
    with open(tmp_path / "person.csv", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["XTOWN", "JOB", "NOTE", "HOME.KIND", "JOB__mask"],
            ["01", "Farmer", "Zoraida", "House", "0"],
            ["01", "Other (2)", "'=cmd()", "House", "0"],
            ["01", "", "007", "House", "2"],
            ["01", "", "", "Flat", "3"],
            ["03", "7", "año", "House", "0"],
        ]


def test_stata_keeps_labels_and_both_states(survey_run, tmp_path):
    export(survey_run, "dta", tmp_path)
    assert files_in(tmp_path) == ["home.dta", "person.dta", "town.dta"]
    # pandas has a Stata reader of its own, so this does not rest on the library that wrote.
    options = {"convert_missing": True, "convert_categoricals": False}
    with pd.read_stata(tmp_path / "person.dta", iterator=True, **options) as reader:
        frame, variables, values = reader.read(), reader.variable_labels(), reader.value_labels()
    assert list(map(str, frame["JOB"])) == ["1", "2", ".a", ".b", "3", "4", "7"]
    assert frame["XTOWN"].tolist() == ["01"] * 4 + ["02"] * 2 + ["03"]
    assert frame["NOTE"].tolist()[-1] == "año"
    assert variables["JOB"].startswith("Job <script>")
    job_labels = next(labels for name, labels in values.items() if name.startswith("JOB"))
    assert list(job_labels.values()) == [
        *("Farmer", "Other (2)", "Other (3)", "=1+1", "<b>Peón</b>", "Not applicable", "Missing")
    ]


def test_spss_keeps_labels_and_both_states(survey_run, tmp_path):
    export(survey_run, "sav", tmp_path, "--entities", "PERSON")
    frame, described = pyreadstat.read_sav(tmp_path / "person.sav", user_missing=True)
    assert frame["JOB"].tolist() == [1, 2, 8, 9, 3, 4, 7]
    assert [span["lo"] for span in described.missing_ranges["JOB"]] == [8, 9]
    labels = described.variable_value_labels["JOB"]
    assert (labels[6], labels[8], labels[9]) == ("<b>Peón</b>", "Not applicable", "Missing")
    assert sum(map(math.isnan, pyreadstat.read_sav(tmp_path / "person.sav")[0]["JOB"])) == 2


@pytest.mark.parametrize("file_format", ["parquet", "csv", "dta", "sav"])
def test_nothing_is_overwritten_unasked(survey_run, tmp_path, file_format):
    name = export(survey_run, file_format, tmp_path)["entities"]["PERSON"]["files"][0]
    written = files_in(tmp_path)
    (tmp_path / name).write_text("edited")
    command = ("export", survey_run, "--format", file_format, "--output", tmp_path)
    assert "--overwrite" in refusal(*command)
    assert (tmp_path / name).read_text() == "edited"
    rxdb(*command, "--overwrite")
    assert (tmp_path / name).stat().st_size > 100
    assert files_in(tmp_path) == written


def test_overwrite_spares_what_no_export_wrote(survey_run, tmp_path):
    (tmp_path / "person").mkdir()
    (tmp_path / "person" / "notes.txt").write_text("mine")
    assert "no export wrote it" in refusal(
        "export", survey_run, "--output", tmp_path, "--overwrite"
    )
    assert files_in(tmp_path) == ["person/notes.txt"]


def test_too_little_memory_is_refused_first(survey_run, tmp_path):
    flags = ("--format", "dta", "--output", tmp_path / "out", "--max-memory-mb", 100)
    assert "needs 250 MB" in refusal("export", survey_run, *flags)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("file_format", ["dta", "sav"])
def test_every_entity_of_a_real_database(miranda_run, tmp_path, file_format):
    entities = export(miranda_run, file_format, tmp_path)["entities"]
    assert (entities["VIVIEN"]["rows"], entities["AGMAESTR"]["rows"]) == (13_919, 3_753)
    frame, _ = getattr(pyreadstat, f"read_{file_format}")(tmp_path / f"person.{file_format}")
    assert frame["ALFAB"].value_counts(sort=False).sort_index().tolist() == [35_338, 8_413, 8_438]


def test_exports_as_workflow_targets(survey, tmp_path):
    config = {"database": survey, "output_root": "out"}
    exported = tmp_path / "out" / "exports" / "person.csv"
    choice = "{formats: [csv, sav], entities: [PERSON], areas: ['01']}"
    snakemake(tmp_path, "export", export=choice, **config)
    assert files_in(exported.parent) == ["person.csv", "person.sav"]
    assert len(pd.read_csv(exported)) == 4
    assert "Nothing to be done" in snakemake(tmp_path, "export", export=choice, **config).text
    snakemake(tmp_path, "export_csv", **config)
    assert len(pd.read_csv(exported)) == 7
    exported.write_text("edited")
    assert "overwrite: true" in snakemake(tmp_path, "export_csv", expect=1, **config).text
    assert exported.read_text() == "edited"
