"""Find the code that a user means, whose leading zeros may have been dropped."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from rxdb_extractor.contract.partitions import nearest_codes
from rxdb_extractor.query.conditions import Condition
from rxdb_extractor.support.errors import RxdbError


def bare(code: str) -> str:
    """What two spellings of a code have in common."""
    return code.strip().lstrip("0")


class KnownCodes:
    def __init__(self, codes: Iterable[str]) -> None:
        self.codes = set(codes)

    @cached_property
    def _by_bare(self) -> dict[str, list[str]]:
        by_bare: dict[str, list[str]] = {}
        for code in self.codes:
            by_bare.setdefault(bare(code), []).append(code)
        return by_bare

    def spellings(self, written: str) -> list[str]:
        """The code itself, or else those that become it when their padding is dropped."""
        if written in self.codes:
            return [written]
        return sorted(
            code
            for code in self._by_bare.get(bare(written), [])
            if code.strip() == written or (written.isdecimal() and len(code) > len(written))
        )

    def settle(self, condition: Condition, *, strict: bool, private: bool = False) -> Condition:
        """The condition, with its codes as they are stored.

        With `strict`, these are all the areas of a level, and any other code is an error. The
        error shows no `private` code, as it may identify a person.
        """
        codes = []
        for code in map(str, condition.codes):
            found = self.spellings(code)
            if len(found) > 1:
                choices = "several codes" if private else " or ".join(found)
                raise RxdbError(f"{condition.written} may be {choices}. Write its leading zeros.")
            if strict and not found:
                near = "" if private else self.nearest(code)
                raise RxdbError(
                    f"{condition.written} names no area. Give a full code of "
                    f"{condition.column.level}, which begins with its parent's{near}."
                )
            codes += found or [code]
        return replace(condition, codes=tuple(codes))

    def nearest(self, code: str) -> str:
        near = ", ".join(nearest_codes(code, self.codes))
        return f"; the nearest are {near}" if near else ""
