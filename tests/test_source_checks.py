"""Finding a database's files, and refusing damaged ones."""

import itertools
import random
import struct

import pytest

from support.commands import refusal, rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, town
from support.outputs import read_file


def two_towns(tmp_path, codes=("01", "02")):
    items = Ent("ITEM", [20, 20], [Var("AGE", list(range(40)))])
    return build(tmp_path / "db" / "db.dicx", areas("TOWN", [2], codes, items))


def extract_arguments(database):
    return "extract", database, "--selection-code", "01", "--output", database.parent.parent / "out"


def ages(database):
    rxdb(*extract_arguments(database))
    return read_file(database.parent.parent / "out" / "item.parquet")["AGE"].to_pylist()


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("item_age.rbf", None, "is absent"),
        ("item.ptr", None, "is absent"),
        ("item_age.rbf", bytes(39), "too short"),
        ("item.ptr", struct.pack("<3I", 0, 41, 40), "go backwards at entry 2"),
        ("item.ptr", struct.pack("<2I", 0, 40), "its parent TOWN"),
        ("item.ptr", struct.pack("<4I", 0, 20, 30, 40), "its parent TOWN"),
        ("item.ptr", struct.pack("<3I", 1, 20, 40), "first pointer is not 0"),
        ("item.ptr", b"", "its parent TOWN"),
    ],
)
def test_damage_is_refused_by_file_name_before_any_work(tmp_path, name, content, problem):
    database = two_towns(tmp_path)
    (database.parent / name).unlink()
    if content is not None:
        (database.parent / name).write_bytes(content)
    message = refusal(*extract_arguments(database))
    assert name in message
    assert problem in message
    assert not (tmp_path / "out").exists()


def test_two_areas_with_one_code_are_refused(tmp_path):
    message = refusal(*extract_arguments(two_towns(tmp_path, ["01", "01"])))
    assert "town_idtown.rbf: 2 areas of TOWN have the code '01'" in message


def test_pointers_and_codes_are_named_with_the_rest_and_cannot_be_skipped(tmp_path):
    database = two_towns(tmp_path)
    (database.parent / "item_age.rbf").unlink()
    (database.parent / "item.ptr").write_bytes(bytes(4))
    (database.parent / "town_idtown.rbf").write_bytes(b"01")
    (finding,) = call("inspect", database).json["findings"]
    names = [item.partition(":")[0] for item in finding["items"]]
    assert names == ["TOWN.IDTOWN", "ITEM's pointers", "ITEM.AGE"]
    message = call(*extract_arguments(database), "--skip-unreadable").error
    assert [name in message for name in names] == [True, True, False]


def full_codes(database, entity):
    listed = call("partitions", database, "--selection-entity", entity, "--json")
    return [row["selection_code"] for row in listed.json["partitions"]]


@pytest.mark.parametrize(
    ("wards", "ward_codes", "block_codes"),
    [
        (["11", "1 "], ["1 11", "111"], ["1 112", "1112"]),
        (["11", "2 "], ["111", "112"], ["1112", "1122"]),
        (["1 ", "  "], ["1 1", "11"], ["1 12", "112"]),
    ],
    ids=["colliding", "uneven", "blank"],
)
def test_codes_that_differ_as_stored_never_collide(tmp_path, wards, ward_codes, block_codes):
    blocks = areas("BLOCK", [1, 1], ["2", "2"], Ent("ITEM", [1, 1]))
    top = areas("TOWN", [2], ["1 ", "11"], areas("WARD", [1, 1], wards, blocks))
    database = build(tmp_path / "db.dicx", top)
    assert full_codes(database, "WARD") == ward_codes
    assert full_codes(database, "BLOCK") == block_codes
    call("extract", database, "--selection-code", "1", "--output", tmp_path / "out")
    assert read_file(tmp_path / "out" / "item.parquet")["XWARD"].to_pylist() == ward_codes[:1]


