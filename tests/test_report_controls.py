"""No control's figure on the report gives away a count that the page hides."""

import csv
import html
import random
import re
import shutil

import numpy as np
import pytest

from support.commands import rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build

# KIND hides its 3 and, to protect it, its 12. JOB hides 4 missing and 20 out of range.
KINDS = [1] * 200 + [2] * 60 + [3] * 25 + [4] * 12 + [5] * 3
JOBS = [1, 2] * 138 + [7] * 20 + [9] * 4
AGES = [age for age in range(100) for _ in range(3)]


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    variables = [
        Var("KIND", KINDS, labels=dict(enumerate("abcde", 1))),
        Var("JOB", JOBS, ranges=[(1, 2)], missing=9, not_applicable=8, labels={1: "a", 2: "b"}),
        Var("AGE", AGES),
        Var("SEX", [1, 2] * 150, labels={1: "m", 2: "f"}),
    ]
    towns = areas("TOWN", [3], ["01", "02", "03"], Ent("ITEM", [195, 100, 5], variables))
    database = build(folder / "db.dic", towns)
    rxdb("extract-many", database, "--output-root", folder / "root")
    return database


@pytest.fixture
def figures(census, tmp_path):
    """Gives what the report shows for each control, given as (where, expected[, weight])."""

    def shown(controls, *flags):
        root = shutil.copytree(census.parent / "root", tmp_path / "root")
        with open(tmp_path / "controls.csv", "w", newline="") as file:
            rows = [("entity", "where", "expected", "weight"), *(("ITEM", *c) for c in controls)]
            csv.writer(file).writerows(rows)
        rxdb("extract-many", census, "--output-root", root, "--controls", file.name, *flags)
        assert call("report", root).code == 0
        section = (root / "report.html").read_text("utf-8").split('id="controls"')[1]
        cells = re.findall(r"<code>ITEM</code> (.*?)\n.*?<td[^>]*>(.*?)\n", section, re.S)
        return {
            html.unescape(where): None if "hidden" in figure else int(figure.replace(",", ""))
            for where, figure in cells[: len(controls)]
        }

    return shown


def test_each_way_to_ask_for_a_hidden_count(figures):
    telling = {
        "KIND=4": 12,
        "KIND=3,4": 37,
        "KIND=1..4": 297,
        "KIND<5": 297,
        "KIND!=4": 288,
        "KIND=4 SEX=1,2": 12,
        "KIND=4 XTOWN=02": 10,
        "KIND>=2 KIND<=4": 97,
        "JOB=7": 20,
        "JOB!=1": 158,
        "JOB>=0": 296,
        "JOB=1,missing": 142,
        "JOB__mask=0": 296,
    }
    harmless = {"KIND=1": 200, "KIND>=4": 15, "KIND!=1": 100, "KIND=2 SEX=1": 30, "JOB=1,2": 276}
    harmless |= {"AGE=0..17": 54, "XTOWN=01": 195}
    sums = [("", sum(KINDS), "KIND"), ("SEX=1,2", 12, "JOB__mask")]
    shown = figures([*telling.items(), *harmless.items(), *sums])
    assert shown == dict.fromkeys([*telling, "all", "SEX=1,2"]) | harmless


@pytest.mark.parametrize(
    ("small", "telling", "harmless"),
    [
        ({"AGE=99": 3}, {"AGE=95..98": 12}, {"AGE=90..99": 30, "XTOWN=01": 195}),
        ({"AGE<99": 297}, {"AGE=95..98": 12}, {"SEX=1": 150}),
        ({"XTOWN=03 SEX=1,2": 5}, {"XTOWN=01": 195, "XTOWN=02": 100}, {"SEX=1": 150}),
        ({"XTOWN=03 SEX=1": 2}, {"XTOWN=01 SEX=1": 98}, {"SEX=1": 150, "XTOWN=01": 195}),
    ],
)
def test_no_figures_add_up_to_a_small_one(figures, small, telling, harmless):
    assert (
        figures((small | telling | harmless).items()) == dict.fromkeys(small | telling) | harmless
    )


def test_a_partial_run_does_not_tell_how_few_it_lacks(figures):
    assert figures([("", 300)], "--limit", 2) == {"all": None}


def test_random_controls_together_determine_no_hidden_count(figures):
    rng, values = random.Random(1), {"KIND": np.array(KINDS), "JOB": np.array(JOBS)}
    controls = {}
    for _ in range(300):
        name = rng.choice(list(values))
        own, (low, high) = values[name], sorted(rng.sample(range(9), 2))
        answered = own != 9
        where, holds = rng.choice(
            [
                (f"={low},{high}", np.isin(own, (low, high))),
                (f"={low}..{high}", (low <= own) & (own <= high)),
                (f"!={low}", (own != low) & answered),
                (f">{low}", (own > low) & answered),
                (f"<={high}", own <= high),
            ]
        )
        controls[name + where] = holds
    shown = figures([(where, holds.sum()) for where, holds in controls.items()])
    known = [holds for where, holds in controls.items() if shown[where] is not None]
    assert 30 < len(known) < len(controls)
    known += [values["KIND"] > 0, *(values[name] == code for name in values for code in (1, 2))]
    rank = np.linalg.matrix_rank(np.array(known, float))
    for name, code in (("KIND", 4), ("KIND", 5), ("JOB", 7), ("JOB", 9)):
        assert np.linalg.matrix_rank(np.array([*known, values[name] == code], float)) > rank
