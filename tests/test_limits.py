"""Hostile input is refused under caps on memory and time, and reaches nothing outside."""

import json
import os
import struct

import pytest

from support.commands import refusal, rxdb
from support.contained import call, capped
from support.databases import Ent, Var, areas, build, town
from support.outputs import load, read_file

CAPS = capped(cpu_seconds=15)
SECRET = b"TOP-SECRET-BYTES"


def dicx(body, prologue=""):
    return f"{prologue}<redDictionary_XML><root><name>R</name>{body}</root></redDictionary_XML>"


def nested(depth):
    return Ent(f"E{depth}", [1], children=[nested(depth - 1)] if depth else [])


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
LONG_PATH = f"<filename>{'a/../' * 100_000}</filename>"
DICTIONARIES = {
    "expansion": (lambda: dicx("&e9;", f'<!DOCTYPE d [<!ENTITY e0 "ha">{LAUGHS}]>'), "a DTD"),
    "external": (lambda: dicx("&e;", '<!DOCTYPE d [<!ENTITY e SYSTEM "secret.txt">]>'), "a DTD"),
    "deep": (lambda: dicx("<a>" * 500_000 + "</a>" * 500_000), "32 levels of nesting"),
    "tags": (lambda: dicx("<a/>" * 8_000_000), "2,000,000 XML tags"),
    "variables": (lambda: dicx("<variable/>" * 20_001), "20,000 variables"),
    "path": (lambda: dicx(f"<entity><name>E</name>{LONG_PATH}</entity>"), "characters in a path"),
}


@pytest.mark.parametrize("name", DICTIONARIES)
def test_a_hostile_dicx(tmp_path, name):
    content, cause = DICTIONARIES[name]
    (tmp_path / "hostile.dicx").write_text(content())
    error = refusal("inspect", tmp_path / "hostile.dicx", **CAPS)
    assert "hostile.dicx" in error
    assert cause in error


@pytest.mark.parametrize("suffix", [".dic", ".dicx"])
def test_too_many_entities_or_levels(tmp_path, suffix):
    deep = build(tmp_path / f"deep{suffix}", nested(31))
    assert "32 levels" in call("inspect", deep).error
    wide = build(tmp_path / f"wide{suffix}", *(Ent(f"E{n}", [1]) for n in range(256)))
    assert "256 entities" in call("inspect", wide).error
    allowed = build(tmp_path / f"allowed{suffix}", nested(30))
    assert len(call("inspect", allowed).json["database"]["entities"]) == 32


def test_a_huge_dictionary_is_not_read(tmp_path):
    (tmp_path / "huge.dic").touch()
    os.truncate(tmp_path / "huge.dic", 8 << 30)
    assert "past the limit of 67,108,864" in refusal("inspect", tmp_path / "huge.dic", **CAPS)


def test_a_dic_with_endless_labels(tmp_path):
    database = build(tmp_path / "a.dic", town(Var("N", [1], labels={1: "a\t1 " * 5_000_000})))
    assert "1,000,000 value labels" in refusal("inspect", database, **CAPS)


def test_a_dic_that_declares_a_text_of_four_gigabytes(tmp_path):
    (tmp_path / "a.dic").write_bytes(bytes([2, 5, 0, 0]) + bytes(1029) + b"\xff" * 6)
    assert "byte 1039: the file ends inside" in refusal("inspect", tmp_path / "a.dic", **CAPS)


def test_pointers_that_promise_two_billion_rows(tmp_path):
    database = build(tmp_path / "a.dicx", town(Var("N", [1])))
    (tmp_path / "item.ptr").write_bytes(struct.pack("<2I", 0, 2**31 - 1))
    options = ("--selection-code", "01", "--output", tmp_path / "slice")
    assert "item_n.rbf" in refusal("extract", database, *options, **CAPS)


def doubling(template):
    return "a0: &a0 {x: 1}\n" + "".join(template.format(n=n + 1, m=n) for n in range(60))


PROFILES = {
    "aliases.yaml": (doubling("a{n}: &a{n} [*a{m}, *a{m}]\n"), "with aliases written out"),
    "merges.yaml": (doubling("a{n}: &a{n} {{<<: [*a{m}, *a{m}]}}\n"), "with aliases written out"),
    "long.yaml": (f"a: &a {'x' * 10**6}\nb: [{'*a,' * 10**4}]", "with aliases written out"),
    "loop.yaml": ("a: &a [*a]", "with aliases written out"),
    "chain.yaml": (doubling("a{n}: &a{n} [*a{m}]\n"), "32 levels of nesting"),
    "deep.yaml": ("[" * 10**6, "nesting"),
    "deep.json": ("[" * 10**6, "32 levels of nesting"),
    "code.yaml": ("!!python/object/apply:os.getcwd []", "could not determine a constructor"),
    "large.yaml": ("#" * (5 << 20), "past the limit of 4,194,304"),
}


@pytest.mark.parametrize("name", PROFILES)
def test_a_hostile_profile(demo, tmp_path, name):
    content, cause = PROFILES[name]
    (tmp_path / name).write_text(content)
    error = refusal("partitions", demo, "--profile", tmp_path / name, **CAPS)
    assert name in error
    assert cause in error


