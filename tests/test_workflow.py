"""The workflow, as a Snakemake user drives it."""

import subprocess

import pytest

from support.commands import refusal, rxdb, snakemake
from support.databases import Ent, Var, areas, build
from support.outputs import (
    extracted_since,
    load,
    read_entity,
    read_file,
    slice_hashes,
    slice_stamps,
)

TARGET = "results/demo/radio=061471101/validation.json"


def test_a_default_run_has_a_job_for_each_partition(demo, demo_run, tmp_path):
    planned = snakemake(tmp_path, "-n", database=demo)
    assert not (tmp_path / "results").exists()
    result = snakemake(tmp_path, database=demo)
    jobs = {"write_identity": 20, "extract_partition": 20, "write_run_manifest": 1, "default": 1}
    assert planned.job_counts == result.job_counts == jobs
    assert "input: results/demo/.identity/radio=061471101.json" in result.log
    root = tmp_path / "results" / "demo"
    assert slice_hashes(root) == slice_hashes(demo_run)
    manifest = load(root / "run-manifest.json")
    assert manifest["fingerprint"] == load(demo_run / "run-manifest.json")["fingerprint"]
    assert (manifest["completed"], manifest["skipped"], manifest["workers"]) == (20, 0, 2)
    assert "Nothing to be done" in snakemake(tmp_path, database=demo).text
    assert not (root / ".work").exists()


def test_the_run_manifest_and_checkpoints_hold_the_specified_keys(demo, demo_run):
    manifest = load(demo_run / "run-manifest.json")
    expected = {
        "status": "pass",
        "database": str(demo),
        "output_root": str(demo_run),
        "partition_file": None,
        "partition_file_sha256": None,
        "partition_count": 20,
        "geography_key_mode": "cmpcode",
        "bridge_transport": "native",
        "complete": True,
    }
    assert {key: manifest[key] for key in expected} == expected
    outcome = next(o for o in manifest["partitions"] if o["selection_code"] == "061471101")
    assert outcome["output_dir"] == str(demo_run / "radio=061471101")
    (path,) = demo_run.glob(".checkpoints/radio-061471101-????????????.json")
    assert outcome["checkpoint"] == str(path)
    checkpoint, dataset = load(path), load(demo_run / "radio=061471101" / "dataset-manifest.json")
    assert checkpoint["row_counts"] == {"VIVIENDA": 73, "HOGAR": 56, "PERSONA": 137}
    assert checkpoint["dataset_manifest_hash"] == dataset["semantic_hash"]
    for key in ("source_hash", "profile_hash", "schema_hash", "runtime_hash"):
        assert manifest[key] == dataset["provenance"][key]


def test_area_tables_count_every_area(demo_run):
    radios = read_file(demo_run / "areas" / "radio.parquet").to_pylist()
    assert len(radios) == 20
    assert sum(radio["persona_count"] == 0 for radio in radios) == 1
    assert next(radio for radio in radios if radio["XRADIO"] == "061471101") == {
        "XPROV": "06",
        "XDPTO": "06147",
        "XFRAC": "0614711",
        "XRADIO": "061471101",
        "IDRADIO": "01",
        "NOMRADIO": "Radio 01",
        "RADIO": "061471101",
        "vivienda_count": 73,
        "hogar_count": 56,
        "persona_count": 137,
    }
    assert read_file(demo_run / "areas" / "frac.parquet")["NOMFRAC"][0].as_py() == "Fracción 01"


def test_a_single_target_builds_that_alone(demo, tmp_path):
    snakemake(tmp_path, TARGET, database=demo)
    root = tmp_path / "results" / "demo"
    stamps = slice_stamps(root)
    assert list(stamps) == ["radio=061471101"]
    assert "Nothing to be done" in snakemake(tmp_path, TARGET, database=demo).text
    snakemake(tmp_path, "-f", TARGET, database=demo)
    assert extracted_since(root, stamps) == ["radio=061471101"]
    unknown = snakemake(tmp_path, TARGET.replace("101/", "199/"), database=demo, expect=2)
    assert "not a partition of this run" in unknown.stderr


def test_all_and_a_single_target_extract_it_once(demo, demo_run, tmp_path):
    result = snakemake(tmp_path, "all", TARGET, database=demo, shard_size=10)
    assert result.job_counts["extract_partition"] == 1
    root = tmp_path / "results" / "demo"
    assert slice_hashes(root) == slice_hashes(demo_run)
    assert load(root / "run-manifest.json")["completed"] == 20


