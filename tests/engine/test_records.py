"""Records rebuilt from the stand-in's frequency tables equal the native reader's."""

import hashlib
import json

import pytest

from engine.standin.install import as_rxdb, behaving
from support.commands import rxdb, snakemake
from support.databases import Var, build, text, town
from support.outputs import load, read_file

EXAMPLE = "radio=061471101"


def assert_same(one, other):
    report = rxdb("diff", one, other).json
    assert all(entity["rows_a"] == entity["rows_b"] for entity in report["entities"].values())
    return report


@pytest.mark.parametrize(
    ("way", "width", "transport"),
    [
        ("library", 1, "persistent-json-lines"),
        ("library", 3, "persistent-json-lines"),
        ("library", 7, "persistent-json-lines"),
        ("persistent", 2, "persistent-json-lines"),
        ("one-shot", 5, "one-shot-json"),
    ],
)
def test_both_sources_agree(extract, demo_run, tmp_path, way, width, transport):
    result = extract("--batch-width", width, way=way).json
    assert (result["geography_key_mode"], result["bridge_transport"]) == ("cmpcode", transport)
    assert (
        assert_same(demo_run / EXAMPLE, tmp_path / "slice")["entities"]["PERSONA"]["rows_b"] == 137
    )
    ours, theirs = (
        read_file(f / "persona.parquet") for f in (demo_run / EXAMPLE, tmp_path / "slice")
    )
    assert theirs.select(ours.column_names).to_pylist() == ours.to_pylist()
    assert [path.name for path in tmp_path.iterdir()] == ["slice"]


def test_query_hashes_are_those_of_the_programs_sent(extract, tmp_path):
    extract("--batch-width", 3, journal=tmp_path / "journal")
    entries = map(json.loads, (tmp_path / "journal").read_text().splitlines())
    programs = [entry["spc"] for entry in entries if "FREQ PERSONA.XPID" in entry.get("spc", "")]
    assert programs[1] == (
        'RUNDEF RXDB_ROWS\nSELECTION RADIO == "061471101"\nDEFINE PERSONA.XPID AS NUMBER RADIO\n'
        "FREQ PERSONA.XPID BY PERSONA.PARENTESCO BY PERSONA.SEXO BY PERSONA.EDAD\n"
    )
    texts = (json.dumps({"spc": program}, separators=(",", ":")) for program in programs)
    recorded = load(tmp_path / "slice" / "dataset-manifest.json")["entities"]["PERSONA"]
    assert len(programs) == 4
    assert recorded["query_hashes"] == [hashlib.sha256(t.encode()).hexdigest() for t in texts]


def test_no_query_has_more_dimensions_than_it_needs(extract, tmp_path):
    extract("--batch-width", 1, journal=tmp_path / "journal")
    entries = map(json.loads, (tmp_path / "journal").read_text().splitlines())
    tables = [entry["spc"].splitlines()[-1] for entry in entries if "spc" in entry]
    assert [table for table in tables if table.count(" BY ") > 1] == [
        "FREQ VIVIENDA.XPROV BY VIVIENDA.XDPTO BY VIVIENDA.XFRAC BY VIVIENDA.XRADIO",
        "FREQ PERSONA.XPID BY PERSONA.XVID BY PERSONA.XHID",
    ]
    assert sum("XRADIO" in table for table in tables) == 1


@pytest.mark.parametrize("way", ["library", "persistent"])
@pytest.mark.parametrize("quirk", ["real_numbers", "root"])
def test_the_engines_quirks_change_nothing(extract, demo_run, tmp_path, way, quirk):
    extract(way=way, **{quirk: True})
    assert_same(demo_run / EXAMPLE, tmp_path / "slice")


def test_a_whole_run_needs_no_inventory(sealed, profile, library, demo_run, tmp_path):
    config = {"database": sealed, "profile": profile, "engine_library": library, "batch_width": 2}
    snakemake(tmp_path, output_root="out", shard_size=10, **config)
    manifest = load(tmp_path / "out" / "run-manifest.json")
    assert (manifest["complete"], manifest["partition_count"]) == (True, 20)
    assert set(assert_same(demo_run, tmp_path / "out")["entities"]) >= {"RADIO", "PERSONA"}
    schemas = {read_file(path).schema for path in tmp_path.glob("out/*/persona.parquet")}
    assert len(schemas) == 1
    assert "Nothing to be done" in snakemake(tmp_path, output_root="out", **config).text
    assert rxdb("tabulate", tmp_path / "out", "PERSONA", "--where", "XRADIO=061471101").stdout == (
        "count\n137\n"
    )


def test_a_bridge_needs_an_inventory(sealed, profile, ways, demo_run, tmp_path):
    command = (*ways["persistent"], "extract-many", sealed, "--profile", profile)
    command += ("--output-root", tmp_path / "out")
    assert "Set `partitions`" in rxdb(*command, expect=2).error
    (tmp_path / "areas.csv").write_text("selection_code,PERSONA\n061471101,137\n")
    manifest = rxdb(*command, "--partitions", tmp_path / "areas.csv").json
    assert (manifest["completed"], manifest["complete"]) == (1, False)
    assert_same(demo_run / EXAMPLE, tmp_path / "out" / EXAMPLE)


def test_the_library_lists_the_areas(sealed, profile, library, demo):
    listed = rxdb("partitions", sealed, "--profile", profile, "--engine-library", library)
    assert listed.stdout == rxdb("partitions", demo).stdout


