"""What reruns, and what does not."""

import json
import os
import shutil
import sys

import pytest

from support.commands import REPOSITORY, run, rxdb, snakemake
from support.outputs import extracted_since, load, slice_hashes, slice_stamps

EXAMPLE = "radio=061471101"


def rerun(database, root, *flags, **options):
    """The folders that a run extracts, which must be those that its manifest says."""
    stamps = slice_stamps(root)
    arguments = ("extract-many", database, "--output-root", root, "--shard-size", 20, *flags)
    manifest = rxdb(*arguments, **options).json
    assert manifest == load(root / "run-manifest.json")
    completed = sorted(p["folder"] for p in manifest["partitions"] if p["status"] == "completed")
    assert completed == extracted_since(root, stamps)
    assert manifest["completed"] == len(completed)
    return completed


def flip_byte(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


def test_moving_and_touching_extract_nothing(own_demo, own_run, tmp_path):
    for path in own_demo.parent.iterdir():
        path.touch()
    for path in own_run.rglob("*"):
        os.utime(path, (1, 1))
    assert rerun(own_demo, own_run) == []
    assert "Nothing to be done" in snakemake(tmp_path, database=own_demo, output_root=own_run).text


def test_no_resume_extracts_everything(demo, own_run):
    assert len(rerun(demo, own_run, "--no-resume")) == 20


def test_a_changed_source_byte_reruns_everything(own_demo, own_run):
    assert rerun(own_demo, own_run) == []
    data = own_demo.parent / "demo_sexo.rbf"
    times = data.stat()
    flip_byte(data, 100)
    os.utime(data, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert len(rerun(own_demo, own_run)) == 20


def test_a_changed_profile_reruns_everything_and_removes_its_old_tables(demo, own_run, tmp_path):
    profile = rxdb("inspect", demo, "--emit-profile").json
    profile["entities"].pop()
    profile["foreign_keys"] = profile["foreign_keys"][:1]
    (tmp_path / "profile.json").write_text(json.dumps(profile))
    assert len(rerun(demo, own_run, "--profile", tmp_path / "profile.json")) == 20
    assert not list(own_run.glob("*/persona.parquet"))
    left_out = load(own_run / "run-manifest.json")["left_out"]["entities"]
    assert left_out == [{"entity": "PERSONA", "reason": "the profile does not list it"}]


def test_only_code_that_can_change_a_slice_reruns_everything(demo, own_run, tmp_path):
    for name in ("workflow", "scripts", "profiles", "config", "envs"):
        shutil.copytree(REPOSITORY / name, tmp_path / "copy" / name)
    command = [sys.executable, "-m", "snakemake", "--cores", 1, "--config", "shard_size=20"]
    command += [f"database={demo}", f"output_root={own_run}"]
    stamps = slice_stamps(own_run)
    for name in ("cli/options.py", "tables/quality.py", "pipeline/summary.py"):
        with open(tmp_path / "copy/workflow/lib/rxdb_extractor" / name, "a") as source:
            source.write("# changed\n")
    run(command, cwd=tmp_path / "copy")
    assert extracted_since(own_run, stamps) == []
    with open(tmp_path / "copy/workflow/lib/rxdb_extractor/support/arrays.py", "a") as source:
        source.write("# changed\n")
    run(command, cwd=tmp_path / "copy")
    assert len(extracted_since(own_run, stamps)) == 20


def test_another_pyarrow_reruns_everything(demo, own_run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import pyarrow; pyarrow.__version__ = '27.0.9'")
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    assert len(rerun(demo, own_run, env=os.environ | {"PYTHONPATH": paths})) == 20


def test_a_changed_expected_count_reruns_that_partition(demo, own_run, tmp_path):
    codes = [entry["selection_code"] for entry in load(own_run / "run-manifest.json")["partitions"]]
    rows = [f"{code},{137 if code == '061471101' else ''}" for code in reversed(codes)]
    (tmp_path / "areas.csv").write_text("\n".join(["selection_code,PERSONA", *rows]))
    assert rerun(demo, own_run, "--partitions", tmp_path / "areas.csv") == [EXAMPLE]
    assert (
        load(own_run / EXAMPLE / "dataset-manifest.json")["entities"]["PERSONA"]["expected_count"]
        == 137
    )


def test_each_kind_of_damage_reruns_its_partition_alone(demo, demo_run, own_run, tmp_path):
    def edit(path, old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def checkpoint(folder):
        return next(own_run.glob(f".checkpoints/{folder.name.replace('=', '-')}-*"))

    damages = [
        lambda folder: flip_byte(folder / "persona.parquet", 10),
        lambda folder: (folder / "hogar.parquet").unlink(),
        lambda folder: edit(
            folder / "dataset-manifest.json", '"batch_width": 5', '"batch_width": 6'
        ),
        lambda folder: (folder / "dataset-manifest.json").write_text("[]"),
        lambda folder: edit(folder / "validation.json", "duplicates=0", "duplicates=1"),
        lambda folder: (folder / "validation.json").unlink(),
        lambda folder: checkpoint(folder).unlink(),
        lambda folder: checkpoint(folder).write_text("{"),
        lambda folder: edit(checkpoint(folder), '"pass"', '"fail"'),
        shutil.rmtree,
    ]
    folders = sorted(own_run.glob("radio=*"))[: len(damages)]
    for damage, folder in zip(damages, folders, strict=True):
        damage(folder)
    planned = snakemake(tmp_path, "-n", database=demo, output_root=own_run)
    assert planned.text.count("rule extract_partition:") == len(damages)
    assert (own_run / "run-manifest.json").exists()
    assert rerun(demo, own_run) == [folder.name for folder in folders]
    assert slice_hashes(own_run) == slice_hashes(demo_run)


@pytest.mark.parametrize("name", ["areas/prov.parquet", "SHA256SUMS", "run-manifest.json"])
def test_a_damaged_file_at_the_root_is_rewritten_without_extracting(demo, own_run, tmp_path, name):
    snakemake(tmp_path, database=demo, output_root=own_run)
    content, stamps = (own_run / name).read_bytes(), slice_stamps(own_run)
    flip_byte(own_run / name, 30)
    snakemake(tmp_path, database=demo, output_root=own_run)
    assert (own_run / name).read_bytes() == content
    assert extracted_since(own_run, stamps) == []


def test_folders_that_the_inventory_dropped_stay_and_are_named(demo, own_run):
    before = slice_hashes(own_run)
    assert rerun(demo, own_run, "--limit", 18) == []
    manifest = load(own_run / "run-manifest.json")
    assert manifest["unlisted_partitions"] == sorted(slice_stamps(own_run))[18:]
    assert manifest["complete"] is False
    assert manifest["coverage"]["areas"] == {"extracted": 18, "in_source": 20}
    assert slice_hashes(own_run) == before
