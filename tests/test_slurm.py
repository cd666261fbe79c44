"""The workflow through profiles/slurm, on a real SLURM."""

import shutil

import pytest

from support.commands import REPOSITORY, SNAKEMAKE, run
from support.outputs import extracted_since, load, slice_hashes, slice_stamps
from support.slurm import slurm_cluster

pytestmark = pytest.mark.slurm


def submit(directory, environment, *settings, expect=0):
    command = [*SNAKEMAKE, "all", "--snakefile", REPOSITORY / "Snakefile"]
    command += ["--profile", REPOSITORY / "profiles" / "slurm", "--latency-wait", 2]
    command += ["--slurm-init-seconds-before-status-checks", 2]
    command += ["--seconds-between-status-checks", 1]
    command += ["--config", "output_root=out", *settings]
    return run(command, cwd=directory, env=environment, expect=expect, timeout=400)


def test_a_cluster_run_equals_a_local_one(demo, demo_run, tmp_path, tmp_path_factory):
    root = tmp_path / "out"
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as environment:
        submit(tmp_path, environment, f"database={demo}", "shard_size=7")
        assert slice_hashes(root) == slice_hashes(demo_run)
        stamps = slice_stamps(root)
        (root / "radio=061471101" / "hogar.parquet").write_bytes(b"damaged")
        submit(tmp_path, environment, f"database={demo}", "shard_size=1")
        listing = ["squeue", "--noheader", "--states=all", "--format=%T %k %m %l"]
        jobs = run(listing, env=environment).stdout.splitlines()

    assert extracted_since(root, stamps) == ["radio=061471101"]
    assert slice_hashes(root) == slice_hashes(demo_run)
    fingerprints = (
        load(folder / "run-manifest.json")["fingerprint"] for folder in (root, demo_run)
    )
    assert len(set(fingerprints)) == 1
    assert all(job.startswith("COMPLETED") for job in jobs)
    extracting = [job for job in jobs if "rule_extract_" in job]
    assert len(extracting) == 4
    assert all(job.endswith("600M 11:00") for job in extracting)


def test_a_job_that_squeue_has_forgotten_is_judged_by_its_output(demo, tmp_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    (tmp_path / "areas.csv").write_text("selection_code,PERSONA\n061471101,137\n020010101,3\n")
    with slurm_cluster(folder, remembers_seconds=2) as environment:
        # SLURM purges only now and then. This squeue forgets each job the moment that it ends.
        squeue = folder / "bin" / "squeue"
        squeue.write_text(f'#!/bin/sh\nexec "{shutil.which("squeue")}" "$@" --states=PD,R,CG\n')
        squeue.chmod(0o755)
        failed = submit(tmp_path, environment, f"database={demo}", "partitions=areas.csv", expect=1)
    (reason,) = failed.stderr.split("The run failed:\n")[1].splitlines()
    assert reason.startswith("  radio=020010101: count:PERSONA failed")
    assert list(slice_stamps(tmp_path / "out")) == ["radio=061471101"]
