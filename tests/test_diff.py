"""`rxdb diff` compares by key and value."""

import math
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rxdb_extractor.verify import diff, matching, windows
from rxdb_extractor.verify.diff import compare
from support.commands import refusal, rxdb
from support.databases import Var, build, text, town
from support.outputs import read_entity, read_file


def slice_of(folder, *variables):
    database = build(folder / "db" / "db.dicx", town(*variables))
    rxdb("extract", database, "--selection-code", "01", "--output", folder / "slice")
    return folder / "slice"


def use_small_windows(monkeypatch, rows):
    monkeypatch.setattr(windows, "_PAGE_ROWS", 4)
    monkeypatch.setattr(windows, "_WINDOW_ROWS", rows)
    monkeypatch.setattr(matching, "_HELD_VALUES", 10 * rows)


@pytest.fixture(scope="module")
def two_slices(tmp_path_factory):
    return [slice_of(tmp_path_factory.mktemp(name), Var("N", [1])) for name in "ab"]


def compare_items(slices, *tables, **options):
    for folder, table in zip(slices, tables, strict=True):
        pq.write_table(table, folder / "item.parquet", **options)
    return compare(*slices)["entities"]["ITEM"]


def items(values, **others):
    rows = len(values)
    return pa.table({"XITEM_ID": range(rows), "XTOWN": ["01"] * rows, "V": values, **others})


@pytest.mark.parametrize("seed", range(40))
def test_counts_agree_with_dictionaries(two_slices, monkeypatch, seed):
    rng = random.Random(seed)
    use_small_windows(monkeypatch, rng.choice([3, 20, 1000]))
    keys = [(town, n) for town in ("1", "10", "", "ñ", None) for n in (*range(1, 12), None, 2**31)]
    a = {key: rng.choice([None, 1, 2]) for key in keys if rng.random() < (0.9, 1, 0)[seed % 7 % 3]}
    b = {key: rng.choice([a.get(key), None, 2]) for key in keys if seed % 2 or rng.random() < 0.8}
    repeats = rng.sample(list(b), rng.choice([0, 3]))
    listed = [*b, *repeats]
    if seed % 3:
        rng.shuffle(listed)
    schema = pa.schema({"XTOWN": pa.string(), "XITEM_ID": pa.int64(), "V": pa.int32()})
    tables = [
        pa.Table.from_pylist(
            [dict(zip(schema.names, (*k, side[k]), strict=True)) for k in rows], schema
        )
        for side, rows in ((a, a), (b, listed))
    ]
    found = compare_items(two_slices, *tables, row_group_size=rng.choice([5, 100]))
    differing = sum(a[key] != b[key] for key in listed if key in a)
    assert found["differing_values"] == ({"V": differing} if differing else {})
    assert (found["rows_a"], found["rows_b"]) == (len(a), len(listed))
    assert found["only_in_a"] == len(a.keys() - b.keys())
    assert found["only_in_b"] == sum(key not in a for key in listed)
    assert (found["repeated_keys_a"], found["repeated_keys_b"]) == (0, len(repeats))


@pytest.mark.parametrize(
    ("ours", "theirs", "differing"),
    [
        ([math.nan, 0.0, None, math.nan], [math.nan, -0.0, None, None], 1),
        ([1, 20, None, None, 3], [" 01", "2E1", None, "x", "three"], 2),
        (["1", "a", None], ["01", "a", ""], 2),
        ([2**60, 5], [2**60 + 1, 5], 1),
        ([2**60, 1], [2.0**60, 1.5], 1),
        (pa.array(["a", "b"]).dictionary_encode(), pa.array(["a", "c"], pa.large_string()), 1),
        ([None, None], [None, 1], 1),
    ],
)
def test_cells_are_compared_by_what_they_mean(two_slices, ours, theirs, differing):
    for tables in ((items(ours), items(theirs)), (items(theirs), items(ours))):
        assert compare_items(two_slices, *tables)["differing_values"] == {"V": differing}


def test_keys_that_both_sides_repeat_alike_are_still_a_difference(two_slices):
    twice = pa.concat_tables([items([1, 2])] * 2)
    found = compare_items(two_slices, twice, twice)
    assert (found["repeated_keys_a"], found["repeated_keys_b"], found["equal"]) == (2, 2, False)


def test_worker_processes_find_the_same(demo_run, monkeypatch):
    pair = (demo_run / "radio=061471101", demo_run)
    alone = compare(*pair)
    monkeypatch.setattr(diff, "_MAX_THREADED_WINDOWS", 0)
    monkeypatch.setattr(windows, "_MAX_THREADED_LOTS", 0)
    monkeypatch.setattr(windows, "_SURVEY_FILES", 3)
    assert compare(*pair, cores=2) == alone