INVENTORIES = {
    "rows.txt": (lambda: "1\n" * 1_000_002, "1,000,000 rows"),
    "rows.json": (lambda: json.dumps(["1"] * 1_000_001), "1,000,000 rows"),
    "values.json": (lambda: "[" + "[]," * 10_000_000, "16,000,000 values"),
    "columns.csv": (lambda: "selection_code" + ",a" * 20_000, "20,000 columns"),
    "cells.csv": (lambda: "selection_code" + ",a" * 9_999 + "\n1" * 10**5, "16,000,000 cells"),
}


@pytest.mark.parametrize("name", INVENTORIES)
def test_a_hostile_inventory(demo, tmp_path, name):
    content, cause = INVENTORIES[name]
    (tmp_path / name).write_text(content())
    options = ("--partitions", tmp_path / name, "--output-root", tmp_path / "root")
    error = refusal("extract-many", demo, *options, **CAPS)
    assert name in error
    assert cause in error


def reading_from(tmp_path, declared):
    variable = Var("T", ["x"], "CHR", len(SECRET), "STRING", path=declared)
    database = build(tmp_path / "database" / "a.dicx", town(variable))
    return call("extract", database, "--selection-code", "01", "--output", tmp_path / "slice")


@pytest.mark.parametrize(
    "declared",
    ["..\\key.txt", "..\\key.bin", "{outside}/key.bin", "link.rbf", "link.bin", "up/key.bin"],
)
def test_a_dictionary_cannot_pull_in_other_files(tmp_path, declared):
    for name in ("key.txt", "key.bin"):
        (tmp_path / name).write_bytes(SECRET)
    (tmp_path / "database").mkdir()
    for link, target in (("link.rbf", "../key.txt"), ("link.bin", "../key.bin"), ("up", "..")):
        (tmp_path / "database" / link).symlink_to(target)
    assert "ITEM.T is absent" in reading_from(tmp_path, declared.format(outside=tmp_path)).error


@pytest.mark.parametrize("declared", ["..\\data.rbf", "link.rbf", "own.bin"])
def test_data_files_may_be_linked_or_lie_above_the_dictionary(tmp_path, declared):
    (tmp_path / "database").mkdir()
    for name in ("data.rbf", "database/own.bin"):
        (tmp_path / name).write_bytes(b"census".ljust(len(SECRET)))
    (tmp_path / "database" / "link.rbf").symlink_to("../data.rbf")
    assert reading_from(tmp_path, declared).code == 0
    assert read_file(tmp_path / "slice" / "item.parquet")["T"].to_pylist() == ["census"]


@pytest.mark.parametrize("name", ["../ITEM", "/ITEM", "..", "A B", "A;B", "$(ITEM)"])
def test_a_name_that_could_be_a_path_or_a_command_is_refused(tmp_path, name):
    database = build(tmp_path / "a.dicx", town(Var("N", [1])))
    database.write_text(database.read_text().replace(">ITEM<", f">{name}<"))
    assert f"name {name!r} is not allowed" in call("inspect", database).error


def test_codes_stay_inside_the_root_and_reach_no_shell(tmp_path):
    codes = ["../../x", "..", "$(touch x)", "`touch x`", "'; touch x; '", "{a}", "a\\b", "a\nb"]
    items = Ent("ITEM", [1] * len(codes), [Var("N", list(range(len(codes))))])
    database = build(tmp_path / "database" / "a.dicx", areas("TOWN", [len(codes)], codes, items))
    root = tmp_path / "deep" / "root"
    manifest = rxdb(
        "extract-many", database, "--output-root", root, "--shard-size", 4, cwd=tmp_path
    )
    assert [entry["selection_code"] for entry in manifest.json["partitions"]] == codes
    assert sorted(path.name for path in tmp_path.iterdir()) == ["database", "deep"]
    assert list(root.parent.iterdir()) == [root]
    assert not list(tmp_path.rglob("x"))
    assert call("verify", root, "--source", database).json["status"] == "pass"


def test_a_manifest_cannot_have_files_outside_its_folder_deleted(tmp_path):
    database = build(tmp_path / "database" / "a.dicx", town(Var("N", [1])))
    arguments = ("extract", database, "--selection-code", "01", "--output", tmp_path / "slice")
    call(*arguments)
    (tmp_path / "theirs.parquet").write_bytes(SECRET)
    path = tmp_path / "slice" / "dataset-manifest.json"
    manifest = load(path)
    theirs = {"artifact": manifest["entities"]["ITEM"]["artifact"] | {"path": "../theirs.parquet"}}
    manifest["entities"]["../theirs"] = theirs | {"expected_count": None}
    path.write_text(json.dumps(manifest))
    assert "shows that it is ours to replace" in call(*arguments).error
    assert (tmp_path / "theirs.parquet").read_bytes() == SECRET


def test_a_report_with_half_a_character_is_printed_and_a_deep_one_refused(tmp_path):
    report = tmp_path / "validation.json"
    check = {"name": "\ud800", "passed": True, "observed": 1, "expected": 1}
    report.write_text(json.dumps({"status": "pass", "checks": [check]}))
    assert call("validate", report).json["checks"] == [check]
    report.write_text(f'{{"status": "pass", "checks": [], "x": {"[" * 600}{"]" * 600}}}')
    assert "32 levels of nesting" in call("validate", report).error