@pytest.mark.parametrize("shard_size", [1, 2])
def test_force_extracts_again(demo, tmp_path, shard_size):
    config = {"database": demo, "output_root": "out", "limit": 3, "shard_size": shard_size}
    snakemake(tmp_path, **config)
    stamps = slice_stamps(tmp_path / "out")
    snakemake(tmp_path, "-F", **config)
    assert len(extracted_since(tmp_path / "out", stamps)) == 3
    assert load(tmp_path / "out" / "run-manifest.json")["completed"] == 3


def test_a_large_run_is_sharded_and_gives_the_same_bytes_on_any_route(tmp_path):
    database = rxdb("demo", tmp_path / "db", "--scale", 4).json["database"]
    jobs = snakemake(tmp_path, database=database, output_root="a").job_counts
    assert "extract_partition" not in jobs
    assert jobs["extract_shard"] < 10
    snakemake(tmp_path, database=database, output_root="b", shard_size=33, cores=1)
    assert slice_hashes(tmp_path / "a") == slice_hashes(tmp_path / "b")
    for shard_size in (1, 7):
        again = snakemake(tmp_path, database=database, output_root="a", shard_size=shard_size)
        assert "Nothing to be done" in again.text


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ({"databse": "x.dicx"}, "Did you mean database"),
        ({"limit": 0}, "limit must be bigger"),
        ({"database": "absent.dicx"}, "absent.dicx: no such file"),
        ({"selection_entity": "RADIOS"}, "Did you mean RADIO"),
        ({"source_hash": "f" * 64}, "`source_hash` asks for"),
    ],
)
def test_a_bad_setting_is_refused_in_one_line(demo, tmp_path, config, problem):
    result = snakemake(tmp_path, expect=2, **{"database": demo} | config)
    assert problem in result.stderr.splitlines()[-1]
    assert not list(tmp_path.glob("results/*/*=*"))


def test_a_root_belongs_to_one_data_set(demo, own_run, tmp_path):
    before = slice_hashes(own_run)
    other = build(tmp_path / "other.dicx", areas("RADIO", [1], ["1"], Ent("ITEM", [1])))
    for arguments in ([other], [demo, "--selection-entity", "PROV"]):
        assert "holds demo.dicx by RADIO" in refusal(
            "extract-many", *arguments, "--output-root", own_run
        )
    assert slice_hashes(own_run) == before
    assert (own_run / "run-manifest.json").exists()


def test_a_users_files_in_the_root_are_never_replaced(demo, tmp_path):
    (tmp_path / "CITATION.md").write_text("mine")
    assert "no run of ours wrote it" in refusal("extract-many", demo, "--output-root", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["CITATION.md"]


@pytest.mark.parametrize("shard_size", [1, 9])
def test_awkward_codes_and_folders_stay_apart_and_stay_text(tmp_path, shard_size):
    codes = ["a b", "a/b", "A_B", "../..", "$(id)", "{x}", "ñ"]
    items = Ent("ITEM", [1] * len(codes), [Var("N", list(range(len(codes))))])
    database = build(tmp_path / "my año" / "db.dicx", areas("TOWN", [len(codes)], codes, items))
    root = tmp_path / "it's $HOME; (1)"
    manifest = rxdb(
        "extract-many", database, "--output-root", root, "--shard-size", shard_size
    ).json
    assert len({entry["folder"].lower() for entry in manifest["partitions"]}) == len(codes)
    assert read_entity(root, "ITEM")["item_key"].to_pylist() == [f"{code}:1" for code in codes]
    assert sorted(tmp_path.iterdir()) == [root, database.parent]


def test_a_run_explains_itself(miranda_run):
    checked = subprocess.run(
        ["sha256sum", "-c", "SHA256SUMS"], cwd=miranda_run, capture_output=True, text=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")
    for path in miranda_run.glob("**/*.parquet"):
        assert f"{path.relative_to(miranda_run)}: OK" in checked.stdout
    manifest, citation = (
        load(miranda_run / "run-manifest.json"),
        (miranda_run / "CITATION.md").read_text(),
    )
    for fact in (manifest["source_hash"], manifest["fingerprint"], "0.2.0", "52,189 of `PERSON`"):
        assert fact in citation
    categories = read_file(miranda_run / "codebook" / "categories.parquet").to_pylist()
    assert {"entity": "PERSON", "variable": "ECIVIL", "code": "4", "label": "viúdo"} in categories
    variables = read_file(miranda_run / "codebook" / "variables.parquet").to_pylist()
    assert len(variables) == 140
    course = next(v for v in variables if (v["entity"], v["variable"]) == ("PERSON", "CURSO"))
    assert (course["not_applicable"], course["missing"], course["mask"]) == (
        10,
        None,
        "CURSO__mask",
    )
