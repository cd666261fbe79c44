"""Derived profiles, and written ones."""

import json

import pytest
import yaml

from support.commands import refusal, rxdb
from support.databases import Ent, Var, areas, build, town
from support.outputs import read_file


def derived(database, *flags):
    return rxdb("inspect", database, "--emit-profile", *flags).json


def wards(items_per_ward, *siblings):
    items = Ent("ITEM", [items_per_ward] * 2)
    return areas("TOWN", [1], ["1"], areas("WARD", [2], ["a", "b"], items), *siblings)


@pytest.mark.parametrize(
    ("top", "scope"),
    [
        ([wards(100)], "WARD"),
        ([wards(99)], "TOWN"),
        ([wards(100, Ent("FARM", [3]))], "TOWN"),
        ([wards(100), Ent("SHIP", [3])], "ROOT"),
        ([Ent("REGION", [1], children=[wards(100)])], "ROOT"),
        ([areas("TOWN", [1], ["1"])], "ROOT"),
    ],
    ids=["deepest", "sparse", "branching", "branching root", "unselectable top", "only areas"],
)
def test_the_identity_scope_loses_no_entity(tmp_path, top, scope):
    profile = derived(build(tmp_path / "db.dicx", *top))
    assert (profile["identity_scope"], profile["selection_entity"]) == (scope, scope)


def test_a_coarser_selection_keeps_the_scope_and_a_finer_becomes_it(tmp_path):
    coarser = derived(build(tmp_path / "a" / "db.dicx", wards(100)), "--selection-entity", "town")
    assert (coarser["selection_entity"], coarser["identity_scope"]) == ("TOWN", "WARD")
    finer = derived(build(tmp_path / "b" / "db.dicx", wards(5)), "--selection-entity", "WARD")
    assert (finer["identity_scope"], finer["scope_field"]) == ("WARD", "XWARD")
    assert [spec["entity"] for spec in finer["entities"]] == ["ITEM"]


def test_a_blocked_variable_stays_blocked_when_its_entity_becomes_the_scope(tmp_path):
    database = build(tmp_path / "db.dicx", wards(5))
    profile = derived(database)
    profile["entities"][0]["blocked_variables"] = ["WARD.IDWARD"]
    (tmp_path / "profile.json").write_text(json.dumps(profile))
    finer = derived(database, "--profile", tmp_path / "profile.json", "--selection-entity", "WARD")
    assert finer["areas"] == [{"entity": "WARD", "blocked_variables": ["WARD.IDWARD"]}]


def test_generated_names_avoid_stored_ones(tmp_path):
    names = ["XTOWN", "XITEM_ID", "ITEM_KEY", "AGE__MASK"]
    age = Var("AGE", [0], ranges=[(1, 9)], missing=0)
    database = build(tmp_path / "db.dicx", town(age, *(Var(name, [7]) for name in names)))
    rxdb("extract", database, "--selection-code", "01", "--output", tmp_path / "out")
    assert read_file(tmp_path / "out" / "item.parquet").to_pylist() == [
        {"XITEM_ID_": 1, "XTOWN_": "01", "AGE": None, "AGE__mask_": 3, "item_key_": "01:1"}
        | dict.fromkeys(names, 7)
    ]


@pytest.fixture
def extract_with(demo, tmp_path):
    def extract(change, name="profile.json", expect=0):
        profile = derived(demo)
        change(profile)
        dump = json.dumps if name.endswith(".json") else yaml.safe_dump
        (tmp_path / name).write_text(dump(profile))
        return rxdb(
            *("extract", demo, "--profile", tmp_path / name),
            *("--selection-code", "061471101", "--output", tmp_path / "out"),
            expect=expect,
        )

    return extract


@pytest.mark.parametrize("name", ["profile.json", "profile.yaml"])
def test_an_emitted_profile_gives_what_the_derived_one_does(extract_with, demo_run, tmp_path, name):
    extract_with(lambda profile: None, name)
    for path in (demo_run / "radio=061471101").iterdir():
        assert (tmp_path / "out" / path.name).read_bytes() == path.read_bytes()


def test_a_profile_lists_variables_drops_masks_and_overrides_codes(
    extract_with, demo_run, tmp_path
):
    def change(profile):
        profile["entities"][0]["masks"] = False
        profile["entities"][2]["variables"] = ["lee", "PERSONA.SEXO"]
        profile["entities"][2]["missing_codes"] = {
            "SEXO": {"missing": 2},
            "LEE": {"not_applicable": None},
        }

    extract_with(change)
    dwellings = read_file(tmp_path / "out" / "vivienda.parquet")
    assert "PISO__mask" not in dwellings.column_names
    assert dwellings["PISO"].null_count >= 73 - 56
    before = read_file(demo_run / "radio=061471101" / "persona.parquet").to_pydict()
    after = read_file(tmp_path / "out" / "persona.parquet").to_pydict()
    assert list(after)[7:11] == ["LEE", "SEXO", "LEE__mask", "SEXO__mask"]
    assert after["SEXO__mask"] == [3 if sex == 2 else 0 for sex in before["SEXO"]]
    assert after["LEE"].count(3) == before["LEE__mask"].count(2) > 0


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda p: p.pop("scope_field"), "scope_field"),
        (lambda p: p.update(entites=[]), "entites"),
        (lambda p: p.update(identity_scope="HOGAR"), "HOGAR is not selectable"),
        (lambda p: p["parent_map"].update(PERSONA="VIVIENDA"), "parent of PERSONA is HOGAR"),
        (lambda p: p["entities"][2].update(entity="PERSONAS"), "Did you mean PERSONA"),
        (lambda p: p["entities"][0].update(entity="FRAC"), "FRAC is not below the scope"),
        (lambda p: p["entities"].append(p["entities"][0]), "listed 2 times"),
        (lambda p: p["entities"][2].update(own_id="XP"), "must map to its own_id"),
        (lambda p: p["entities"][2].update(blocked_variables=["PERSONA.EDADD"]), "mean EDAD"),
        (lambda p: p["entities"][2].update(primary_key="id"), "no column 'id'"),
        (lambda p: p["entities"][0]["keys"][0].update(sequence_field="XPID"), "no sequence 'XPID'"),
        (lambda p: p["entities"][2]["keys"][0].update(output_field="sexo"), "2 columns named SEXO"),
        (lambda p: p["foreign_keys"][0].update(child_field="XVID"), "different types"),
        (lambda p: p["entities"].pop(0), "VIVIENDA is not listed"),
    ],
)
def test_a_bad_profile_is_refused_with_its_file_and_fault(extract_with, tmp_path, change, problem):
    message = extract_with(change, expect=2).error
    assert "profile.json" in message
    assert problem in message
    assert not (tmp_path / "out").exists()


def test_nothing_below_the_selection_is_refused(tmp_path):
    database = build(tmp_path / "db.dicx", areas("TOWN", [1], ["1"], areas("WARD", [1], ["a"])))
    assert "nothing to extract" in refusal("partitions", database, "--selection-entity", "WARD")
