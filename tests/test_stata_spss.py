"""Stata and SPSS files, read back by readers that share no code with each other."""

import math
import random

import pandas as pd
import polars_readstat
import pyreadstat
import pytest

from rxdb_extractor.query import scan
from support.contained import call
from support.databases import Var, build, text, town
from support.outputs import load

pytestmark = pytest.mark.windows


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scan, "_MAX_BATCH_ROWS", 40)


def export(folder, file_format, *variables):
    """The file of one table with these variables, and the command's notes."""
    database = build(folder / "db" / "db.dicx", town(*variables))
    flags = ("--format", file_format, "--entities", "ITEM", "--output", folder / "out")
    done = call("export", database, *flags, "--encoding", "cp1252")
    assert done.code == 0, done.text
    return folder / "out" / f"item.{file_format}", done.stderr


def values(path, name):
    """With None for every missing value. ReadStat, in C, and a reader in Rust have to agree."""
    read = pyreadstat.read_dta if path.suffix == ".dta" else pyreadstat.read_sav
    first = [None if pd.isna(cell) or cell == "" else cell for cell in read(path)[0][name]]
    frame = polars_readstat.scan_readstat(str(path), preserve_order=True).collect()
    assert [None if cell == "" else cell for cell in frame[name]] == first
    return first


def stata(path):
    """The cells as Stata shows them, and the labels, from pandas' own reader and from ReadStat."""
    options = {"convert_missing": True, "convert_categoricals": False}
    frame = pd.read_stata(path, **options)
    other, described = pyreadstat.read_dta(path, user_missing=True)
    cells = {name: [str(cell).removesuffix(".0") for cell in frame[name]] for name in frame}
    for name, own in cells.items():
        tags = [cell[1] for cell in own if len(cell) == 2 and cell[0] == "."]
        if tags:
            assert [cell for cell in other[name] if isinstance(cell, str)] == tags
    return cells, described.variable_value_labels


def quantity(name, answers, no_answers, **details):
    labels = {code: f"No sabe {'x' * n}".strip() for n, code in enumerate(no_answers)}
    return Var(name, [*answers, *no_answers], size=16, labels=labels, **details)


@pytest.mark.parametrize("file_format", ["dta", "sav"])
def test_a_column_that_begins_with_many_missing_values(tmp_path, file_format):
    rare = Var("RARE", [9] * 150 + [1, 8, 2], ranges=[(1, 2)], not_applicable=9, missing=8)
    path, _ = export(tmp_path, file_format, rare)
    assert values(path, "RARE") == [None] * 150 + [1, None, 2]
    if file_format == "dta":
        assert stata(path)[0]["RARE"] == [".a"] * 150 + ["1", ".b", "2"]


@pytest.mark.parametrize("file_format", ["dta", "sav"])
def test_an_infinite_value_is_missing_and_named(tmp_path, file_format):
    ratio = Var("RATIO", [0.1, math.inf, -math.inf, math.nan, 1e308], "DBL", kind="REAL")
    path, notes = export(tmp_path, file_format, ratio)
    assert values(path, "RATIO") == [0.1, None, None, None, None]
    assert "In ITEM, RATIO has infinite values, which are written as missing: 3 of them." in notes


def test_pandas_opens_a_file_whose_codes_share_a_label(tmp_path):
    labels = {1: "Otro", 2: "Otro", 3: "Otro (1)", 4: "", 5: "", 6: "Missing"}
    trade = Var("TRADE", [1, 2, 3, 4, 5, 6, 9], ranges=[(1, 6)], missing=9, labels=labels)
    path, _ = export(tmp_path, "dta", trade)
    shown = pd.read_stata(path)["TRADE"].tolist()
    assert shown[:-1] == ["Otro (1)", "Otro (2)", "Otro (1) (3)", 4, 5, "Missing (6)"]
    assert stata(path)[1]["TRADE"]["b"] == "Missing (.b)"


def test_each_variable_has_the_narrowest_stata_type(tmp_path):
    cases = {
        "int8": [-127, 100],
        "int16": [0, 101],
        "int32": [-32_768, 32_740],
        "double": [0, 2_147_483_621],
        "float": [0.5, -1.25],
    }
    variables = [Var(f"V{name}", cells, "DBL", kind="REAL") for name, cells in cases.items()]
    variables += [Var("TENTH", [0.1, 1], "DBL", kind="REAL"), text("T", ["año", "x"], 50)]
    path, _ = export(tmp_path, "dta", *variables, quantity("AGE", [100], [999]))
    _, described = pyreadstat.read_dta(path)
    types = described.readstat_variable_types
    assert {name: types[f"V{name}"] for name in cases} == {name: name for name in cases}
    assert {name: values(path, f"V{name}") for name in cases} == cases
    assert (types["TENTH"], types["AGE"]) == ("double", "int8")
    # ReadStat counts a closing NUL.
    assert described.variable_storage_width["T"] == len("año".encode()) + 1