def test_a_coarser_selection_keeps_the_keys(extract, demo, tmp_path):
    coarser = ("--selection-entity", "FRAC")
    extract(*coarser, "--batch-width", 2, code="0614802")
    rxdb("extract", demo, *coarser, "--selection-code", "0614802", "--output", tmp_path / "native")
    assert_same(tmp_path / "native", tmp_path / "slice")
    assert len(read_file(tmp_path / "slice" / "hogar.parquet")["XRADIO"].unique()) > 1
    message = extract(*coarser, code="0614802", restarts=False, expect=2).error
    assert "sequences run from 1 in each RADIO" in message


@pytest.mark.parametrize("way", ["library", "persistent"])
def test_an_old_engine_falls_back_on_the_selection_code(extract, demo_run, tmp_path, way):
    assert extract(way=way, version="1.1.0").json["geography_key_mode"] == "selection-code-fallback"
    manifest = load(tmp_path / "slice" / "dataset-manifest.json")
    assert manifest["scope_source"] == "selection-code-fallback"
    assert manifest["geography_left_out"] == ["XPROV", "XDPTO", "XFRAC"]
    persons = rxdb("diff", demo_run / EXAMPLE, tmp_path / "slice", expect=1).json["entities"][
        "PERSONA"
    ]
    assert persons["columns_only_in_a"] == manifest["geography_left_out"]
    assert (persons["differing_values"], persons["only_in_a"]) == ({}, 0)
    refused = extract("--selection-entity", "FRAC", code="0614802", version="1.1.0", expect=2)
    assert "Select by RADIO" in refused.error


@pytest.mark.parametrize(("way", "no_output"), [("library", 0), ("library", 1), ("persistent", 0)])
def test_an_empty_area_keeps_the_schema(extract, demo_run, tmp_path, way, no_output):
    radios = read_file(demo_run / "areas" / "radio.parquet").to_pylist()
    empty = next(radio["XRADIO"] for radio in radios if not radio["vivienda_count"])
    extract(way=way)
    full = read_file(tmp_path / "slice" / "persona.parquet")
    extract(way=way, code=empty, no_output=no_output)
    assert read_file(tmp_path / "slice" / "persona.parquet") == full.slice(0, 0)


@pytest.mark.windows
@pytest.mark.parametrize("way", ["library", "persistent"])
def test_each_type_and_a_variable_with_no_valid_value(ways, tmp_path, way):
    database = build(
        tmp_path / "db" / "db.dicx",
        town(
            Var("NONE", [8, 9, 8], ranges=[(1, 5)], not_applicable=8, missing=9),
            Var("REAL", [15, 20, 0], kind="REAL", decimals=1),
            Var("SAME", [10, 20, 30], kind="REAL", decimals=1),
            Var("WIDE", [2**31 - 1, 0, 1], "LNG"),
            text("TEXT", ["año", "007", ""]),
        ),
    )
    rxdb("extract", database, *ways[way], "--selection-code", "01", "--output", tmp_path / "out")
    items = read_file(tmp_path / "out" / "item.parquet")
    assert items.select(["NONE", "NONE__mask", "REAL", "WIDE", "TEXT"]).to_pydict() == {
        "NONE": [None] * 3,
        "NONE__mask": [2, 3, 2],
        "REAL": [1.5, 2.0, 0.0],
        "WIDE": [2**31 - 1, 0, 1],
        "TEXT": ["año", "007", ""],
    }
    assert (str(items["NONE"].type), items["SAME"].to_pylist()) == ("int64", [1.0, 2.0, 3.0])


def test_an_unknown_mask_is_a_missing_value(extract, tmp_path):
    extract(fault="unknown_mask", when="HOGAR.TOTPERS")
    last = read_file(tmp_path / "slice" / "hogar.parquet").to_pylist()[-1]
    assert (last["TOTPERS"], last["TOTPERS__mask"]) == (None, 3)


def test_a_variable_that_the_engine_cannot_address_must_be_blocked(ways, tmp_path):
    classic = build(tmp_path / "db.dicx", town(Var("AGE", [7]), Var("BORN", [1], alias="BORN")))
    sealed, way = as_rxdb(classic, tmp_path / "sealed"), ways["persistent"]
    (tmp_path / "all.json").write_text(rxdb("inspect", classic, "--emit-profile").stdout)
    (tmp_path / "draft.json").write_text(rxdb(*way, "inspect", sealed, "--emit-profile").stdout)
    command = (*way, "extract", sealed, "--selection-code", "01", "--output", tmp_path / "out")
    environment = behaving(journal=tmp_path / "journal")
    message = rxdb(*command, "--profile", tmp_path / "all.json", expect=2, env=environment).error
    assert 'put the line: "blocked_variables": ["ITEM.BORN"]' in message
    assert "spc" not in (tmp_path / "journal").read_text()
    rxdb(*command, "--profile", tmp_path / "draft.json")
    recorded = load(tmp_path / "out" / "dataset-manifest.json")["entities"]["ITEM"]
    assert recorded["blocked_variables"] == ["ITEM.BORN"]
    assert "BORN" not in recorded["artifact"]["columns"]


@pytest.mark.parametrize("way", ["library", "one-shot"])
def test_a_drafted_profile_asks_to_be_confirmed(sealed, profile, ways, tmp_path, way):
    result = rxdb(*ways[way], "inspect", sealed, "--emit-profile")
    assert result.json["description"].startswith("CONFIRM parent_map")
    assert "CONFIRM parent_map" in result.stderr
    assert result.json["parent_map"]["PERSONA"] == "HOGAR"
    assert result.json["entities"] == load(profile)["entities"]
    command = ("extract", sealed, "--selection-code", "061471101", "--output", tmp_path)
    assert "needs a profile" in rxdb(*ways[way], *command, expect=2).error