@pytest.mark.parametrize("seed", range(20))
def test_distinct_stored_codes_give_distinct_codes_that_begin_with_the_parents(tmp_path, seed):
    rng = random.Random(seed)

    def siblings(parents):
        return [code for _ in range(parents) for code in rng.sample(["1 ", "11", "2 ", "12"], 2)]

    blocks = areas("BLOCK", [2] * 4, siblings(4), Ent("ITEM", [1] * 8))
    top = areas("TOWN", [2], siblings(1), areas("WARD", [2, 2], siblings(2), blocks))
    database = build(tmp_path / "db.dicx", top)
    levels = [full_codes(database, entity) for entity in ("TOWN", "WARD", "BLOCK")]
    for parents, children in itertools.pairwise(levels):
        assert len(set(children)) == 2 * len(parents)
        assert all(code.startswith(parents[row // 2]) for row, code in enumerate(children))


def test_a_repeated_identity_number_is_never_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("rxdb_extractor.source.native.area_codes._WINDOW", 2)
    persons = areas("PERSON", [4], ["30111222", "30111222", "2", "2"], Ent("TRIP", [1] * 4))
    database = build(tmp_path / "db" / "db.dicx", areas("TOWN", [1], ["01"], persons))
    results = [
        call("inspect", database),
        call(*extract_arguments(database)),
        call("partitions", database, "--selection-entity", "PERSON"),
    ]
    assert results[0].json["findings"][0]["items"] == ["PERSON: 2"]
    assert results[1].code == 0
    assert "2 areas of PERSON have the same code, first at rows 1 and 2" in results[2].error
    assert not any("30111222" in result.text for result in results)


def test_a_longer_data_file_and_no_root_pointers_are_fine(tmp_path):
    database = two_towns(tmp_path)
    (database.parent / "root.ptr").unlink()
    with open(database.parent / "item_age.rbf", "ab") as file:
        file.write(b"\xff" * 100)
    assert ages(database) == list(range(20))


@pytest.mark.parametrize(
    ("declared", "on_disk"),
    [
        (r".\\edad.rbf", "EDAD.RBF"),
        (r".\BaseR\edad.rbf", "baser/Edad.rbf"),
        (r"Z:\Censo 2010\Años\edad.rbf", "datos/AÑOS/edad.rbf"),
        (r"..\..\Redatam\edad.rbf", "edad.rbf"),
        (r"..\Shared\edad.rbf", "../shared/EDAD.RBF"),
        (r".\edad.bin", "EDAD.BIN"),
    ],
)
def test_windows_paths_are_found(tmp_path, declared, on_disk):
    database = build(tmp_path / "db" / "db.dicx", town(Var("AGE", [3, 4], path=declared)))
    target = database.parent / on_disk
    target.parent.mkdir(parents=True, exist_ok=True)
    (database.parent / "item_age.rbf").rename(target)
    assert ages(database) == [3, 4]


def test_the_longest_tail_wins_and_a_tie_is_refused(tmp_path):
    database = build(tmp_path / "db" / "db.dicx", town(Var("AGE", [3, 4], path=r"c:\new\x.rbf")))
    for folder, content in (("old", bytes(4)), ("new", bytes([0, 0, 4, 3]))):
        (database.parent / folder).mkdir()
        (database.parent / folder / "x.rbf").write_bytes(content)
    assert ages(database) == [3, 4]
    (database.parent / "new").rename(database.parent / "other")
    assert "could be" in refusal(*extract_arguments(database))


def test_only_data_files_are_opened(tmp_path):
    database = build(tmp_path / "db" / "db.dicx", town(Var("AGE", [3], path="secret.txt")))
    (database.parent / "secret.txt").write_text("password")
    assert "must end in .ptr, .rbf or .bin" in refusal(*extract_arguments(database))


def test_another_version_of_dic_is_refused_by_name(tmp_path):
    (tmp_path / "old.dic").write_bytes(bytes([1, 4, 0, 0]) + bytes(2000))
    assert "version 01 04 00 00" in refusal("inspect", tmp_path / "old.dic")
