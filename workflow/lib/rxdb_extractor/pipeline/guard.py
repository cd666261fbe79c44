"""Refuse, before anything is written, a command that would cost what an output root holds."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.partitions import Partition
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.pipeline.recipe import recipe_names
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.evidence import SliceManifest
from rxdb_extractor.slices.folder import MANIFEST
from rxdb_extractor.source.interface import Source
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.codebook import read_codebook
from rxdb_extractor.stored.manifest import SettingValue
from rxdb_extractor.stored.owner import (
    Owner,
    is_same_source,
    read_manifest,
    read_owner,
    settings_to_remember,
)
from rxdb_extractor.support.errors import REPORTED_ERRORS, RxdbError
from rxdb_extractor.support.records import read_if_sound
from rxdb_extractor.verify.findings import Findings
from rxdb_extractor.verify.slice import check_slice

# A run without these goes on from a trial, or ends the controls, and loses no record. So only a
# command that describes or exports the run has to repeat them.
_MAY_BE_DROPPED = ("limit", "controls")
_REPLACE = "To replace that run, set `resume=false` (with rxdb, --no-resume)."


def held_in(source: Source, settings: Settings) -> Owner | None:
    """The data set in the root, with the settings worked out where it has no record of them."""
    owner = read_owner(settings.root)
    if owner is None or owner.settings is not None:
        return owner
    return replace(owner, settings=_inferred_settings(owner, source, settings))


def _inferred_settings(owner: Owner, source: Source, settings: Settings) -> dict[str, SettingValue]:
    """What a run of release 0.1.0 must have been given, by its manifest and its codebook."""
    given: dict[str, SettingValue] = {}
    if manifest := read_manifest(settings.root):
        areas = manifest.coverage.areas
        if manifest.partition_file:
            given["partitions"] = manifest.partition_file
        elif areas.extracted != areas.in_source:
            given["limit"] = areas.extracted
        if manifest.controls:
            given["controls"] = None
    try:
        stored = read_codebook(settings.root / layout.CODEBOOK)
    except REPORTED_ERRORS:
        return given
    if stored.dictionary.encoding != source.dictionary.encoding:
        given["encoding"] = stored.dictionary.encoding
    if not settings.profile:
        width = stored.profile.get("batch_width")
        plain = settings._replace(selection_entity=owner.selection_entity, batch_width=width)
        try:
            is_derived = contract_for(source, plain).profile == stored.profile
        except RxdbError:
            is_derived = False
        if not is_derived:
            given["profile"] = None
        elif width:
            given["batch_width"] = width
    return given


def omitted_settings(
    held: Owner | None, settings: Settings, *, uses_the_run: bool = False
) -> dict[str, SettingValue]:
    given = settings_to_remember(settings)
    return {
        key: value
        for key, value in ((held and held.settings) or {}).items()
        if key not in given and (uses_the_run or key not in _MAY_BE_DROPPED)
    }


def find_conflict(held: Owner, wanted: Owner, root: Path, omitted: Iterable[str]) -> str | None:
    """Why the wanted run would replace the one that the root holds, and what to do about it."""
    elsewhere = f"Choose another `output_root`. {_REPLACE}"
    if (held.database_name, held.selection_entity) != (
        wanted.database_name,
        wanted.selection_entity,
    ):
        return (
            f"{root} holds {held.database_name} by {held.selection_entity}, and this run is of "
            f"{wanted.database_name} by {wanted.selection_entity}. {elsewhere}"
        )
    if not is_same_source(held, wanted):
        return (
            f"{root} holds {held.database}, and {wanted.database} is another database. {elsewhere}"
        )
    if not omitted:
        return None
    values = held.settings or {}
    config = " ".join(_as_config(key, values[key]) for key in omitted)
    flags = ", ".join(f"--{key.replace('_', '-')}" for key in omitted)
    copy = f" {layout.CODEBOOK} has a copy of the profile." if "profile=…" in config else ""
    return (
        f"{root} was made with settings that this command omits. To repeat them, add: {config} "
        f"(with rxdb, {flags}).{copy} {_REPLACE} `rxdb report`, `rxdb export` and `rxdb tabulate` "
        "take the root, and need no settings."
    )


def _as_config(key: str, value: SettingValue) -> str:
    text = str(value).lower() if isinstance(value, bool) else shlex.quote(str(value))
    return f"{key}={'…' if value is None else text}"


def refuse_foreign_files(settings: Settings, contract: Contract, held: Owner | None) -> None:
    """Refuse to write over a file that is not ours."""
    root = settings.root
    if held and held.files is None:
        return  # Release 0.1.0 began this run and did not finish it, so there is no list.
    ours = [*held.files] if held and held.files else []
    names = [
        *(layout.CODEBOOK, layout.CODEBOOK_TABLES, layout.CHECKSUMS, layout.CITATION),
        *(layout.area_path(table) for table in contract.area_tables),
        *([layout.CONTROLS] if settings.controls else []),
        *recipe_names(settings),
    ]
    if held is None:
        folders = layout.partition_folders(root, contract.selection_entity)
        names += [layout.RUN_MANIFEST, layout.WORK]
        names += [folder for folder in folders if _has_foreign_tables(root / folder)]
    for name in names:
        if (root / name).exists() and not any(f"{file}/".startswith(f"{name}/") for file in ours):
            raise RxdbError(
                f"{root / name} exists, and no run of ours wrote it. Move it, or choose another "
                "`output_root`."
            )


def _has_foreign_tables(folder: Path) -> bool:
    return any(folder.glob("*.parquet")) and not (folder / MANIFEST).exists()


def refuse_contradicted_counts(
    settings: Settings, partitions: Sequence[Partition], source_hash: str
) -> None:
    """Extracting such a partition again could only fail, and would delete its verified files."""
    mismatches = []
    for partition in partitions:
        manifest = read_if_sound(settings.root / partition.folder / MANIFEST, SliceManifest)
        if manifest is None or manifest.provenance.source_hash != source_hash:
            continue
        rows = manifest.row_counts
        differences = [
            f"{entity} has {rows[entity]:,}, not {count:,}"
            for entity, count in partition.expected_counts.items()
            if rows.get(entity, count) != count
        ]
        found = Findings(settings.root, partition.folder)
        if differences and check_slice(found) and not found.problems:
            mismatches.append(f"{partition.folder}: {'; '.join(differences)}")
    if mismatches:
        raise RxdbError(
            f"{settings.partitions}: its counts contradict partitions that verify, so nothing "
            "was changed. Correct the counts, or their columns' headers.\n  "
            + "\n  ".join(mismatches)
        )
