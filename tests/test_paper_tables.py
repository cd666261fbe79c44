"""Groups, columns, percentages, means and zeros; and what a table must not give away or imply."""

import csv
import math
import random

import numpy as np
import pytest

from rxdb_extractor import open_database, open_run
from support.commands import rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, text, town


def lines(*arguments):
    result = call("tabulate", *arguments)
    assert result.code == 0, result.text
    return result.stdout.splitlines()


def column(name, *arguments):
    return [row[name] for row in csv.DictReader(lines(*arguments))]


@pytest.fixture
def on_a_terminal(monkeypatch):
    monkeypatch.setattr("rxdb_extractor.cli.output.wants_summary", lambda args: True)


@pytest.fixture(scope="module")
def ages(tmp_path_factory):
    age = [3, 14, 15, 64, 65, 999, 120, 70]
    variables = [
        Var("AGE", age, size=10, ranges=[(0, 999)], labels={999: "No especificado"}),
        Var("SEX", [1, 1, 2, 1, 2, 1, 9, 2], ranges=[(1, 3)], missing=9, labels=SEXES),
        Var("COST", [0.3, 0.25, -0.1, math.nan, math.inf, 0.3, 0.1, 0.1], "DBL", kind="REAL"),
        Var("W", [10, 10, 20, 20, 99, 10, 5, 5], ranges=[(1, 50)], missing=99),
    ]
    return build(tmp_path_factory.mktemp("ages") / "db.dicx", town(*variables))


SEXES = {1: "Man", 2: "Woman", 3: "Other", 9: "Not stated"}


def test_groups_are_labelled_and_in_order(ages):
    assert lines(ages, "ITEM", "--cut", "AGE=15,65") == [
        "AGE,AGE_label,count",
        "0,under 15,2",
        "15,15–64,2",
        "65,65 and over,3",
        "999,No especificado,1",
    ]
    assert lines(ages, "ITEM", "--cut", "AGE=/5", "--where", "AGE<20", "--zeros")[1:] == [
        *("0,0–4,1", "5,5–9,0", "10,10–14,1", "15,15–19,1")
    ]
    assert lines(ages, "ITEM", "--cut", "COST=/0.1")[1:] == [
        "-0.1,from -0.1 to under 0.0,1",
        "0.1,0.1 to under 0.2,2",
        "0.2,0.2 to under 0.3,1",
        "0.3,0.3 to under 0.4,2",
        "nan,NaN,1",
        "inf,No answer,1",
    ]


def test_columns_have_totals_and_zeros_and_percentages_are_of_the_answers(ages):
    flags = ("ITEM", "--cut", "AGE=15", "--across", "SEX", "--percent")
    assert lines(ages, *flags, "row") == [
        "AGE,AGE_label,Man,Woman,Other,Not stated,Total,Man_percent,Woman_percent,Other_percent,"
        "Not stated_percent,Total_percent",
        "0,under 15,2,0,0,0,2,100,0,0,,100",
        "15,15 and over,1,3,0,1,5,25,75,0,,100",
        "999,No especificado,1,0,0,0,1,,,,,",
        ",Total,4,3,0,1,8,50,50,0,,100",
    ]
    assert column("Man_percent", ages, *flags, "column") == ["66.666667", "33.333333", "", "100"]
    assert column("Woman_percent", ages, *flags, "total") == ["0", "50", "", "50"]
    assert "of the answers only" in call("tabulate", ages, *flags, "row").stderr


@pytest.mark.parametrize(
    ("percent", "shares"),
    [
        ("row", ["66.666667", "33.333333", "", "100", ""]),
        ("column", ["100", "25", "", "75", ""]),
        ("total", ["33.333333", "16.666667", "", "50", ""]),
    ],
)
def test_without_columns_the_last_variable_stands_for_them(ages, percent, shares):
    flags = ("--by", "SEX,AGE", "--cut", "AGE=15", "--percent", percent)
    assert column("percent", ages, "ITEM", *flags) == shares


