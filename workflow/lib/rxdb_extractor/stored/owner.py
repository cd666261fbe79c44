"""What an output root remembers: its source, its cut, its settings and the files that we wrote."""

import os
from pathlib import Path

from msgspec import field

from rxdb_extractor.model.study import Study
from rxdb_extractor.settings import Settings
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.manifest import RunManifest, SettingValue, check_inside
from rxdb_extractor.support.documents import to_json, write_atomic
from rxdb_extractor.support.limits import MAX_JSON_BYTES
from rxdb_extractor.support.records import Record, read_if_sound

# The source, the cut and the study have fields of their own, and the others leave no trace in the
# data. Any setting that is not named here is remembered.
_NOT_REMEMBERED = (
    *("database", "selection_entity"),
    *("output_root", "unpack_root", "shard_size", "resume", "source_hash", "bridge_timeout"),
    *("study", "export"),
)


class Owner(Record, frozen=True):
    """The data set that a root holds, from the moment its first run starts.

    `settings` are those that were given; a value of None is not known. `files` has the hash of
    each file that we wrote outside the partitions. Release 0.1.0 stored only the first two fields.
    """

    database_name: str
    selection_entity: str
    database: str | None = None
    source_hash: str | None = None
    settings: dict[str, SettingValue] | None = None
    files: dict[str, str] | None = None
    study: Study = field(default_factory=Study)

    def __post_init__(self) -> None:
        check_inside(*self.files or ())


def settings_to_remember(settings: Settings) -> dict[str, SettingValue]:
    return {
        # A command may hold a password, and the run manifest is for sharing.
        key: None if key == "bridge" else value
        for key, value in settings._asdict().items()
        if key not in _NOT_REMEMBERED and value != Settings._field_defaults[key]
    }


def is_same_source(held: Owner, wanted: Owner) -> bool:
    """A source that moved has its hash, and one that was corrected has its path."""
    paths = {os.path.realpath(owner.database or "") for owner in (held, wanted)}
    return held.source_hash in (None, wanted.source_hash) or len(paths) == 1


def choose_study(held: Owner | None, wanted: Owner, settings: Settings) -> tuple[Study, list[str]]:
    """The study that was given, or else the root's. The notes say what is kept or dropped."""
    study, earlier = Study.from_setting(settings.study), held.study.to_document() if held else {}
    if held and earlier and settings.study is None and is_same_source(held, wanted):
        return held.study, ["Keeping this root's study."]
    dropped = ", ".join(key for key in earlier if not getattr(study, key))
    return study, [f"This root's study no longer has: {dropped}."] if dropped else []


def read_manifest(root: Path) -> RunManifest | None:
    return read_if_sound(root / layout.RUN_MANIFEST, RunManifest, MAX_JSON_BYTES)


def read_owner(root: Path) -> Owner | None:
    """The run manifest stands in for a record that is older, or was not copied with the root."""
    owner = read_if_sound(root / layout.OWNER, Owner)
    manifest = None if owner and owner.settings is not None else read_manifest(root)
    if manifest is None:
        return owner
    return Owner(
        manifest.database_name,
        manifest.selection_entity,
        manifest.database,
        manifest.source_hash,
        manifest.settings,
        manifest.files,
        manifest.study,
    )


def write_owner(root: Path, owner: Owner, staging: Path) -> None:
    write_atomic(root / layout.OWNER, to_json(owner.to_document()), staging)
