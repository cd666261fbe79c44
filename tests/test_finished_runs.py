"""No ordinary slip costs a finished run."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from rxdb_extractor.support.bundle import slice_modules
from support.commands import REPOSITORY, refusal, run, rxdb, snakemake, starting_with
from support.contained import call
from support.databases import Ent, Var, areas, build, text
from support.outputs import (
    contents,
    extracted_since,
    load,
    read_entity,
    slice_stamps,
)


def towns(path, ages=(1, 2, 3), codes=("01", "02"), **options):
    names = text("NAME", ["año"] * 3)
    people = Ent("PERSON", [2, 1], [Var("AGE", list(ages)), Var("SECRET", [7, 8, 9]), names])
    return build(path, areas("TOWN", [2], list(codes), people), **options)


def extract(database, root, *flags):
    return rxdb("extract-many", database, "--output-root", root, "--shard-size", 9, *flags).json


def refused(database, root, *flags):
    """The message of a run that must leave the root as it is."""
    before = contents(root)
    message = refusal("extract-many", database, "--output-root", root, *flags)
    assert contents(root) == before
    return message


def blocking_profile(database, path):
    profile = call("inspect", database, "--emit-profile").json
    profile["entities"][0]["blocked_variables"] = ["PERSON.SECRET"]
    path.write_text(json.dumps(profile))
    return path


def as_release_one_left_it(root):
    """Release 0.1.0 kept no settings, and only the names of the database and the cut."""
    for name, kept in ((".owner.json", 2), ("run-manifest.json", None)):
        document = load(root / name)
        del document["settings"]
        if kept:
            document = {key: document[key] for key in ("database_name", "selection_entity")}
        (root / name).write_text(json.dumps(document))


def without_hidden_files(root):
    for path in root.glob(".*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture(scope="module")
def shaped(tmp_path_factory):
    """A database, and a run of it under a profile, an encoding and an inventory."""
    folder = tmp_path_factory.mktemp("shaped")
    database = towns(folder / "db" / "db.dicx")
    (folder / "areas.txt").write_text("01")
    settings = {
        "profile": blocking_profile(database, folder / "profile.json"),
        "encoding": "cp850",
        "partitions": folder / "areas.txt",
    }
    extract(database, folder / "root", *(f"--{key}={value}" for key, value in settings.items()))
    return database, folder / "root", settings


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    database = towns(folder / "db" / "db.dicx")
    extract(database, folder / "root")
    return database, folder / "root"


@pytest.fixture
def database(plain):
    return plain[0]


@pytest.fixture
def root(plain, tmp_path):
    return shutil.copytree(plain[1], tmp_path / "root")


@pytest.mark.parametrize("change", [None, without_hidden_files, as_release_one_left_it])
def test_a_command_that_omits_a_setting_is_refused(shaped, tmp_path, change):
    database, made, settings = shaped
    root = shutil.copytree(made, tmp_path / "root")
    if change:
        change(root)
    before = contents(root)
    message = snakemake(tmp_path, "report", database=database, output_root=root, expect=2).stderr
    assert contents(root) == before
    for part in ("profile=", "encoding=cp850", "areas.txt", "resume=false", "rxdb report"):
        assert part in message
    others = [f"--{key}={value}" for key, value in settings.items() if key != "encoding"]
    assert "add: encoding=cp850 (with rxdb, --encoding)" in refused(database, root, *others)


def test_force_is_no_licence_to_omit_a_setting_and_no_resume_is(shaped, tmp_path):
    database, made, _ = shaped
    root = shutil.copytree(made, tmp_path / "root")
    assert "omits" in snakemake(tmp_path, "-F", database=database, output_root=root, expect=2).text
    assert extract(database, root, "--no-resume")["settings"] == {}
    assert read_entity(root, "PERSON")["SECRET"].to_pylist() == [7, 8, 9]
    assert extract(database, root)["skipped"] == 2


def test_a_trial_can_be_continued_but_not_by_asking_for_its_report(database, tmp_path):
    extract(database, tmp_path / "root", "--limit", 1)
    asked = snakemake(tmp_path, "report", database=database, output_root="root", expect=2)
    assert "add: limit=1" in asked.stderr
    manifest = extract(database, tmp_path / "root")
    assert (manifest["skipped"], manifest["completed"]) == (1, 1)


def test_a_whole_run_comes_back_from_an_inventory_of_some_areas(database, root, tmp_path):
    (tmp_path / "areas.txt").write_text("02")
    assert extract(database, root, "--partitions", tmp_path / "areas.txt")["complete"] is False
    assert extract(database, root)["skipped"] == 2


@pytest.mark.parametrize("change", [without_hidden_files, as_release_one_left_it])
def test_another_source_is_refused_in_a_root_with_no_record(root, tmp_path, change):
    change(root)
    assert "is another database" in refused(towns(tmp_path / "db.dicx", ages=(4, 5, 6)), root)


def test_a_source_may_move_or_be_corrected_and_only_no_resume_swaps_it(database, root, tmp_path):
    moved = shutil.copytree(database.parent, tmp_path / "moved") / database.name
    assert extract(moved, root)["skipped"] == 2
    assert extract(towns(moved, ages=(4, 5, 6)), root)["completed"] == 2
    other = towns(tmp_path / "c2022" / "db.dicx", codes=("02", "03"))
    assert "is another database" in refused(other, root)
    (root / "town=01" / "notes.txt").write_text("mine")
    extract(other, root, "--no-resume")
    assert os.listdir(root / "town=01") == ["notes.txt"]
    assert read_entity(root, "PERSON")["person_key"].to_pylist() == ["02:1", "02:2", "03:1"]


def test_the_stored_run_of_release_one_is_protected_and_then_renewed(survey, tmp_path):
    root = tmp_path / "root"
    shutil.unpack_archive(Path(__file__).with_name("stored") / "format-1.zip", root)
    assert call("report", root).json["made"] == ["quality", "report"]
    assert "is another database" in refused(towns(tmp_path / "survey.dicx"), root)
    asked = snakemake(tmp_path, "report", database=survey, output_root=root, expect=2)
    assert "add: controls=… (" in asked.stderr
    assert extract(survey, root)["completed"] == 3
    assert not (root / "controls.json").exists()


def test_counts_that_contradict_verified_partitions_are_refused_together(database, root, tmp_path):
    (tmp_path / "areas.csv").write_text("selection_code,PERSON\n01,1\n02,2\n")
    flags = ("--partitions", tmp_path / "areas.csv")
    for more in ([], ["--no-resume"]):
        message = refused(database, root, *flags, *more)
        assert "town=01: PERSON has 2, not 1\n  town=02: PERSON has 1, not 2" in message
    (root / "town=01" / "person.parquet").write_bytes(b"damaged")
    assert "town=01" not in refused(database, root, *flags)


@pytest.mark.parametrize("folder", ["town=01", "town=09", "areas", "."])
def test_extract_does_not_write_into_a_run(database, root, folder):
    before = contents(root)
    result = call("extract", database, "--selection-code", "02", "--output", root / folder)
    assert "belongs to the run" in result.error
    assert contents(root) == before


def test_a_rerun_deletes_only_what_we_wrote(database, root, tmp_path):
    (tmp_path / "controls.csv").write_text("entity,where,expected\nPERSON,,3\n")
    controls = ("--controls", tmp_path / "controls.csv")
    extract(database, root, *controls)
    call("report", root)
    extract(database, root)
    mine = ("controls.json", "areas/person.parquet", "report.html", "quality.csv")
    for name in mine:
        assert not (root / name).exists()
        (root / name).write_text("mine")
    extract(database, root, "--no-resume")
    assert "controls.json exists, and no run of ours" in refused(database, root, *controls)
    assert "report.html exists, and no run of ours" in call("report", root).error
    assert [(root / name).read_text() for name in mine] == ["mine"] * len(mine)


def test_times_play_no_part_for_any_target(database, root, tmp_path):
    def make():
        targets = ("report", "export_csv")
        return snakemake(tmp_path, *targets, database=database, output_root=root, shard_size=1)

    def date_ahead(*paths):
        for path in paths:
            os.utime(path, (time.time() + 1e6,) * 2)

    make()
    date_ahead(root / "run-manifest.json", root / "quality.json")
    assert "Nothing to be done" in make().text
    date_ahead(*root.rglob("*"))
    (root / "town=02" / "person.parquet").unlink()
    stamps = slice_stamps(root)
    make()
    assert extracted_since(root, stamps) == ["town=02"]
    assert call("verify", root).json["problems"] == []
    assert "Nothing to be done" in make().text


def test_a_cut_off_file_is_made_again_by_either_route(database, root, tmp_path):
    snakemake(tmp_path, "report", database=database, output_root=root)
    whole = {name: (root / name).read_bytes() for name in ("quality.json", "quality.csv")}
    whole["report.html"] = (root / "report.html").read_bytes()
    assert call("report", root).json["made"] == []
    for name, content in whole.items():
        (root / name).write_bytes(content[:-20])
        assert call("report", root).json["made"] == [Path(name).stem]
    (root / "quality.json").write_bytes(whole["quality.json"][:-20])
    snakemake(tmp_path, "report", database=database, output_root=root)
    assert {name: (root / name).read_bytes() for name in whole} == whole
    without_hidden_files(root)
    assert call("report", root).json["made"] == ["quality", "report"]


def test_the_code_in_a_slices_identity_is_all_that_an_extraction_runs(database, tmp_path):
    """A real run's jobs report each of our modules that they load."""
    report_modules = f"""
import atexit, sys
@atexit.register
def report():
    if "extract_shard" in sys.argv[0]:
        import rxdb_extractor.source.engine.source
        files = [m.__file__ for name, m in sys.modules.items() if "rxdb_extractor." in name]
        open({str(tmp_path / "loaded")!r}, "w").write("\\n".join(files))
"""
    flags = ("--output-root", tmp_path / "root", "--shard-size", 9)
    rxdb("extract-many", database, *flags, env=starting_with(report_modules, tmp_path))
    core = REPOSITORY / "workflow" / "lib" / "rxdb_extractor"
    files = (tmp_path / "loaded").read_text().splitlines()
    loaded = {Path(file).relative_to(core).as_posix() for file in files}
    assert "slices/writer.py" in loaded
    # The script itself tunes the garbage collector, and a folder's __init__ is only its title.
    outside = {name for name in loaded - slice_modules() if not name.endswith("__init__.py")}
    assert outside <= {"support/garbage.py"}
    folders = {name.partition("/")[0] for name in slice_modules()}
    assert folders.isdisjoint({"cli", "demo", "export", "query", "report", "tables", "verify"})


def test_a_disk_with_no_locks_is_named_with_the_remedy(database, tmp_path):
    no_locks = """
import errno, filelock
def acquire(self, *arguments, **options):
    raise OSError(errno.ENOLCK, "No locks available")
filelock.FileLock.acquire = acquire
"""
    command = [sys.executable, "-m", "rxdb_extractor", "extract-many", database]
    result = run(command, cwd=tmp_path, env=starting_with(no_locks, tmp_path), expect=2)
    assert "a disk with no file locks" in result.error


def test_partitions_that_share_a_scope_code_fail_the_run(database, root):
    (path,) = root.glob(".checkpoints/town-02-*")
    path.write_text(json.dumps(load(path) | {"scope_codes": ["01", "02"]}))
    message = refusal("extract-many", database, "--output-root", root)
    assert "Keys are not unique across the run: several partitions hold the TOWN 01." in message
    assert not (root / "run-manifest.json").exists()
