"""The run manifest, as it is read."""

import re
from collections import Counter
from typing import Annotated

from msgspec import Meta, field

from rxdb_extractor.model.findings import Finding
from rxdb_extractor.model.study import Study
from rxdb_extractor.support.records import Count, Record

RUN_MANIFEST_VERSION = "1"

SettingValue = str | int | float | bool | None

_PATH_PART = re.compile(r"\w[\w$#@=.+-]*")


def is_inside(name: str) -> bool:
    """Whether a listed file's path stays below the root."""
    return all(_PATH_PART.fullmatch(part) for part in name.split("/"))


def check_inside(*names: str) -> None:
    for name in names:
        if not is_inside(name):
            raise ValueError(f"{name[:60]!r} is not a path inside the run")


class StoredPartition(Record, frozen=True):
    code: str = field(name="selection_code")
    folder: Annotated[str, Meta(pattern="^[^/=]+=[^/]+$")]
    row_counts: dict[str, Count]
    identity: str = field(name="checkpoint_identity")


class Covered(Record, frozen=True):
    extracted: Count
    in_source: Count | None


class Coverage(Record, frozen=True):
    areas: Covered
    records: dict[str, Covered]

    @property
    def falls_short(self) -> bool:
        """An incomplete run that does not is one whose source could not count all its records."""
        counts = (self.areas, *self.records.values())
        return any(own.in_source not in (None, own.extracted) for own in counts)


class KeyUniqueness(Record, frozen=True):
    passed: bool
    entities: list[str]
    scope_codes: Count


class RunManifest(Record, frozen=True):
    """`files` has the hash of each file at the root."""

    status: str
    complete: bool
    extractor_version: str
    database: str
    database_name: str
    selection_entity: str
    source_hash: str
    profile_hash: str
    schema_hash: str
    runtime_hash: str
    run_identity: str
    fingerprint: str
    partition_file: str | None
    partition_count: Count
    partitions: Annotated[list[StoredPartition], Meta(min_length=1)]
    coverage: Coverage
    left_out: dict[str, list[dict[str, str]]]
    key_uniqueness: KeyUniqueness
    files: dict[str, str]
    in_range_codes: list[dict[str, str | int | float]] = field(default_factory=list)
    findings: list[Finding] | None = None
    controls: dict[str, Count] | None = None
    settings: dict[str, SettingValue] | None = None
    study: Study = field(default_factory=Study)
    # From a run with no settings, in sentences.
    differences: list[str] | None = None

    def __post_init__(self) -> None:
        folders = Counter(partition.folder for partition in self.partitions)
        check_inside(*self.files, *folders)
        for folder, times in folders.items():
            if times > 1:
                raise ValueError(f"{folder} is listed {times} times")
        entities = self.coverage.records.keys()
        if any(partition.row_counts.keys() != entities for partition in self.partitions):
            raise ValueError("its partitions and its coverage list different entities")