def test_thousands_of_variables_are_compared(two_slices):
    same = {f"V{number}": [number, None] for number in range(3000)}
    found = compare_items(two_slices, items([1, 2], **same), items([1, 2], **same | {"V7": [7, 0]}))
    assert found["differing_values"] == {"V7": 1}


def test_a_column_that_one_partition_lacks_is_null_there(demo_run, own_run, monkeypatch):
    path = own_run / "radio=061471101" / "persona.parquet"
    pq.write_table(read_file(path).drop_columns("EDAD"), path)
    use_small_windows(monkeypatch, 50)
    assert compare(demo_run, own_run)["entities"]["PERSONA"]["differing_values"] == {"EDAD": 137}


def test_runs_cut_differently_are_equal(demo, demo_run, tmp_path):
    rxdb("extract-many", demo, "--output-root", tmp_path, "--selection-entity", "PROV")
    report = rxdb("diff", demo_run, tmp_path).json
    assert report["status"] == "pass"
    assert report["entities"]["RADIO"]["rows_b"] == 20


def test_a_slice_against_its_run_lacks_the_other_rows(demo_run):
    report = rxdb("diff", demo_run / "radio=061471101", demo_run, expect=1).json
    persons = report["entities"]["PERSONA"]
    assert (persons["only_in_a"], persons["only_in_b"]) == (0, persons["rows_b"] - 137)
    assert persons["differing_values"] == {}


@pytest.mark.parametrize("rows", [16, 1000])
def test_small_windows_count_every_row_once(demo_run, own_run, monkeypatch, rows):
    path = own_run / "radio=061471101" / "persona.parquet"
    persons = read_file(path).to_pandas()
    persons.loc[[0, 70, 136], "EDAD"] += 1
    persons.loc[5, "XRADIO"] = None
    persons.loc[6, "XRADIO"] = "zz"
    persons.drop(7).sample(frac=1, random_state=1).to_parquet(path, index=False)
    use_small_windows(monkeypatch, rows)
    found = compare(demo_run, own_run)["entities"]["PERSONA"]
    assert found["rows_a"] == found["rows_b"] + 1 == len(read_entity(demo_run, "PERSONA"))
    assert (found["only_in_a"], found["only_in_b"]) == (3, 2)
    assert found["differing_values"] == {"EDAD": 3}


def test_types_and_row_order_play_no_part(tmp_path):
    a = slice_of(tmp_path / "a", Var("N", [1, 2, 30]), Var("M", [4, 5, 6]))
    b = slice_of(tmp_path / "b", Var("N", [1, 2, 30], "DBL", kind="REAL"), text("M", list("456")))
    pq.write_table(read_file(b / "item.parquet").take([2, 0, 1]), b / "item.parquet")
    assert rxdb("diff", a, b).json["entities"]["ITEM"]["equal"] is True


def test_differences_are_counted_by_column_and_never_shown(tmp_path):
    states = {"ranges": [(1, 5)], "not_applicable": 8, "missing": 9}
    a = slice_of(
        tmp_path / "a",
        text("T", ["Ana", "b", "c"]),
        Var("S", [8, 9, 1], **states),
        Var("A", [0] * 3),
    )
    b = slice_of(
        tmp_path / "b", text("T", ["Eva", "b", "c", "d"]), Var("S", [9, 2, 1, 1], **states)
    )
    result = rxdb("diff", a, b, expect=1)
    found = result.json["entities"]["ITEM"]
    assert found["differing_values"] == {"T": 1, "S": 1, "S__mask": 2}
    assert (found["only_in_b"], found["columns_only_in_a"]) == (1, ["A"])
    assert "Ana" not in result.text


def test_a_repeated_key_is_a_difference(tmp_path):
    a, b = (slice_of(tmp_path / name, Var("N", [1, 2])) for name in "ab")
    pq.write_table(pa.concat_tables([read_file(b / "item.parquet")] * 2), b / "item.parquet")
    assert rxdb("diff", a, b, expect=1).json["entities"]["ITEM"]["repeated_keys_b"] == 2


@pytest.mark.parametrize("command", ["diff", "tabulate"])
def test_a_damaged_file_is_named_and_no_value_is(own_run, demo_run, command):
    path = own_run / "radio=061471101" / "persona.parquet"
    persons = read_file(path)
    broken = pa.array([b"Secret\xff"] * len(persons)).view(pa.string())
    pq.write_table(persons.set_column(persons.column_names.index("XPROV"), "XPROV", broken), path)
    arguments = [demo_run] if command == "diff" else ["PERSONA", "--by", "XPROV"]
    message = refusal(command, own_run, *arguments)
    assert "rxdb verify" in message
    assert "Secret" not in message


def test_what_cannot_be_compared_is_refused(demo_run, tmp_path):
    assert "has neither" in refusal("diff", demo_run, tmp_path)
    assert "same identity scope" in refusal("diff", demo_run, slice_of(tmp_path, Var("N", [1])))
