"""The output folder: what may be replaced in it, and how a finished export moves in."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rxdb_extractor.support.documents import is_system_file
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.file_names import file_stem
from rxdb_extractor.support.scratch import scratch_folder

_FORMATS_BY_SUFFIX = {
    **{f".{name}": name for name in ("parquet", "csv", "dta", "sav")},
    ".xml": "ddi",
    ".zsav": "sav",
    ".xlsx": "csv",
    ".xls": "csv",
    ".tsv": "csv",
    ".txt": "csv",
}


def part_name(entity: str, number: int) -> str:
    return f"{file_stem(entity)}-{number:04}.parquet"


def check_output(output: Path, file_format: str) -> None:
    """Refuse what was meant as a file's name. A Parquet table is often a folder named x.parquet."""
    meant = _FORMATS_BY_SUFFIX.get(output.suffix.lower())
    if meant and not (meant == file_format and (meant == "parquet" or output.is_dir())):
        wanted = meant if file_format == "parquet" else file_format
        raise RxdbError(
            f"{output} is named like a file, but an export is a folder, with a file for each "
            f"entity. Write --format {wanted} --output {output.with_suffix('')}."
        )
    if output.exists() and not output.is_dir():
        raise RxdbError(f"{output} is a file. Give a folder as the output.")


def files_of(target: Path) -> list[Path]:
    """What replacing a target would delete, apart from the likes of .DS_Store."""
    if target.is_dir():
        return sorted(file for file in target.iterdir() if not is_system_file(file.name))
    return [target] if os.path.lexists(target) else []


@contextmanager
def staging_for(targets: list[Path], may_replace: Callable[[Path], bool]) -> Iterator[Path]:
    """A folder to write the targets in, by name. They move into place once all are whole."""
    output = targets[0].parent
    _check(targets, may_replace)
    output.mkdir(parents=True, exist_ok=True)
    with scratch_folder(output, ".rxdb-export-") as staging:
        yield staging
        # Files may have appeared while we wrote.
        _check(targets, may_replace)
        for target in targets:
            if target.is_dir():
                target.rename(staging / f"{target.name}.replaced")
            os.replace(staging / target.name, target)


def _check(targets: list[Path], may_replace: Callable[[Path], bool]) -> None:
    for target in targets:
        our_names = re.escape(target.name) + (r"" if target.suffix else r"-\d{4,}\.parquet")
        for file in files_of(target):
            if file.is_dir() or not re.fullmatch(our_names, file.name):
                raise RxdbError(
                    f"{file} is in the way, and no export wrote it. Move it, or choose another "
                    "output folder."
                )
            if not may_replace(file):
                raise RxdbError(
                    f"{file} exists. Choose another output folder, or replace it with "
                    "--overwrite (in a config, `overwrite: true` under `export`)."
                )
