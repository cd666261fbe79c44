"""Runs that earlier releases stored still open, whole.

Each archive in `stored/` is a run of the synthetic survey, as first written in that format.
Never regenerate one: a new format adds its own.
"""

import shutil
from pathlib import Path

import pytest

import rxdb_extractor
from support.commands import rxdb
from support.outputs import load, read_file

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("format-*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "run")
    return tmp_path / "run"


def test_the_current_format_has_an_archive(survey_run):
    version = load(survey_run / "run-manifest.json")["run_manifest_version"]
    assert f"format-{version}" in [archive.stem for archive in ARCHIVES]


def test_it_verifies_and_equals_a_new_run(stored, survey, survey_run):
    assert rxdb("validate", stored / "town=01").json["status"] == "pass"
    assert rxdb("verify", stored, "--source", survey).json["problems"] == []
    assert rxdb("diff", stored, survey_run).json["status"] == "pass"


def test_it_is_read_tabulated_and_exported(stored, tmp_path):
    persons = rxdb_extractor.open_run(stored).table("PERSON", ["AGE", "HOME.KIND"], labels=True)
    assert persons.to_pydict() == {
        "AGE": [30, 28, 3, 70, 30, 30, 120],
        "HOME.KIND": ["House", "House", "House", "Flat", "House", "House", "House"],
    }
    assert rxdb("tabulate", stored, "PERSON", "--by", "SEX").stdout.split() == [
        "SEX,SEX_label,count,weighted",
        "1,Male,3,14",
        "2,Female,4,13.5",
    ]
    rxdb("export", stored, "--output", tmp_path / "export")
    exported = read_file(tmp_path / "export" / "person" / "person-0001.parquet")
    assert exported["JOB__mask"].to_pylist() == [0, 0, 2, 3, 0, 0, 0]
