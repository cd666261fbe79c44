"""`rxdb tabulate` and `rxdb risk`."""

import csv

import pytest

from support.commands import rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build


def table(root, *arguments):
    return list(csv.reader(call("tabulate", root, *arguments).stdout.splitlines()))


def test_labels_states_and_the_declared_weight(survey_run):
    assert table(survey_run, "person", "--by", "job") == [
        ["JOB", "JOB_label", "count", "weighted"],
        ["1", "Farmer", "1", "1.5"],
        ["2", "Other", "1", "1.5"],
        ["3", "Other", "1", "10"],
        ["4", "", "1", "10"],
        ["7", "", "1", "0.5"],
        ["", "Not applicable", "1", "1.5"],
        ["", "Missing", "1", "2.5"],
    ]


def test_by_ancestors_with_another_weight_and_a_minimum(survey_run):
    arguments = ("PERSON", "--by", "COAST,HOME.KIND", "--weight", "AGE", "--min-cell", 2)
    assert table(survey_run, *arguments)[1:] == [
        ["0", "1", "House", "2", "60"],
        ["1", "1", "House", "4", "181"],
        ["Cells under 2, pooled", "", "", "", ""],
    ]


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("AGE=28..30", 4),
        ("AGE=..28", 2),
        ("age=70.. sex=2", 1),
        ("JOB=missing", 1),
        ("JOB=8", 1),
        ("XTOWN=1", 4),
        ("XTOWN=02..03 KIND=1", 3),
        ("WEIGHT=1.5", 3),
        ("NOTE=7", 1),
        ('NOTE="a,b"', 1),
        ("NOTE=\"x' OR 'a'='a\"", 0),
    ],
)
def test_conditions(survey_run, where, count):
    assert table(survey_run, "PERSON", "--where", where)[1][0] == str(count)


def test_text_never_becomes_a_formula(survey_run):
    notes = {row[0] for row in table(survey_run, "PERSON", "--by", "NOTE")[1:]}
    assert notes == {"Zoraida", "'=cmd()", "007", "", "'-x", "a,b", "año"}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("PERSONS",), "Did you mean PERSON"),
        (("HOME", "--by", "AGE"), "it is a variable of PERSON"),
        (("HOME", "--by", "PERSON.AGE"), "not HOME or one of its ancestors"),
        (("PERSON", "--where", "AGE"), "is not a condition"),
        (("PERSON", "--where", "AGE=9..3"), "an empty range"),
        (("PERSON", "--where", "XTOWN=09"), "names no area"),
        (("PERSON", "--where", "SEX=1 SEX=2"), "write a list"),
        (("PERSON", "--where", "SEX=female"), "the label of 2"),
        (("PERSON", "--where", "WEIGHT=1,5"), "1,5 is ambiguous"),
        (("PERSON", "--weight", "NOTE"), "cannot be a weight"),
        (("PERSON", "--mean", "NOTE"), "has no mean"),
        (("PERSON", "--cut", "AGE=65,15"), "have to ascend"),
        (("PERSON", "--cut", "AGE"), "write bounds as AGE=15,65"),
        (("PERSON", "--by", "SEX", "--across", "SEX"), "named twice"),
    ],
)
def test_a_bad_request_is_refused(survey_run, arguments, problem):
    assert problem in call("tabulate", survey_run, *arguments).error


def test_a_declared_threshold_hides_small_cells(tmp_path):
    items = Ent("ITEM", [4], [Var("N", [1, 1, 1, 2])], threshold=3)
    database = build(tmp_path / "db" / "db.dic", areas("TOWN", [1], ["01"], items))
    assert table(database, "ITEM", "--by", "N")[1:] == [["1", "3"], ["Cells under 3, pooled", ""]]


def test_risk_at_each_level(survey_run):
    report = rxdb("risk", survey_run, "PERSON", "--by", "SEX,AGE", "--k", 3).json
    assert report["levels"] == [
        {"level": "ROOT", "records": 7, "groups": 6, "unique": 5, "under_k": 7},
        {"level": "TOWN", "records": 7, "groups": 7, "unique": 7, "under_k": 7},
    ]


def test_two_ancestors_in_one_large_area(tmp_path):
    ones = [1] * 100_000
    person = Ent("PERSON", [3] * len(ones), [Var("AGE", ones * 3)])
    household = Ent("HOUSEHOLD", ones, [Var("WATER", [1, 2] * 50_000)], [person])
    home = Ent("HOME", [len(ones)], [Var("KIND", [1, 1, 1, 2] * 25_000)], [household])
    database = build(tmp_path / "db" / "db.dicx", areas("TOWN", [1], ["01"], home))
    rxdb("extract-many", database, "--output-root", tmp_path / "run")
    assert table(tmp_path / "run", "PERSON", "--by", "KIND,WATER")[1:] == [
        ["1", "1", "150000"],
        ["1", "2", "75000"],
        ["2", "2", "75000"],
    ]
