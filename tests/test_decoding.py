"""Stored bytes against the values that they stand for."""

import random

import pytest

from rxdb_extractor.cli.main import main
from support.commands import refusal, rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, text, town
from support.outputs import read_file


def extract(tmp_path, *variables, name="db.dicx", encoding="cp1252", flags=()):
    database = build(tmp_path / name, town(*variables), encoding=encoding)
    rxdb("extract", database, "--selection-code", "01", "--output", tmp_path / "out", *flags)
    return read_file(tmp_path / "out" / "item.parquet")


@pytest.mark.parametrize("seed", range(4))
def test_every_width_decodes_from_any_row(tmp_path, seed, capsys):
    rng = random.Random(seed)
    sizes = [rng.choice([0, 1, 31, 32, 33, 64, rng.randrange(200)]) for _ in range(8)]
    variables = [
        Var(
            f"{storage}{width}",
            [rng.choice([0, 2**width - 1, rng.getrandbits(width)]) for _ in range(sum(sizes))],
            storage,
            width,
        )
        for storage in ("PCK", "BIN")
        for width in range(1, 33)
    ]
    codes = [str(number) for number in range(len(sizes))]
    database = build(tmp_path / "db.dicx", areas("TOWN", [8], codes, Ent("ITEM", sizes, variables)))
    for area, code in enumerate(codes):
        assert (
            main(
                [
                    "extract",
                    str(database),
                    "--selection-code",
                    code,
                    "--output",
                    str(tmp_path / code),
                ]
            )
            == 0
        )
        table, start = read_file(tmp_path / code / "item.parquet"), sum(sizes[:area])
        for variable in variables:
            assert table[variable.name].to_pylist() == variable.values[start : start + sizes[area]]


@pytest.mark.parametrize("name", ["db.dicx", "db.dic", "DB.dicX"])
def test_each_storage_type(tmp_path, name):
    cases = [
        (Var("UNSIGNED", [0, 40000], "INT", 2), [0, 40000], "int32"),
        (Var("SIGNED", [-5, 7], "INT", 5, ranges=[(-9, 9)]), [-5, 7], "int32"),
        (Var("BY_CODE", [-1, 7], "INT", 16, ranges=[(0, 9)], missing=-1), [None, 7], "int32"),
        (Var("LONG", [0, 2**32 - 1], "LNG", 9, ranges=[(0, 9)]), [0, 2**32 - 1], "int64"),
        (Var("NORANGE", [-5, 7], "LNG", 9), [-5, 7], "int64"),
        (Var("HIGHCODE", [2**31, 2**32 - 1], "LNG", missing=2**32 - 1), [2**31, None], "int64"),
        (Var("LABEL", [-1, 7], "INT", ranges=[(0, 9)], labels={-1: "NS"}), [-1, 7], "int32"),
        (Var("SLONG", [-(2**31), 1], "LNG", 4, ranges=[(-9, 9)]), [-(2**31), 1], "int32"),
        (Var("DOUBLE", [1.25, -3.5], "DBL", 8, "REAL", decimals=2), [1.25, -3.5], "double"),
        (Var("IMPLIED", [1234, 5], size=14, kind="REAL", decimals=2), [12.34, 0.05], "double"),
        (Var("DIGITS", ["007", " -4"], "CHR", 3), [7, -4], "int32"),
        (Var("BLANK", ["", "12345678901"], "CHR", 12), [None, 12345678901], "int64"),
        (Var("WRITTEN", ["1.5", "2"], "CHR", 4, "REAL"), [1.5, 2.0], "double"),
        (text("WORDS", [" a b", ""], 6, missing=0), [" a b", ""], "string"),
    ]
    table = extract(tmp_path, *(variable for variable, _, _ in cases), name=name)
    for variable, values, arrow_type in cases:
        column = table[variable.name]
        assert (column.to_pylist(), str(column.type)) == (values, arrow_type), variable.name


STATE_CASES = {
    # name: ranges, not applicable, missing, and then the mask of each stored code
    "OUTSIDE": ([(1, 5)], 0, 6, {0: 2, 1: 0, 6: 3, 7: 0}),
    "EQUAL_OUTSIDE": ([(1, 5)], 0, 0, {0: 2, 1: 0}),
    "IN_A_GAP": ([(1, 3), (7, 9)], 5, 10, {5: 2, 10: 3, 4: 0}),
    "TOP_TWO": ([(0, 99)], 99, 98, {99: 2, 98: 3, 97: 0}),
    "TOP_ONLY": ([(0, 10)], 10, 0, {10: 2, 0: 0}),
    "NEXT_DOWN_ALONE": ([(0, 10)], 11, 9, {11: 2, 9: 0}),
    "NO_RANGE": ([], 8, 9, {8: 2, 9: 3, 0: 0}),
    "EQUAL_INSIDE": ([(0, 99)], 0, 0, {0: None}),
    "EQUAL_AT_TOP": ([(0, 9)], 9, 9, {9: None}),
    "EQUAL_NO_RANGE": ([], 0, 0, {0: None}),
    "BOTH_INSIDE": ([(0, 9)], 1, 2, {1: None, 2: None}),
}


