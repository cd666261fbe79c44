"""`rxdb diff` compares by key and value."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rxdb_extractor.verify import windows
from rxdb_extractor.verify.diff import compare
from support.commands import refusal, rxdb
from support.databases import Var, build, text, town
from support.outputs import read_entity, read_file


def slice_of(folder, *variables):
    database = build(folder / "db" / "db.dicx", town(*variables))
    rxdb("extract", database, "--selection-code", "01", "--output", folder / "slice")
    return folder / "slice"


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


@pytest.mark.parametrize("values", [3_000, 30_000])
def test_small_windows_count_every_row_once(demo_run, own_run, monkeypatch, values):
    path = own_run / "radio=061471101" / "persona.parquet"
    persons = read_file(path).to_pandas()
    persons.loc[[0, 70, 136], "EDAD"] += 1
    persons.loc[5, "XRADIO"] = None
    persons.loc[6, "XRADIO"] = "zz"
    persons.drop(7).sample(frac=1, random_state=1).to_parquet(path, index=False)
    monkeypatch.setattr(windows, "_WINDOW_VALUES", values)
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
