"""Variable names that Stata and SPSS accept."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple


class NameRules(NamedTuple):
    max_bytes: int
    illegal_character: re.Pattern[str]
    # A reserved word, or a bad first character.
    needs_prefix: re.Pattern[str]


STATA = NameRules(
    32,
    re.compile(r"\W"),
    re.compile(
        r"\d|str\d|(_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_n|_N|_pi|_pred|_rc|_se"
        r"|_skip|strL|using|with)$"
    ),
)
SPSS = NameRules(
    64,
    re.compile(r"[^\w$#@]"),
    re.compile(r"[\d_$#@]|(ALL|AND|BY|EQ|GE|GT|LE|LT|NE|NOT|OR|TO|WITH)$", re.IGNORECASE),
)


def clip(text: str, max_bytes: int) -> str:
    """Cut between characters, never inside one."""
    return text.encode()[:max_bytes].decode(errors="ignore")


def legal_names(names: Sequence[str], rules: NameRules) -> list[str]:
    """A legal name for each, different beyond letter case. Names that are legal already stay."""
    given = [_repaired(name, rules) for name in names]
    taken: set[str] = set()
    variants = {name: _variants(name, rules.max_bytes) for name in given}
    for place in sorted(range(len(names)), key=lambda place: given[place] != names[place]):
        given[place] = next(new for new in variants[given[place]] if new.upper() not in taken)
        taken.add(given[place].upper())
    return given


def _repaired(name: str, rules: NameRules) -> str:
    name = rules.illegal_character.sub("_", name)
    return clip(f"v_{name}" if rules.needs_prefix.match(name) else name, rules.max_bytes)


def _variants(name: str, max_bytes: int) -> Iterator[str]:
    yield clip(name, max_bytes)
    for suffix in (f"_{number}" for number in count(2)):
        yield clip(name, max_bytes - len(suffix)) + suffix
