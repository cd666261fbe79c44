"""Runs that fail or are cut short, and the same command finishing them."""

import os
import random
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from rxdb_extractor.pipeline.workspace import Workspace
from rxdb_extractor.stored.owner import Owner
from rxdb_extractor.support.records import read_record
from support.commands import RXDB, refusal, run, rxdb, snakemake, snakemake_command
from support.databases import Ent, Var, areas, build
from support.outputs import extracted_since, load, slice_hashes, slice_stamps
from support.processes import kill_all, kill_first, paused, press_ctrl_c, running, wait_for

pytestmark = pytest.mark.windows

PARTITIONS = 240


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return rxdb("demo", tmp_path_factory.mktemp("db"), "--scale", PARTITIONS // 20).json["database"]


@pytest.fixture(scope="module")
def undisturbed(database, tmp_path_factory):
    root = tmp_path_factory.mktemp("undisturbed")
    rxdb("extract-many", database, "--output-root", root)
    return root


def finished(root):
    return {path.name.split("-")[1] for path in root.glob(".checkpoints/*.json")}


def visible_files(root):
    """All that a run leaves, apart from its logs and identity files."""
    paths = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return sorted(path for path in paths if path.parts[0] not in (".logs", ".identity"))


def assert_finishes(command, directory, undisturbed):
    root = directory / "out"
    kept, stamps = {f"radio={code}" for code in finished(root)}, slice_stamps(root)
    run(command, cwd=directory)
    assert kept.isdisjoint(extracted_since(root, stamps))
    assert slice_hashes(root) == slice_hashes(undisturbed)
    assert visible_files(root) == visible_files(undisturbed)
    assert (root / "SHA256SUMS").read_bytes() == (undisturbed / "SHA256SUMS").read_bytes()


KILLS = (kill_all, kill_first, press_ctrl_c)
# Under Wine each start takes seconds, and Ctrl-C needs a console.
SEEDS = [pytest.param(n, marks=() if n in (0, 1, 3, 7) else pytest.mark.posix) for n in range(12)]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_same_command_finishes_after_any_interruption(database, undisturbed, tmp_path, seed):
    """Each seed interrupts twice: everything killed, only the first process killed, or Ctrl-C."""
    rng = random.Random(seed)
    root = tmp_path / "out"
    command = snakemake_command(database=database, output_root=root, shard_size=80)
    if seed % 4 == 3:
        command = [*RXDB, "extract-many", database, "--output-root", root, "--shard-size", 80]
    first, second = sorted(
        rng.choice([0, PARTITIONS, *rng.sample(range(PARTITIONS), 3)]) for _ in range(2)
    )

    def interrupt(process, count):
        wait_for(process, lambda: any(root.glob(".work/run-*")) and len(finished(root)) >= count)
        time.sleep(rng.random() * (0.3 if count in (0, PARTITIONS) else 0.01))
        KILLS[seed % 3](process)
        process.wait(60)

    with running(command, tmp_path) as one:
        interrupt(one, first)
        with running(command, tmp_path) as two:
            interrupt(two, second)
            # Jobs that outlived their run may still be going, and must do no harm.
            assert_finishes(command, tmp_path, undisturbed)


def test_a_killed_run_of_single_jobs_finishes(demo, demo_run, tmp_path):
    command = snakemake_command(database=demo, output_root="out")
    with running(command, tmp_path) as process:
        wait_for(process, lambda: len(finished(tmp_path / "out")) >= 5)
    assert_finishes(command, tmp_path, demo_run)


@pytest.mark.posix
@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
def test_the_same_command_finishes_after_a_full_disk(database, undisturbed, tmp_path, share):
    """A stand-in for a full disk: after some files, every one that a job creates is /dev/full."""
    (tmp_path / "sitecustomize.py").write_text(
        "import io, os, sys\n"
        "if 'extract_shard' in sys.orig_argv[1]:\n"
        f"    room = iter(range({int(share * 3 * 80)}))\n"
        "    class FileIO(io.FileIO):\n"
        "        def __init__(self, path, mode='r'):\n"
        "            full = mode == 'w' and next(room, None) is None\n"
        "            super().__init__('/dev/full' if full else path, mode)\n"
        "    io.FileIO = FileIO\n"
    )
    command = snakemake_command(database=database, output_root="out", shard_size=80)
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    result = run(command, cwd=tmp_path, expect=1, env=os.environ | {"PYTHONPATH": paths})
    assert "No space left on device" in result.stderr.split("The run failed:")[1]
    assert not (tmp_path / "out" / "run-manifest.json").exists()
    assert_finishes(command, tmp_path, undisturbed)


@pytest.mark.parametrize("shard_size", [1, 10])
def test_a_failed_count_stops_no_other_partition(demo, own_run, tmp_path, shard_size):
    header, *rows = rxdb("partitions", demo).stdout.split()
    rows = [row.replace("73,56,137", "73,56,138") for row in rows[-13:]]
    (tmp_path / "areas.csv").write_text("\n".join([header, *rows]))
    flags = ("--partitions", tmp_path / "areas.csv", "--shard-size", shard_size)
    # Were it sound, the count would be refused before any work.
    (own_run / "radio=061471101" / "hogar.parquet").write_bytes(b"damaged")
    stamps = slice_stamps(own_run)
    message = refusal("extract-many", demo, "--output-root", own_run, *flags)
    assert (
        "radio=061471101: count:PERSONA failed for PERSONA (observed 137, expected 138)" in message
    )
    failed = own_run / "radio=061471101"
    assert os.listdir(failed) == ["validation.failed.json"]
    assert "061471101" not in finished(own_run)
    assert not (own_run / "run-manifest.json").exists()
    assert len(extracted_since(own_run, stamps)) == 12
    (check,) = [c for c in rxdb("validate", failed, expect=1).json["checks"] if not c["passed"]]
    assert (check["name"], check["detail"]) == ("count:PERSONA", "delta=-1")

    (tmp_path / "areas.csv").write_text("\n".join([header, *rows]).replace("56,138", "56,137"))
    assert rxdb("extract-many", demo, "--output-root", own_run, *flags).json["completed"] == 1
    assert not (failed / "validation.failed.json").exists()


def test_an_unreadable_area_stops_none_of_its_neighbours(tmp_path):
    items = Ent("ITEM", [1] * 4, [Var("AGE", ["1", "x", "3", "?"], "CHR", 1)])
    database = build(tmp_path / "db" / "db.dicx", areas("TOWN", [4], list("abcd"), items))
    result = snakemake(tmp_path, database=database, output_root="out", shard_size=4, expect=1)
    listed = result.stderr.split("The run failed:\n")[1].splitlines()
    assert [line.split()[0] for line in listed] == ["town=b:", "town=d:"]
    assert "row 4 of AGE is not a number" in listed[1]
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/*.parquet")) == [
        "town=a",
        "town=c",
    ]


def test_a_second_run_is_refused_at_once(database, undisturbed, tmp_path):
    root = tmp_path / "out"
    with running(snakemake_command(database=database, output_root=root), tmp_path) as first:
        wait_for(first, lambda: finished(root))
        with paused(first):
            assert "Another run is writing" in refusal(
                "extract-many", database, "--output-root", root
            )
        assert first.wait(120) == 0
    assert slice_hashes(root) == slice_hashes(undisturbed)


def test_a_stray_job_stops_though_its_folder_cannot_be_removed(database, tmp_path, monkeypatch):
    """As on Windows, where an open file keeps its folder in place."""
    root = tmp_path / "out"
    command = snakemake_command(database=database, output_root=root, shard_size=PARTITIONS)
    with running(command, tmp_path) as process:
        wait_for(process, lambda: any(root.glob(".work/run-*/shard-0001")))
        with paused(process) as family:
            process.kill()
            process.wait()
            monkeypatch.setattr(Path, "rename", lambda *_: None)
            monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: None)
            next_run = Workspace(root)
            next_run.open(read_record(root / ".owner.json", Owner))
            next_run.close()
            published = len(slice_stamps(root))
        psutil.wait_procs(family[1:], timeout=120)
    # One that was on its way may still arrive, as no folder was renamed here.
    assert len(slice_stamps(root)) <= published + 1 < PARTITIONS


