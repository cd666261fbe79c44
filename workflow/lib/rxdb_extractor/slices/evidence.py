"""A slice's manifest and validation report, as they are read."""

from rxdb_extractor.model.dictionary import NAME
from rxdb_extractor.support.file_names import file_stem
from rxdb_extractor.support.records import Count, Record


class Check(Record, frozen=True):
    name: str
    passed: bool
    observed: Count
    expected: Count
    entity: str = ""
    detail: str | None = None


class Report(Record, frozen=True):
    status: str
    checks: list[Check]


class Selection(Record, frozen=True):
    entity: str
    code: str


class Artifact(Record, frozen=True):
    path: str
    rows: Count
    columns: list[str]
    sha256: str
    schema_hash: str


class StoredTable(Record, frozen=True):
    artifact: Artifact
    expected_count: Count | None


class Provenance(Record, frozen=True):
    """A slice of release 0.0.1 lacks some of these, and can still be compared or replaced."""

    source_hash: str = ""
    profile_hash: str = ""
    schema_hash: str = ""
    runtime_hash: str = ""
    checkpoint_identity: str = ""
    encoding: str = ""


class SliceManifest(Record, frozen=True):
    selection: Selection
    identity_scope: str
    scope_field: str
    batch_width: Count
    entities: dict[str, StoredTable]
    provenance: Provenance
    validation_status: str
    semantic_hash: str
    value_labels_sha256: str | None = None

    def __post_init__(self) -> None:
        # These paths are opened and deleted, so none may lead out of the slice's folder.
        if not self.entities or not all(
            NAME.fullmatch(entity)
            and artifact.path in (f"{file_stem(entity)}.parquet", f"{entity.lower()}.parquet")
            and artifact.columns
            for entity, artifact in self.artifacts.items()
        ):
            raise ValueError("each entity needs a table of its own name, with columns")

    @property
    def artifacts(self) -> dict[str, Artifact]:
        return {entity: table.artifact for entity, table in self.entities.items()}

    @property
    def row_counts(self) -> dict[str, int]:
        return {entity: table.artifact.rows for entity, table in self.entities.items()}

    @property
    def table_hashes(self) -> dict[str, str]:
        return {entity: table.artifact.sha256 for entity, table in self.entities.items()}
