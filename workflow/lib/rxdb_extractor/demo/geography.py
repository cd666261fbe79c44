"""The synthetic census's areas, in the proportions of Argentina's."""

from typing import NamedTuple

import numpy as np

from rxdb_extractor.support.arrays import Numbers

NATIONAL_RADIOS = 66_422
MIN_RADIOS = 8

_LARGEST_PROVINCE_SHARE = 0.38


class Level(NamedTuple):
    name: str
    label: str
    digits: int


LEVELS = (
    Level("PROV", "Provincia", 2),
    Level("DPTO", "Departamento", 3),
    Level("FRAC", "Fracción", 2),
    Level("RADIO", "Radio", 2),
)

# The example radio, 06 147 11 01, is the first at each level of the second province.
_EXAMPLE_CODES = (6, 147, 11, 1)


class Areas(NamedTuple):
    """One level: how many areas each parent has, their own codes, and the example's row."""

    per_parent: Numbers
    codes: Numbers
    example: int


def draw_areas(random: np.random.Generator, radios: int) -> list[Areas]:
    fractions = max(min(radios, 8), round(radios * 6540 / NATIONAL_RADIOS))
    departments = max(4, round(radios * 527 / NATIONAL_RADIOS))
    provinces = min(24, departments // 2)
    levels = [Areas(np.array([provinces]), 2 + 4 * np.arange(provinces), 1)]
    for total, example_code in zip(
        (departments, fractions, radios), _EXAMPLE_CODES[1:], strict=True
    ):
        above = levels[-1]
        parents = len(above.codes)
        per_parent = 1 + random.multinomial(total - parents, np.full(parents, 1 / parents))
        if len(levels) == 1 and provinces > 3:
            largest = round(total * _LARGEST_PROVINCE_SHARE)
            shares = np.full(parents - 1, 1 / (parents - 1))
            others = 1 + random.multinomial(total - largest - len(shares), shares)
            per_parent = np.insert(others, above.example, largest)
        first_codes = np.where(np.arange(parents) == above.example, example_code, 1)
        codes = np.repeat(first_codes, per_parent) + places(per_parent)
        levels.append(Areas(per_parent, codes, int(per_parent[: above.example].sum())))
    return levels


def places(per_parent: Numbers) -> Numbers:
    """Each child's position within its parent, from 0."""
    firsts = np.cumsum(per_parent) - per_parent
    positions: Numbers = np.arange(per_parent.sum()) - np.repeat(firsts, per_parent)
    return positions