def test_each_no_answer_code_is_a_missing_value_of_its_own(tmp_path):
    age = quantity("AGE", [0, 45, 121, 122], [998, 999], not_applicable=121, missing=122)
    path, _ = export(tmp_path / "stata", "dta", age)
    cells, labels = stata(path)
    assert cells["AGE"] == ["0", "45", ".a", ".b", ".c", ".d"]
    assert labels["AGE"] == {
        "a": "Not applicable",
        "b": "Missing",
        "c": "No sabe",
        "d": "No sabe x",
    }
    (table,) = load(path.with_name("codebook.json"))["entities"]
    listed = next(v["missing_values"] for v in table["variables"] if v["name"] == "AGE")
    assert {m["value"]: m["code"] for m in listed} == {".a": 121, ".b": 122, ".c": 998, ".d": 999}
    path, notes = export(tmp_path / "spss", "sav", age)
    frame, described = pyreadstat.read_sav(path, user_missing=True)
    assert (frame["AGE"].tolist(), notes) == (age.values, "")
    assert described.variable_value_labels["AGE"][999] == "No sabe x"
    assert values(path, "AGE") == [0, 45, None, None, None, None]


def test_more_no_answer_codes_than_stata_has_letters(tmp_path):
    path, notes = export(tmp_path, "dta", quantity("PAY", [5], range(9970, 10_000)))
    assert stata(path)[0]["PAY"] == ["5", *(f".{tag}" for tag in "cdefghijklmnopqrstuvwxyzzzzzzz")]
    assert "PAY has more no-answer codes than Stata has missing values" in notes


def test_no_spss_range_takes_in_an_answer(tmp_path):
    chance, variables = random.Random(1), []
    for number in range(60):
        numbers = chance.sample(range(1, 30), 12)
        codes = sorted(numbers[: chance.randint(1, 6)]) if number % 2 else range(25, 31)
        answers = [n for n in range(1, 40 if number % 3 else 25) if n not in codes]
        cells = chance.choices(answers, k=12 - len(codes))
        variables.append(quantity(f"V{number}", cells, codes, ranges=[(0, 200)]))
    path, notes = export(tmp_path, "sav", *variables)
    frame, described = pyreadstat.read_sav(path, user_missing=True)
    masked, _ = pyreadstat.read_sav(path)
    moved = 0
    for v in variables:
        labels = described.variable_value_labels[v.name]
        assert [labels.get(cell, cell) for cell in frame[v.name]] == [
            v.labels.get(cell, cell) for cell in v.values
        ]
        assert masked[v.name].isna().tolist() == [cell in v.labels for cell in v.values]
        moved += (is_moved := frame[v.name].tolist() != v.values)
        assert (f"{v.name} has more missing codes" in notes) == is_moved
    assert 0 < moved < 30


@pytest.mark.parametrize(("file_format", "size"), [("dta", 3000), ("sav", 20_000)])
def test_text_too_wide_for_the_format_is_split_and_whole(tmp_path, file_format, size):
    texts = ["ñ" * (size - 1) + "z", "short"]
    path, notes = export(tmp_path, file_format, text("T", texts))
    frame, _ = getattr(pyreadstat, f"read_{file_format}")(path)
    pieces = [values(path, name) for name in frame.filter(regex="^T")]
    assert ["".join(cell or "" for cell in row) for row in zip(*pieces, strict=True)] == texts
    assert "In ITEM, T is wider than" in notes


def test_right_justified_text_meets_its_label_in_spss(tmp_path):
    job = text("JOB", [" 5", "12"], labels={"5": "Pesca", "12": "Minas", "123456789": "Otra"})
    path, _ = export(tmp_path, "sav", job)
    frame, _ = pyreadstat.read_sav(path, apply_value_formats=True)
    assert frame["JOB"].tolist() == ["Pesca", "Minas"]


@pytest.mark.parametrize("file_format", ["dta", "sav"])
def test_names_become_legal_without_collisions(tmp_path, file_format):
    names = ["A-B", "A_B", "2B", "in", "WITH", "L" * 70 + "1", "L" * 70 + "2", "AÑO"]
    variables = [Var(name, [n], labels={n: name, 99: "x"}) for n, name in enumerate(names)]
    path, _ = export(tmp_path, file_format, *variables)
    (table,) = load(path.with_name("codebook.json"))["entities"]
    given = {variable["source"]: variable["name"] for variable in table["variables"]}
    frame, described = getattr(pyreadstat, f"read_{file_format}")(path)
    assert given["ITEM.A_B"] == "A_B"
    for number, name in enumerate(names):
        assert frame[given[f"ITEM.{name}"]].tolist() == [number]
        assert described.variable_value_labels[given[f"ITEM.{name}"]][number] == name


@pytest.mark.parametrize("file_format", ["dta", "sav"])
def test_a_file_has_no_time_of_writing_and_may_have_no_rows(survey, tmp_path, file_format):
    call("export", survey, "--format", file_format, "--where", "AGE=31", "--output", tmp_path)
    frame, described = getattr(pyreadstat, f"read_{file_format}")(
        tmp_path / f"person.{file_format}"
    )
    assert (len(frame), "JOB" in frame) == (0, True)
    assert str(described.creation_time) == "1970-01-01 00:00:00"
