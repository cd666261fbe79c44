"""Find data files from the Windows paths that a dictionary carries."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.limits import MAX_PATH_LENGTH, check_limit

# Only these are opened, so that a dictionary cannot pull other files into the output.
_REDATAM_SUFFIXES = (".ptr", ".rbf")
DATA_SUFFIXES = (*_REDATAM_SUFFIXES, ".bin")

WHERE_FILES_GO = (
    "Put an absent file in the dictionary's folder or below; its name must end in .ptr, .rbf or "
    ".bin, and a link must lead to a .ptr or .rbf file."
)


def fold(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


class DataFiles:
    def __init__(self, dictionary: Path) -> None:
        self._dictionary = dictionary
        self._folder = dictionary.parent
        self._real_folder = self._folder.resolve()
        self._found: dict[str, Path | None] = {}
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, declared: str) -> Path | None:
        if declared not in self._found:
            check_limit(self._dictionary, len(declared), MAX_PATH_LENGTH, "characters in a path")
            parts = [part for part in re.split(r"[\\/]", declared) if part not in ("", ".")]
            relative = not re.match(r"[A-Za-z]:|[\\/]", declared)
            path = self._as_written(parts) if relative else None
            self._found[declared] = path or self._by_longest_tail(declared, parts)
        return self._found[declared]

    def require(self, declared: str, purpose: str) -> Path:
        path = self.find(declared)
        if path is None:
            raise RxdbError(
                f"{self._dictionary}: the file of {purpose} is absent: '{declared}'. "
                + WHERE_FILES_GO
            )
        return path

    def _is_data_file(self, path: Path) -> bool:
        """Judged by where links and `..` really lead."""
        if path.suffix.lower() not in DATA_SUFFIXES or not os.path.isfile(path):
            return False
        target = path.resolve()
        # Many other programs' files end in .bin, so one counts only inside the database.
        allowed = DATA_SUFFIXES if target.is_relative_to(self._real_folder) else _REDATAM_SUFFIXES
        return target.suffix.lower() in allowed

    def _as_written(self, parts: list[str]) -> Path | None:
        """Follow a relative path, which on Windows is in any letter case."""
        path = self._folder
        for part in parts:
            names = [part] if os.path.exists(path / part) else self._listing(path)[fold(part)]
            if len(names) != 1:
                return None
            path /= names[0]
        return path if self._is_data_file(path) else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for name in os.listdir(folder) if os.path.isdir(folder) else []:
                self._listings[folder][fold(name)].append(name)
        return self._listings[folder]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder, _, names in os.walk(self._folder):
            for name in names:
                if name.lower().endswith(DATA_SUFFIXES) and self._is_data_file(Path(folder, name)):
                    found[fold(name)].append(Path(folder, name))
        return found

    def _by_longest_tail(self, declared: str, parts: list[str]) -> Path | None:
        candidates = self._by_name.get(fold(parts[-1])) if parts else None
        if not candidates:
            return None

        def tail_length(path: Path) -> int:
            # Only the part below the dictionary counts, so moving a database changes nothing.
            on_disk = reversed(path.relative_to(self._folder).parts)
            pairs = zip(reversed(parts), on_disk, strict=False)
            return [*(fold(ours) == fold(theirs) for ours, theirs in pairs), False].index(False)

        longest = max(map(tail_length, candidates))
        best = sorted(path for path in candidates if tail_length(path) == longest)
        if len(best) > 1:
            raise RxdbError(
                f"{self._dictionary}: '{declared}' could be {best[0]} or {best[1]}. "
                "Move the copy that does not belong out of the dictionary's folder."
            )
        return best[0]