def test_means_and_weights_leave_out_what_is_no_answer(ages):
    assert lines(ages, "ITEM", "--mean", "AGE,COST") == [
        "count,AGE_mean,AGE_valid,COST_mean,COST_valid",
        "8,50.142857,7,0.158333,6",
    ]
    result = call("tabulate", ages, "ITEM", "--weight", "W", "--mean", "AGE", "--json").json
    assert result["rows"] == [{"count": 8, "weighted": 80, "AGE_mean": 38.571429, "AGE_valid": 6}]
    assert result["records_without_weight"] == 1
    assert lines(ages, "ITEM", "--weight", "AGE")[1] == "8,351"
    assert "1 records have no" in call("tabulate", ages, "ITEM", "--weight", "W").stderr


def test_json_stays_valid_with_a_nan(ages):
    result = call("tabulate", ages, "ITEM", "--by", "COST", "--json")
    assert [row["COST"] for row in result.json["rows"]][-2:] == ["inf", "nan"]


def test_a_declared_weight_that_cannot_be_used_is_named(survey, tmp_path):
    items = Ent("ITEM", [2], [text("W", ["a", "b"])], weight="W")
    database = build(tmp_path / "db.dicx", areas("TOWN", [1], ["1"], items))
    result = call("tabulate", database, "ITEM")
    assert result.stdout.split() == ["count", "2"]
    assert "NOT WEIGHTED: the dictionary's weight, ITEM.W, holds text" in result.stderr

    profile = call("inspect", survey, "--emit-profile").stdout
    profile = profile.replace('"blocked_variables": []', '"blocked_variables": ["HOME.WEIGHT"]', 1)
    (tmp_path / "profile.json").write_text(profile)
    result = call("tabulate", survey, "PERSON", "--profile", tmp_path / "profile.json")
    assert "HOME.WEIGHT, was left out" in result.stderr
    assert call("tabulate", survey, "PERSON", "--unweighted").text == "count\n7\n"


def test_zeros_list_categories_and_only_the_areas_that_exist(survey, demo, own_survey_run):
    flags = ("PERSON", "--zeros", "--unweighted", "--by")
    assert lines(survey, *flags, "XTOWN,SEX", "--where", "AGE=70", "XTOWN!=3")[1:] == [
        *("01,1,Male,1", "01,2,Female,0", "02,1,Male,0", "02,2,Female,0")
    ]
    assert column("JOB", survey, *flags, "JOB", "--where", "JOB>=3") == ["3", "4", "5", "6", "7"]
    radios = column("count", demo, "PERSONA", "--by", "XPROV,XRADIO", "--zeros")
    assert (len(radios), radios.count("0")) == (20, 1)
    rxdb("extract-many", survey, "--output-root", own_survey_run, "--limit", 2)
    assert lines(own_survey_run, *flags, "XTOWN", "--where", "AGE=70")[1:] == ["01,1", "02,0"]
    assert "only a part" in call("tabulate", own_survey_run, "PERSON", "--where", "XTOWN=3").error


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        (
            ("--where", "SEXO=3"),
            "no record can meet it. The nearest values are 1 (Female), 2 (Male)",
        ),
        (("--where", "EDAD>200"), "Its values run from 0 to 110"),
        (("--where", "NOMPROV=Provinsia 06"), "nearest values are 'Provincia 06'"),
        (("--by", "IDRADIO"), "use the full code XRADIO"),
        (("--where", "IDRADIO=1"), "use the full code XRADIO"),
        (("--mean", "SEXO"), "a mean of codes"),
    ],
)
def test_a_table_that_would_mislead_says_so(demo, flags, note):
    assert note in call("tabulate", demo, "PERSONA", *flags).stderr


