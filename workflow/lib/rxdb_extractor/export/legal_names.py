"""Variable names that Stata and SPSS accept."""

import re
from collections.abc import Collection, Iterable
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
    """Cut between characters. The writers cut between bytes, which leaves unreadable text."""
    return text.encode()[:max_bytes].decode(errors="ignore")


def legal_names(names: Iterable[str], rules: NameRules) -> dict[str, str]:
    """A legal name for each, different beyond letter case. Names that are legal already stay."""
    wanted = {name: _repaired(name, rules) for name in names}
    given = dict.fromkeys(wanted, "")
    taken: set[str] = set()
    for name in sorted(wanted, key=lambda name: wanted[name] != name):
        given[name] = next(
            new for new in _variants(wanted[name], rules.max_bytes) if new.upper() not in taken
        )
        taken.add(given[name].upper())
    return given


def with_legal_label_sets(names: dict[str, str], labelled: Collection[str]) -> dict[str, str]:
    """pyreadstat names a Stata label set `<variable><count of earlier sets>`.

    That too must fit the limit and be unique: V11 + 1 and V1 + 11 would share their labels.
    """
    given = dict(names)
    taken = {name.upper() for name in names.values()}
    label_sets: set[str] = set()
    for number, name in enumerate(name for name in names if name in labelled):
        taken.remove(names[name].upper())
        given[name] = next(
            new
            for new in _variants(names[name], STATA.max_bytes - len(str(number)))
            if new.upper() not in taken and f"{new}{number}" not in label_sets
        )
        taken.add(given[name].upper())
        label_sets.add(f"{given[name]}{number}")
    return given


def _repaired(name: str, rules: NameRules) -> str:
    name = rules.illegal_character.sub("_", name)
    return clip(f"v_{name}" if rules.needs_prefix.match(name) else name, rules.max_bytes)


def _variants(name: str, max_bytes: int) -> Iterable[str]:
    yield clip(name, max_bytes)
    for suffix in (f"_{number}" for number in count(2)):
        yield clip(name, max_bytes - len(suffix)) + suffix
