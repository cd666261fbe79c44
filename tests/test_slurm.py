"""The workflow through profiles/slurm, on a real SLURM."""

import pytest

from support.commands import REPOSITORY, SNAKEMAKE, run
from support.outputs import extracted_since, load, slice_hashes, slice_stamps
from support.slurm import slurm_cluster

pytestmark = pytest.mark.slurm


def test_a_cluster_run_equals_a_local_one(demo, demo_run, tmp_path, tmp_path_factory):
    root = tmp_path / "out"

    def submit(shard_size):
        command = [*SNAKEMAKE, "all", "--snakefile", REPOSITORY / "Snakefile"]
        command += ["--profile", REPOSITORY / "profiles" / "slurm"]
        command += ["--slurm-init-seconds-before-status-checks", 2]
        command += ["--seconds-between-status-checks", 1]
        command += ["--config", f"database={demo}", "output_root=out", f"shard_size={shard_size}"]
        run(command, cwd=tmp_path, env=environment)

    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as environment:
        submit(7)
        assert slice_hashes(root) == slice_hashes(demo_run)
        stamps = slice_stamps(root)
        (root / "radio=061471101" / "hogar.parquet").write_bytes(b"damaged")
        submit(1)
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