def test_which_codes_are_states(tmp_path):
    stored = list(range(100))
    variables = [
        Var(name, stored, ranges=ranges, not_applicable=not_applicable, missing=missing)
        for name, (ranges, not_applicable, missing, _) in STATE_CASES.items()
    ]
    columns = extract(tmp_path, *variables).to_pydict()
    for name, (*_, masks) in STATE_CASES.items():
        for code, mask in masks.items():
            assert columns.get(f"{name}__mask", [None] * 100)[code] == mask, (name, code)
            assert columns[name][code] == (None if mask else code), (name, code)


def test_state_codes_of_reals_are_in_scaled_or_stored_units(tmp_path):
    real = {"size": 14, "kind": "REAL", "decimals": 1}
    columns = extract(
        tmp_path,
        Var("SCALED", [1010, 101, 7], ranges=[(0, 100)], missing=101, **real),
        Var("STORED", [10000, 1000, 7], ranges=[(0, 9999)], missing=10000, **real),
    ).to_pydict()
    assert columns["SCALED"] == [None, 10.1, 0.7]
    assert columns["STORED"] == [None, 100.0, 0.7]


LABELS = {1: "Población económicamente activa", 2: "Niños y niñas en educación básica"}


@pytest.mark.parametrize("encoding", ["cp1252", "cp850", "utf-8"])
def test_a_dic_gives_its_encoding_away(tmp_path, encoding):
    names = text(
        "NAME", ["Ñuñoa", "Peñalolén", "x"], 12, label="Años de instrucción", labels=LABELS
    )
    table = extract(tmp_path, names, name="db.dic", encoding=encoding)
    assert table["NAME"].to_pylist() == names.values
    assert rxdb("inspect", tmp_path / "db.dic").json["database"]["metadata"]["encoding"] == encoding


@pytest.mark.parametrize("name", ["db.dic", "db.dicx"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_data_give_their_encoding_away(tmp_path, name, encoding):
    places = text("PLACE", ["Lota"] * 50 + ["Concón", "Maipú", "Ñuñoa"], 7)
    table = extract(tmp_path, places, name=name, encoding=encoding)
    assert table["PLACE"].to_pylist() == places.values


def test_the_sample_of_a_large_file_reaches_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("rxdb_extractor.source.native.text._SAMPLE_BYTES_PER_FILE", 200)
    places = text("PLACE", ["Lota"] * 500 + ["Ñuñoa"], 7)
    database = build(tmp_path / "db.dicx", town(places), encoding="utf-8")
    assert call("inspect", database).json["database"]["metadata"]["encoding"] == "utf-8"


def test_a_character_cut_at_the_width_spoils_nothing_else(tmp_path):
    database = build(tmp_path / "db.dicx", town(text("PLACE", ["x"] * 5, 5)))
    cut = [word.encode()[:5] for word in ("Maipú", "Peña", "Río€", "ab😀", "abé€")]
    (tmp_path / "item_place.rbf").write_bytes(b"".join(cut))
    call("extract", database, "--selection-code", "01", "--output", tmp_path / "out")
    places = read_file(tmp_path / "out" / "item.parquet")["PLACE"].to_pylist()
    assert places == ["Maip?", "Peña", "Río?", "ab?", "abé?"]


def test_the_encoding_setting_overrides(tmp_path):
    names = text("NAME", ["Ñuñoa"])
    table = extract(tmp_path, names, encoding="cp850", flags=("--encoding", "IBM850"))
    assert table["NAME"].to_pylist() == ["Ñuñoa"]
    arguments = ("extract", tmp_path / "db.dicx", "--selection-code", "01", "--output", tmp_path)
    assert "not all UTF-8" in refusal(*arguments, "--encoding", "utf-8")
    assert "'klingon' is not one of" in refusal(*arguments, "--encoding", "klingon")


def test_text_in_a_number_is_located_but_not_quoted(tmp_path):
    database = build(tmp_path / "db.dicx", town(Var("AGE", ["12", "SECRET"], "CHR", 6)))
    message = refusal("extract", database, "--selection-code", "01", "--output", tmp_path / "out")
    assert "item_age.rbf: row 2 of AGE" in message
    assert "SECRET" not in message
