"""Names that we generate: for columns and for partition folders."""

import re
from collections.abc import Iterable

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.support.documents import semantic_hash

_MAX_FOLDER_CODE = 100
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]+")


class ColumnNames:
    """Hands out names that differ, beyond letter case, from all others in the database."""

    def __init__(self, dictionary: Dictionary, reserved: Iterable[str] = ()) -> None:
        stored = (variable.name for entity in dictionary.entities for variable in entity.variables)
        self._taken = {name.upper() for name in (*stored, *reserved)}
        self._given: dict[tuple[str, str], str] = {}

    def get(self, wanted: str, owner: str = "") -> str:
        """The same name each time that the same owner asks."""
        if (wanted, owner) not in self._given:
            name = wanted
            while name.upper() in self._taken:
                name += "_"
            self._taken.add(name.upper())
            self._given[wanted, owner] = name
        return self._given[wanted, owner]


def sanitize(code: str) -> str:
    return _UNSAFE.sub("_", code)[:_MAX_FOLDER_CODE]


def code_digest(code: str) -> str:
    return semantic_hash({"code": code})[:12]


def folder_names(entity: str, codes: Iterable[str]) -> dict[str, str]:
    """A folder for each code. Codes that would share one, on any file system, get a digest."""
    sharing: dict[str, list[str]] = {}
    for code in codes:
        sharing.setdefault(sanitize(code).lower().rstrip("."), []).append(code)
    return {
        code: f"{entity.lower()}={sanitize(code)}"
        # No sanitized code holds "+", so the result cannot meet another code's folder.
        + (f"+{code_digest(code)}" if len(group) > 1 or _needs_an_ending(code) else "")
        for group in sharing.values()
        for code in group
    }


def _needs_an_ending(code: str) -> bool:
    """Windows drops a dot from the end of a folder's name."""
    return not code or sanitize(code).endswith(".")