def test_a_source_that_changes_fails_the_run(own_demo, tmp_path):
    root = tmp_path / "out"
    with running(snakemake_command(database=own_demo, output_root=root), tmp_path) as process:
        wait_for(process, lambda: finished(root))
        with paused(process), open(own_demo.parent / "demo_edad.rbf", "r+b") as data:
            data.write(bytes(8))
        assert process.wait(120) == 1
    assert "demo_edad.rbf changed during the run" in (tmp_path / "run.log").read_text("utf-8")
    assert not (root / "run-manifest.json").exists()
    assert (
        rxdb("extract-many", own_demo, "--output-root", root, "--shard-size", 20).json["skipped"]
        == 0
    )


@pytest.mark.posix
def test_a_terminal_gets_progress_and_a_summary(database, tmp_path):
    import termios

    controller, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 150))
    command = [*RXDB, "extract-many", database, "--output-root", str(tmp_path), "--workers", "1"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(controller, 4096):
                shown += chunk
    os.close(controller)
    persons = load(tmp_path / "run-manifest.json")["coverage"]["records"]["PERSONA"]["in_source"]
    for part in ("/240 partitions", "records/s", "left", "PASS: 240 partitions", f"{persons:,}"):
        assert part in shown.decode()
    assert b"rxdb verify" in shown
    assert shown.count(b"\n") < 15
