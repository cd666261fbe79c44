"""The synthetic census's variables, and how each is drawn."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rxdb_extractor.model.dictionary import Storage, Variable
from rxdb_extractor.support.arrays import Numbers

# Earlier answers by name, with `children` (each record's number of them) and `place` (its
# position within its parent).
Answers = Mapping[str, Numbers]
Draw = Callable[[np.random.Generator, Answers], Numbers]
Filter = Callable[[Answers], Numbers]

_RESOLUTION = 1 << 16


class Question(NamedTuple):
    variable: Variable
    draw: Draw


def weighted(first_code: int, weights: Sequence[float] | Numbers) -> Draw:
    bounds = np.cumsum(weights) / np.sum(weights)
    codes = np.searchsorted(bounds, (np.arange(_RESOLUTION) + 0.5) / _RESOLUTION) + first_code
    table = codes.astype(np.uint16)
    return lambda random, so_far: table[_uniform(random, so_far)]


def _uniform(random: np.random.Generator, so_far: Answers) -> Numbers:
    return random.integers(_RESOLUTION, size=len(so_far["place"]), dtype=np.uint16)


def question(
    name: str,
    label: str,
    codes: range,
    draw: Draw,
    categories: Sequence[str] = (),
    *,
    asked_of: Filter | None = None,
    unanswered: float = 0,
    decimals: int = 0,
) -> Question:
    """The two codes after the range stand for not applicable and missing, where they occur."""
    has_states = bool(asked_of or unanswered)
    not_applicable, missing = codes.stop, codes.stop + 1

    def scaled(code: int) -> Decimal:
        return Decimal(code).scaleb(-decimals)

    def draw_with_states(random: np.random.Generator, so_far: Answers) -> Numbers:
        values = draw(random, so_far)
        if unanswered:
            values = np.where(_uniform(random, so_far) < unanswered * _RESOLUTION, missing, values)
        return np.where(asked_of(so_far), values, not_applicable) if asked_of else values

    bits = (missing if has_states else codes[-1]).bit_length()
    variable = Variable(
        name=name,
        kind="real" if decimals else "integer",
        label=label,
        decimals=decimals,
        ranges=((scaled(codes[0]), scaled(codes[-1])),),
        not_applicable=scaled(not_applicable) if has_states else None,
        missing=scaled(missing) if has_states else None,
        categories=tuple(zip(map(str, codes), categories, strict=False)),
        storage=Storage("PCK", bits, f"demo_{name.lower()}.rbf"),
    )
    return Question(variable, draw_with_states)


def _choice(
    name: str, label: str, shares: dict[str, float], asked_of: Filter | None = None
) -> Question:
    codes, draw = range(1, len(shares) + 1), weighted(1, list(shares.values()))
    return question(name, label, codes, draw, list(shares), asked_of=asked_of, unanswered=0.01)


_vacancy = weighted(2, [5, 3, 2])
_relative = weighted(2, [27, 57, 11, 5])
_any_age = weighted(0, np.interp(np.arange(106), [0, 20, 60, 105], [30, 24, 6, 0.02]))
_adult_age = weighted(18, np.interp(np.arange(88), [0, 20, 45, 87], [2, 20, 14, 0.02]))

QUESTIONS: dict[str, list[Question]] = {
    "VIVIENDA": [
        _choice(
            "TIPO",
            "Type of dwelling",
            {"House": 72, "Flat": 21, "Hut": 4, "Rented room": 2, "Mobile home": 1},
        ),
        question(
            "OCUPACION",
            "Occupancy",
            range(1, 5),
            lambda random, so_far: np.where(so_far["children"] > 0, 1, _vacancy(random, so_far)),
            ["Occupied", "Vacant", "Holiday home", "Under construction"],
        ),
        _choice(
            "PISO",
            "Floor material",
            {"Tile or wood": 80, "Cement": 17, "Earth": 3},
            lambda so_far: so_far["children"] > 0,
        ),
        question("TOTHOG", "Households", range(4), lambda _, so_far: so_far["children"]),
    ],
    "HOGAR": [
        _choice("TENENCIA", "Tenure", {"Owned": 65, "Rented": 21, "Lent": 10, "Other": 4}),
        _choice("AGUA", "Water supply", {"Mains": 84, "Well": 12, "Tanker": 2, "River": 2}),
        _choice("INTERNET", "Internet at home", {"Yes": 78, "No": 22}),
        question("CUARTOS", "Rooms", range(1, 13), weighted(1, [9, 22, 31, 22, 10, 4, 2])),
        question(
            "DISTANCIA",
            "Distance to a health centre, in km",
            range(1000),
            weighted(0, 0.96 ** np.arange(1000)),
            unanswered=0.04,
            decimals=1,
        ),
        question("TOTPERS", "Persons", range(1, 32), lambda _, so_far: so_far["children"]),
    ],
    "PERSONA": [
        question(
            "PARENTESCO",
            "Relationship to the head of household",
            range(1, 6),
            lambda random, so_far: np.where(so_far["place"] == 0, 1, _relative(random, so_far)),
            ["Head", "Partner", "Child", "Other relative", "Not related"],
        ),
        question("SEXO", "Sex", range(1, 3), weighted(1, [51.6, 48.4]), ["Female", "Male"]),
        question(
            "EDAD",
            "Age in years",
            range(111),
            lambda random, so_far: np.where(
                so_far["PARENTESCO"] <= 2, _adult_age(random, so_far), _any_age(random, so_far)
            ),
        ),
        _choice("LEE", "Can read and write", {"Yes": 96, "No": 4}, lambda a: a["EDAD"] >= 6),
        _choice(
            "EDUCACION",
            "Highest level completed",
            {"None": 8, "Primary": 35, "Secondary": 38, "Tertiary": 19},
            lambda so_far: so_far["EDAD"] >= 18,
        ),
        _choice(
            "ACTIVIDAD",
            "Economic activity",
            {"Employed": 58, "Unemployed": 6, "Inactive": 36},
            lambda so_far: so_far["EDAD"] >= 14,
        ),
        question(
            "HNVUA",
            "Children born alive in the last year",
            range(4),
            weighted(0, [950, 48, 1.8, 0.2]),
            asked_of=lambda a: (a["SEXO"] == 1) & (a["EDAD"] >= 14) & (a["EDAD"] < 50),
            unanswered=0.02,
        ),
    ],
}
