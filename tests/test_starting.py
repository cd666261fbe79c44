"""The first minutes: what a run prints, and places where Snakemake would not start."""

import os
import shlex
import shutil

import pytest

from support.commands import refusal, run, rxdb, snakemake, snakemake_command, starting_with
from support.outputs import slice_hashes

pytestmark = pytest.mark.windows


def test_a_run_prints_little_and_what_it_suggests_works(demo, tmp_path):
    result = snakemake(tmp_path, "report", database=demo, output_root="mi año", shard_size=10)
    assert len(result.text.splitlines()) < 20
    for part in ("Partitions to extract: 20", "Wrote mi año/report.html", "PASS: 20 partitions"):
        assert part in result.stderr
    assert result.log.count("rule extract_shard:") == 2
    suggestions = result.stderr.split("Try next:\n")[1].splitlines()
    printed = [rxdb(*shlex.split(line)[1:], cwd=tmp_path).stdout for line in suggestions]
    assert "PARENTESCO_label" in printed[0]
    assert (tmp_path / "stata" / "persona.dta").exists()


def test_a_target_after_config_is_put_right(demo, tmp_path):
    result = run([*snakemake_command(database=demo), "report"], cwd=tmp_path, expect=2)
    assert "A target goes first: snakemake report --cores" in result.stderr


def test_a_failure_is_printed_once(demo, tmp_path):
    (tmp_path / "areas.csv").write_text("selection_code,PERSONA\n061471101,3\n")
    extract_many = ("extract-many", demo, "--partitions", "areas.csv")
    for result in (
        snakemake(tmp_path, database=demo, partitions="areas.csv", expect=1),
        rxdb(*extract_many, cwd=tmp_path, expect=2),
    ):
        assert result.text.count("observed 137, expected 3") == 1
        assert len(result.text.splitlines()) < 10
    assert rxdb("extract-many", "absent.dicx", expect=2).text.count("no such file") == 1


def test_the_error_of_a_later_job_is_printed_once(demo, own_run, tmp_path):
    config = {"database": demo, "output_root": own_run, "export": "{entities: [NOPE]}"}
    assert snakemake(tmp_path, "export", expect=1, **config).text.count("no entity 'NOPE'") == 1


def test_snakemakes_own_errors_stay_on_the_screen(demo, tmp_path):
    assert "No rule to produce repot" in snakemake(tmp_path, "repot", database=demo, expect=1).text


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os._exit(9)", "radio=020010101: the job ended with no message"),
        ("import json; json.loads = None", "TypeError: 'NoneType' object is not callable"),
    ],
)
def test_a_job_that_crashes_is_named(demo, tmp_path, fault, message):
    code = f"import os, sys\nif 'extract_partition' in sys.orig_argv[1]: {fault}"
    arguments = ("extract-many", demo, "--limit", 1)
    assert message in refusal(*arguments, cwd=tmp_path, env=starting_with(code, tmp_path))


def test_extract_many_names_an_error_of_snakemake(demo, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / ".logs").write_text("a file where a folder should be")
    message = refusal("extract-many", demo, "--limit", 1, "--output-root", tmp_path / "out")
    assert ".logs" in message


@pytest.mark.posix
def test_extract_many_needs_no_home_and_no_user_name(demo, tmp_path):
    no_names = "import pwd\npwd.getpwuid = {}.__getitem__"
    environment = starting_with(no_names, tmp_path) | {"HOME": os.devnull}
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME", "XDG_CACHE_HOME"):
        environment.pop(name, None)
    arguments = ("extract-many", demo, "--limit", 1)
    assert rxdb(*arguments, cwd=tmp_path, env=environment).json["completed"] == 1


@pytest.mark.posix
def test_a_folder_whose_name_is_not_utf8(demo, demo_run, tmp_path):
    folder = shutil.copytree(demo.parent, tmp_path / os.fsdecode("año".encode("latin-1")))
    assert "is not UTF-8" in refusal("extract-many", demo.name, cwd=folder)
    assert not (folder / "results").exists()
    root = tmp_path / "out"
    rxdb("extract-many", demo.name, "--output-root", root, "--shard-size", 20, cwd=folder)
    assert slice_hashes(root) == slice_hashes(demo_run)
