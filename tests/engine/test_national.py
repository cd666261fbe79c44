"""Queries over the whole database are few, come before the extraction, and never cost a run."""

import json
import re
from collections import Counter

import pytest

from engine.standin.install import as_rxdb, behaving
from rxdb_extractor.pipeline.summary import summarize_run
from support.commands import rxdb, snakemake
from support.contained import call
from support.databases import Ent, Var, areas, build, text
from support.outputs import load, read_file


def country(folder, numeric=False, extra=(), scope="TOWN"):
    """Two provinces, three towns of which one is empty, three homes and five people."""
    homes = Ent("HOME", [2, 0, 1], [], [Ent("PERSON", [1, 3, 1], [Var("AGE", [9, 8, 7, 6, 5])])])
    towns = areas("TOWN", [2, 1], ["001", "002", "001"], homes)
    if numeric:
        towns.variables = [Var("IDTOWN", [1, 2, 1], ranges=[(1, 200)])]
    towns.variables += [text("TOWN", ["Alta", "Baja", "Cruz"]), *extra]
    classic = build(folder / "db" / "db.dicx", areas("PROV", [2], ["02", "06"], towns))
    profile = call("inspect", classic, "--emit-profile", "--selection-entity", scope).json
    (folder / "profile.json").write_text(json.dumps(profile))
    return as_rxdb(classic, folder / "sealed"), "--profile", folder / "profile.json"


@pytest.fixture
def run(ways, tmp_path):
    def extract_many(inputs, *flags, expect=0, **behaviour):
        command = ("extract-many", *inputs, *ways["library"], "--output-root", tmp_path / "out")
        environment = behaving(journal=tmp_path / "journal", **behaviour)
        return rxdb(*command, "--shard-size", 3, *flags, env=environment, expect=expect)

    return extract_many


def area_tables(tmp_path):
    return {path.stem: read_file(path).to_pydict() for path in tmp_path.glob("out/areas/*")}


@pytest.mark.parametrize("numeric", [False, True])
def test_each_entity_is_scanned_once_before_the_extraction(run, tmp_path, numeric):
    manifest = run(country(tmp_path, numeric)).json
    entries = map(json.loads, (tmp_path / "journal").read_text().splitlines())
    programs = [entry["spc"] for entry in entries if "spc" in entry]
    national = [spc for spc in programs if "SELECTION" not in spc]
    scanned = Counter(re.findall(r"(\w+)\.\w+$", spc)[0] for spc in national)
    assert scanned == {"PROV": 1, "TOWN": 1, "HOME": 1, "PERSON": 1}
    assert programs[:4] == national
    tables = area_tables(tmp_path)
    assert manifest["complete"] is True
    assert tables["town"]["XTOWN"] == ["02001", "02002", "06001"]
    assert tables["town"]["TOWN"] == ["Alta", "Baja", "Cruz"]
    counts = [tables[level]["person_count"] for level in ("town", "prov", "root")]
    assert counts == [[4, 0, 1], [4, 1], [5]]


def test_areas_below_the_scope_are_counted_as_records(run, tmp_path):
    inputs = country(tmp_path, scope="PROV")
    manifest = run(inputs).json
    assert (manifest["identity_scope"], manifest["complete"]) == ("PROV", True)
    assert area_tables(tmp_path)["prov"]["town_count"] == [2, 1]
    persons = read_file(tmp_path / "out" / "prov=06" / "person.parquet")
    assert persons.select(["XPROV", "XTOWN"]).to_pylist() == [{"XPROV": "06", "XTOWN": "06001"}]


