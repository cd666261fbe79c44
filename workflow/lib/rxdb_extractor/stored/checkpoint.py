"""A checkpoint records that one partition was finished. Only the workflow reads it."""

from collections.abc import Mapping

from rxdb_extractor.slices.evidence import SliceManifest
from rxdb_extractor.slices.folder import MANIFEST, REPORT, VALUE_LABELS
from rxdb_extractor.support.records import Record


class Checkpoint(Record, frozen=True):
    """`output_hashes` is by entity, and `evidence_hashes` by file name."""

    checkpoint_identity: str
    selection_entity: str
    selection_code: str
    row_counts: dict[str, int]
    output_hashes: dict[str, str]
    evidence_hashes: dict[str, str]
    dataset_manifest_hash: str
    validation_status: str
    scope_codes: list[str]


def make_checkpoint(
    manifest: SliceManifest, file_hashes: Mapping[str, str], scope_codes: list[str]
) -> Checkpoint:
    evidence = [MANIFEST, REPORT, *[VALUE_LABELS] * bool(manifest.value_labels_sha256)]
    return Checkpoint(
        checkpoint_identity=manifest.provenance.checkpoint_identity,
        selection_entity=manifest.selection.entity,
        selection_code=manifest.selection.code,
        row_counts=manifest.row_counts,
        output_hashes=manifest.table_hashes,
        evidence_hashes={name: file_hashes[name] for name in evidence},
        dataset_manifest_hash=manifest.semantic_hash,
        validation_status=manifest.validation_status,
        scope_codes=scope_codes,
    )