def test_a_category_that_reads_as_no_answer_is_pointed_out(tmp_path):
    variable = Var("N", [1, 2, 3, 9], labels={1: "Urbano", 2: "Rural", 3: "Mixto", 9: "Ignorado"})
    database = build(tmp_path / "db.dicx", town(variable))
    result = call("tabulate", database, "ITEM", "--by", "N", "--percent", "total")
    assert result.stdout.split()[-1] == "9,Ignorado,1,25"
    assert "add the condition N!=9" in result.stderr


def test_a_sound_table_has_no_such_note(demo, survey):
    assert call("tabulate", demo, "PERSONA", "--by", "XFRAC,IDRADIO,IDPROV").stderr == ""
    # 7 is outside the range, and a record has it.
    assert call("tabulate", survey, "PERSON", "--unweighted", "--where", "JOB=7").stderr == ""
    assert "Zoraida" not in call("tabulate", survey, "PERSON", "--where", "NOTE=Zoraid").text


@pytest.mark.parametrize("flags", [(), ("--zeros",), ("--across", "SEX"), ("--json",)])
def test_small_cells_are_pooled_and_their_values_never_shown(tmp_path, flags):
    incomes = [500] * 20 + list(range(77_001, 77_031))
    variables = [Var("INCOME", incomes, "LNG"), Var("SEX", [1, 2] * 25, labels={1: "M", 2: "F"})]
    database = build(tmp_path / "db.dicx", town(*variables))
    result = call("tabulate", database, "ITEM", "--by", "INCOME", "--min-cell", 10, *flags)
    assert "770" not in result.text
    assert "500" in result.stdout
    assert result.stdout.count("pooled") == 1 + (flags == ("--json",))
    across = call("tabulate", database, "ITEM", "--across", "INCOME", "--min-cell", 10)
    assert across.stdout.split()[0] == "500,Total"


@pytest.mark.parametrize(
    ("counts", "pooled", "total"),
    [([30, 12], None, "42"), ([30, 4], "", ""), ([30, 9, 9], "", ""), ([30, 4, 7], "11", "41")],
)
def test_the_terminals_total_gives_no_cell_away(tmp_path, on_a_terminal, counts, pooled, total):
    values = [code for code, count in enumerate(counts) for _ in range(count)]
    database = build(tmp_path / "db.dicx", town(Var("N", values)))
    shown = lines(database, "ITEM", "--by", "N", "--min-cell", 10)
    assert shown[-2].removeprefix("Total").strip() == total
    assert (shown[-3].split("pooled")[1].strip() if "pooled" in shown[-3] else None) == pooled


def test_a_mean_of_few_answers_is_hidden(tmp_path, on_a_terminal):
    income = Var("INCOME", [250] + [255] * 11 + [10] * 12, ranges=[(0, 250)], missing=255)
    database = build(tmp_path / "db.dicx", town(Var("N", [1] * 12 + [2] * 12), income))
    shown = lines(database, "ITEM", "--by", "N", "--mean", "INCOME", "--min-cell", 10)
    assert [line.split() for line in shown[1:4]] == [
        ["1", "12"],
        ["2", "12", "10", "12"],
        ["Total", "24"],
    ]


