"""No record stays behind in a hidden or outdated file."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from support.commands import RXDB, snakemake, starting_with
from support.contained import call

# A stand-in for a long export: it has written its records, and waits to move them into place.
PAUSE = """
import os, time
def wait(*paths):
    print(flush=True)
    time.sleep(120)
os.replace = wait
"""


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.fixture
def workflow(survey, own_survey_run, tmp_path):
    def start(*arguments, **export):
        config = {"database": survey, "output_root": own_survey_run, "shard_size": 3}
        return snakemake(tmp_path, *arguments, **config, export=json.dumps(export))

    return start


@pytest.mark.parametrize("name", sorted({"SIGTERM", "SIGHUP", "SIGKILL"} & set(dir(signal))))
def test_a_killed_export_leaves_no_record(survey_run, tmp_path, name):
    output = tmp_path / "shared"
    command = [*RXDB, "export", survey_run, "--format", "csv", "--output", output]
    environment = starting_with(PAUSE, tmp_path)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        (staged,) = output.glob(".*/person.csv")
        assert call("export", survey_run, "--output", output, "--format", "dta").code == 0
        assert staged.exists(), "an export removed the files of one that was still running"
        process.send_signal(getattr(signal, name))
    deadline = time.monotonic() + 30
    while list(output.glob(".*")) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert {path.suffix for path in output.iterdir()} == {".dta", ".json"}


def test_an_export_clears_what_a_power_cut_left_and_minds_no_system_file(survey_run, tmp_path):
    assert call("export", survey_run, "--output", tmp_path).code == 0
    written = files_in(tmp_path)
    for name in (".rxdb-export-x/person.csv", "person/.DS_Store", "person/._person-0001.parquet"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("left")
    assert call("export", survey_run, "--output", tmp_path, "--overwrite").code == 0
    assert files_in(tmp_path) == written


def test_a_narrowed_export_takes_our_wider_files_away(workflow, own_survey_run):
    folder = own_survey_run / "exports"
    workflow("export", formats=["csv", "parquet"])
    (folder / "mine.csv").write_text("mine")
    narrowed = workflow("export", formats=["csv"], entities=["HOME"])
    assert sorted(os.listdir(folder)) == [
        "codebook.json",
        "export-manifest.json",
        "home.csv",
        "mine.csv",
    ]
    assert call("verify", folder).code == 0
    for name in ("person.csv", "person/person-0001.parquet"):
        assert name in narrowed.stderr


def test_delete_all_output_removes_all_of_ours_and_nothing_else(workflow, own_survey_run):
    root = own_survey_run
    workflow("export", "report")
    shutil.copy(root / "town=01" / "person.parquet", root / "town=01" / "mine.parquet")
    (root / "areas" / "mine.parquet").write_text("mine")
    before = files_in(root)
    workflow("--delete-all-output", "-n")
    assert files_in(root) == before
    workflow(root / "town=02" / "validation.json", "--delete-all-output")
    assert [path.name for path in sorted(root.glob("town=*"))] == ["town=01", "town=03"]
    assert "Skipping" not in workflow("report", "--delete-all-output").text
    left = [name for name in files_in(root) if not name.startswith((".logs", ".lock"))]
    assert left == ["areas/mine.parquet", "town=01/mine.parquet"]
