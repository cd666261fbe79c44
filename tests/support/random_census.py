"""A small random census, and its persons as plain rows to check answers against."""

import math
import random

from support.databases import Ent, Var, build, text

AGE_LABELS = {0: "Menos de un año", 999: "No especificado"}
JOB_LABELS = {1: "Farmer", 2: "Teacher", 3: "Miner", 4: "Pilot"}


def build_random_census(path, seed):
    """REGION > TOWN > BLOCK > HOME > PERSON, with empty areas and homes. TOWN is the scope."""
    rng = random.Random(seed)
    towns_in = [rng.randint(2, 3) for _ in range(3)]
    blocks_in = [0, *(rng.randint(1, 4) for _ in range(sum(towns_in) - 1))]
    homes_in = [rng.choice([0, 30, 45]) for _ in range(sum(blocks_in))]
    # A long stretch of homes with nobody in them lies among the others.
    persons_in = [0 if 40 < n < 110 else rng.randint(0, 8) for n in range(sum(homes_in))]

    regions = [{"XREGION": f"0{n + 1}", "NAME": f"Región {n + 1}"} for n in range(3)]
    towns = _below(regions, towns_in, lambda p, n: {"XTOWN": f"{p['XREGION']}{n:02}"})
    blocks = _below(towns, blocks_in, lambda p, n: {"XBLOCK": f"{p['XTOWN']}{n:02}"})
    homes = _below(
        blocks,
        homes_in,
        lambda p, n: {"KIND": rng.randint(1, 2), "WEIGHT": rng.choice([0.1, 1 / 3, 2.5, 17.0])},
    )
    persons = _below(
        homes,
        persons_in,
        lambda p, n: {
            "SEX": rng.randint(1, 2),
            "AGE": rng.choice([*range(90), *[999] * 4]),
            "JOB": rng.choice([1, 1, 2, 3, 8, 9]),
            "INCOME": rng.choice([math.nan, rng.randint(-50, 9000) / 4]),
            "TRADE": rng.choice([" 5", "10", "07"]),
        },
    )

    def of(rows, name):
        return [row[name] for row in rows]

    def code(level, rows):
        return text(f"ID{level}", [full[-2:] for full in of(rows, f"X{level}")])

    person = [
        Var("SEX", of(persons, "SEX"), ranges=[(1, 2)], labels={1: "Male", 2: "Female"}),
        Var(
            "AGE", of(persons, "AGE"), size=10, ranges=[(0, 999)], labels=AGE_LABELS, alias="YEARS"
        ),
        Var(
            "JOB",
            of(persons, "JOB"),
            ranges=[(1, 4)],
            not_applicable=8,
            missing=9,
            labels=JOB_LABELS | {8: "Too young"},
        ),
        Var("INCOME", of(persons, "INCOME"), "DBL", kind="REAL"),
        text("TRADE", of(persons, "TRADE"), labels={"5": "Fishing", "10": "Mining"}),
    ]
    home = [
        Var("KIND", of(homes, "KIND"), ranges=[(1, 2)], labels={1: "House", 2: "Flat"}),
        Var("WEIGHT", of(homes, "WEIGHT"), "DBL", kind="REAL"),
    ]
    below = Ent("HOME", homes_in, home, [Ent("PERSON", persons_in, person)])
    below = Ent("BLOCK", blocks_in, [code("BLOCK", blocks)], [below], code="IDBLOCK")
    # A second branch keeps the scope at TOWN.
    schools = Ent("SCHOOL", [1] * len(towns), [Var("PUPILS", [20] * len(towns))])
    below = Ent("TOWN", towns_in, [code("TOWN", towns)], [below, schools], code="IDTOWN")
    names = text("NAME", of(regions, "NAME"))
    build(path, Ent("REGION", [3], [code("REGION", regions), names], [below], code="IDREGION"))
    return persons


def _below(parents, counts, draw):
    pairs = zip(parents, counts, strict=True)
    return [parent | draw(parent, n) for parent, count in pairs for n in range(1, count + 1)]