def test_a_failed_scan_leaves_completeness_unknown(run, tmp_path):
    inputs, fault = country(tmp_path), "crash"
    result = run(inputs, fault=fault, when="FREQ PERSON", unless="SELECTION")
    manifest = result.json
    assert (manifest["status"], manifest["complete"]) == ("pass", False)
    assert manifest["coverage"]["records"]["PERSON"] == {"extracted": 5, "in_source": None}
    assert "all areas, entity PERSON" in manifest["failed_queries"][0]
    assert "all areas, entity PERSON" in result.stderr
    assert "Completeness unknown" in summarize_run(manifest)
    assert [item["entity"] for item in manifest["left_out"]["entities"]] == ["ROOT", "PROV", "TOWN"]
    assert area_tables(tmp_path) == {}
    table = call("tabulate", tmp_path / "out", "PERSON")
    assert table.stdout == "count\n5\n"
    assert "may be partial" in table.stderr

    mended = run(inputs).json
    assert (mended["complete"], mended["skipped"], len(area_tables(tmp_path))) == (True, 3, 3)
    (tmp_path / "journal").unlink()
    assert run(inputs).json == mended
    assert "spc" not in (tmp_path / "journal").read_text()

    answers = tmp_path / "out" / ".identity" / "national-queries.json"
    answers.write_text(answers.read_text().replace("Alta", "Otra"))
    assert run(inputs).json == mended


def test_a_failed_list_of_areas_shows_at_once_or_yields_to_an_inventory(run, tmp_path):
    inputs, fault = country(tmp_path), {"fault": "compile_error", "when": "IDTOWN"}
    message = run(inputs, expect=2, **fault).error
    assert "refuses this program" in message
    assert "Set `partitions`" in message
    assert not (tmp_path / "out").exists()
    (tmp_path / "towns.txt").write_text("02001\n02002\n06001\n")
    manifest = run(inputs, "--partitions", tmp_path / "towns.txt", **fault).json
    assert (manifest["completed"], manifest["coverage"]["areas"]["in_source"]) == (3, None)


def test_an_areas_variable_that_fails_costs_only_its_table(run, tmp_path):
    manifest = run(country(tmp_path), fault="compile_error", when="TOWN.TOWN").json
    assert manifest["complete"] is True
    assert set(area_tables(tmp_path)) == {"root", "prov"}


def test_area_tables_honour_blocked_variables(run, ways, tmp_path):
    extra = [Var("BAD", [1, 2, 3], alias="BAD"), *(Var(name, [4, 5, 6]) for name in "ABCD")]
    inputs = country(tmp_path, extra=extra)
    assert '"blocked_variables": ["TOWN.BAD"]' in run(inputs, "--limit", 1).stderr
    draft = rxdb("inspect", inputs[0], *ways["library"], "--emit-profile").json
    assert draft["areas"] == [{"entity": "TOWN", "blocked_variables": ["TOWN.BAD"]}]
    draft["areas"][0]["blocked_variables"].append("TOWN.TOWN")
    (tmp_path / "out").rename(tmp_path / "first")
    (tmp_path / "journal").unlink()
    inputs[2].write_text(json.dumps(load(inputs[2]) | {"areas": draft["areas"]}))
    run(inputs, "--limit", 1)
    towns = area_tables(tmp_path)["town"]
    assert (towns["D"], towns.keys() & {"BAD", "TOWN"}) == ([4, 5, 6], set())
    assert "TOWN.TOWN" not in (tmp_path / "journal").read_text()


def test_one_core_suits_an_engine_that_one_process_can_open(run, tmp_path):
    result = run(country(tmp_path), "--workers", 1, exclusive=tmp_path / "lock")
    assert result.json["complete"] is True


def test_the_memory_request_grows_with_the_records_and_the_width(library, tmp_path):
    variables = [Var(f"V{number}", [1] * 20_001) for number in range(5)]
    towns = areas("TOWN", [2], ["01", "02"], Ent("ITEM", [1, 20_000], variables))
    config = {"database": build(tmp_path / "db.dicx", towns), "engine_library": library}

    def requests(width):
        text = snakemake(tmp_path, "-n", batch_width=width, **config).text
        jobs = re.findall(r"partition=town=(\d+).*?mem_mb=(\d+)", text, re.DOTALL)
        return {code: int(megabytes) for code, megabytes in jobs}

    narrow, wide = requests(1), requests(5)
    assert wide["01"] <= narrow["02"] < 600 < wide["02"]
