"""A synthetic survey, small enough to count by eye.

TOWN  HOME (KIND, WEIGHT)  PERSON (SEX, AGE, JOB)
01    1, 1.5               1 30 1 · 2 28 2 · 2 3 not applicable
01    2, 2.5               1 70 missing
02    1, 10.0              2 30 3 · 1 30 4
02    2, 4.0               nobody
03    1, 0.5               2 120 7 (both out of range)
"""

from support.databases import Ent, Var, build, text

JOBS = {1: "Farmer", 2: "Other", 3: "Other", 5: "=1+1", 6: "<b>Peón</b>"}


def build_survey(path):
    persons = [
        Var("SEX", [1, 2, 2, 1, 2, 1, 2], ranges=[(1, 2)], labels={1: "Male", 2: "Female"}),
        Var("AGE", [30, 28, 3, 70, 30, 30, 120], ranges=[(0, 110)], labels={0: "Under 1"}),
        Var(
            "JOB",
            [1, 2, 8, 9, 3, 4, 7],
            ranges=[(1, 6)],
            not_applicable=8,
            missing=9,
            labels=JOBS,
            label="Job <script>alert(1)</script>",
        ),
        text("NOTE", ["Zoraida", "=cmd()", "007", "", "-x", "a,b", "año"]),
    ]
    homes = [
        Var("KIND", [1, 2, 1, 2, 1], ranges=[(1, 2)], labels={1: "House", 2: "Flat"}),
        Var("WEIGHT", [15, 25, 100, 40, 5], kind="REAL", decimals=1),
    ]
    person = Ent("PERSON", [3, 1, 2, 0, 1], persons)
    home = Ent("HOME", [2, 2, 1], homes, [person], weight="WEIGHT")
    towns = [text("IDTOWN", ["01", "02", "03"]), Var("COAST", [1, 0, 1])]
    return build(path, Ent("TOWN", [3], towns, [home], code="IDTOWN"))