@pytest.mark.parametrize("seed", range(15))
def test_no_hidden_cell_follows_from_what_a_table_shows(tmp_path, seed):
    """Each figure is a linear equation in the cells. None of the hidden may be determined."""
    rng = random.Random(seed)
    counts = np.array([[rng.choice([0, 3, 6, 20, 35, 50]) for _ in range(3)] for _ in range(3)])
    cells = [(row, col) for (row, col), n in np.ndenumerate(counts) for _ in range(n)]
    labels = {"labels": dict(enumerate("abc"))}
    variables = (
        Var(n, list(v), **labels) for n, v in zip("RC", zip(*cells, strict=True), strict=True)
    )
    census = open_database(build(tmp_path / "db.dicx", town(*variables)))
    percent = rng.choice(["row", "column", "total"])
    frame = census.tabulate("ITEM", "R", across="C", percent=percent, min_cell=10, zeros=True)

    def cells_in(row, column):
        block = np.zeros((3, 3))
        block[slice(None) if row == "Total" else "abc".index(row)] = 1
        return (block * [column in (name, "Total") for name in "abc"]).ravel()

    is_hidden = ((counts > 0) & (counts < 10)).ravel()
    equations = list(np.eye(9)[~is_hidden])
    for row, figures in frame.set_index("R_label").astype(float).iterrows():
        for name, figure in figures.dropna().drop("R", errors="ignore").items():
            column = name.removesuffix("_percent")
            own = is_hidden * 1.0 if "pooled" in row else cells_in(row, column)
            if column == name:
                assert own @ counts.ravel() == figure
            else:
                base = cells_in(
                    *{"row": (row, "Total"), "column": ("Total", column)}.get(
                        percent, ["Total"] * 2
                    )
                )
                own = own - base * (own @ counts.ravel()) / (base @ counts.ravel())
            equations.append(own)
    rank = np.linalg.matrix_rank(equations)
    for cell in np.eye(9)[is_hidden]:
        assert np.linalg.matrix_rank([*equations, cell]) > rank


def test_python_gives_the_same_table(survey, survey_run):
    options = {"cut": {"AGE": [30]}, "across": "SEX", "mean": "AGE", "percent": "row"}
    frame = open_run(survey_run).tabulate("PERSON", **options)
    flags = ("--cut", "AGE=30", "--across", "SEX", "--mean", "AGE", "--percent", "row")
    assert list(frame) == lines(survey, "PERSON", *flags)[0].split(",")
    assert frame[["Male", "Female", "count"]].to_numpy().tolist() == [
        [0, 3, 2],
        [14, 10.5, 5],
        [14, 13.5, 7],
    ]
    assert frame.attrs["weight"] == "HOME.WEIGHT"
    census = open_database(survey)
    assert census.tabulate("PERSON", "COAST", across="SEX")["COAST"].tolist() == [0, 1, "Total"]
    with pytest.warns(UserWarning, match="no record can meet it"):
        assert census.tabulate("PERSON", "AGE", where="SEX=3", across="KIND").shape == (1, 6)


@pytest.fixture(params=["database", "run"])
def source(request):
    return request.getfixturevalue("miranda" if request.param == "database" else "miranda_run")


@pytest.mark.parametrize(
    ("command", "name", "published"),
    [
        ("PERSON --by SEXO", "count", "26834 25355"),
        ("PERSON --by ECIVIL --where ECIVIL=1..6", "count", "16789 1346 13676 1781 610 22"),
        ("PERSON --by ALFAB", "count", "35338 8413 8438"),
        ("PERSON --cut EDAD=15,65 --across SEXO", "Hombre", "9454 15760 1620 26834"),
        ("PERSON --cut EDAD=15,65 --across SEXO", "Mujer", "8511 15126 1718 25355"),
        ("VIVIEN --by TIPOVI", "count", "12319 99 1131 18 13 192 16 53 12 18 26 18 4"),
        ("PERSON --cut EDAD=6,13,19,26 --where ALFAB=1", "count", "21 3510 330 316 4236"),
        ("PERSON --by SEXO --where PARENT=1", "count", "8975 2400"),
        ("PERSON --by XCOMUNA --where EDAD<6", "count", "2525 1606 2050 624 552"),
    ],
)
def test_redatams_own_tables(source, command, name, published):
    assert column(name, source, *command.split()) == published.split()


def test_redatams_own_percentages_and_every_district(source):
    shares = column("percent", source, "VIVIEN", "--by", "TIPOVI", "--percent", "total")
    assert [f"{float(share):.2f}" for share in shares[:3]] == ["88.50", "0.71", "8.13"]
    counts = column(
        "count", source, "PERSON", "--by", "XDISTRITO", "--where", "EDAD=90..", "--zeros"
    )
    assert (len(counts), counts.count("0")) == (43, 17)
