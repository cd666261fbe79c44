"""The job that ends a run: it writes the files at the root, and the run manifest last."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

from rxdb_extractor import __version__
from rxdb_extractor.contract.partitions import Partition
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.pipeline import coverage, engine_runs
from rxdb_extractor.pipeline.job import FINISH_JOB, Job, spec_path, start_job
from rxdb_extractor.pipeline.journal import Tally
from rxdb_extractor.pipeline.recipe import differences, recipe_files
from rxdb_extractor.pipeline.root_files import RootFiles
from rxdb_extractor.slices.folder import VALUE_LABELS
from rxdb_extractor.slices.provenance import checkpoint_identity
from rxdb_extractor.source.fingerprint import check_stamps
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.areas import write_area_table
from rxdb_extractor.stored.checkpoint import Checkpoint
from rxdb_extractor.stored.checksums import checksums, fingerprint
from rxdb_extractor.stored.citation import citation_markdown
from rxdb_extractor.stored.codebook import to_codebook
from rxdb_extractor.stored.codebook_tables import codebook_tables
from rxdb_extractor.stored.manifest import RUN_MANIFEST_VERSION, RunManifest
from rxdb_extractor.stored.run import StoredRun
from rxdb_extractor.support.documents import Document, read_json, semantic_hash, to_json
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.parallel import read_ahead
from rxdb_extractor.support.records import read_record, to_record

_FROM_PROVENANCE = (
    "source_hash",
    "profile_hash",
    "schema_hash",
    "runtime_hash",
    "geography_key_mode",
    "bridge_transport",
    "encoding",
)


def finish_run(root: Path, cores: int) -> None:
    with start_job(root, FINISH_JOB) as job:
        spec = read_json(root / spec_path(FINISH_JOB))
        partitions = [Partition(*entry) for entry in spec.pop("partitions")]
        checkpoints = _read_checkpoints(job, partitions)
        folders = [partition.folder for partition in partitions]
        has_labels = (VALUE_LABELS in checkpoint.evidence_hashes for checkpoint in checkpoints)
        job = engine_runs.take_over(job, list(compress(folders, has_labels)))
        files = RootFiles(job.root, job.staging)
        contract = _write_areas(job, files)
        manifest = spec | _describe_run(job, contract, partitions, checkpoints)
        if not manifest["key_uniqueness"]["passed"]:
            shared = ", ".join(manifest["key_uniqueness"]["shared_scope_codes"])
            raise RxdbError(
                f"Keys are not unique across the run: several partitions hold the "
                f"{contract.identity_scope} {shared}. Choose another identity scope."
            )
        tables = {c.selection_code: c.output_hashes for c in checkpoints}
        manifest["fingerprint"] = fingerprint(tables, files.hashes)
        codebook = to_codebook(contract)
        files.write(layout.CODEBOOK, to_json(codebook))
        for name, content in codebook_tables(codebook).items():
            files.write(f"{layout.CODEBOOK_TABLES}/{name}.parquet", content)
        manifest["controls"] = _check_controls(job, contract, manifest, files, cores)
        _write_citation(job, contract, manifest, files)
        files.write(layout.CHECKSUMS, checksums(folders, checkpoints, files.hashes))
        files.remove_earlier()
        manifest["files"] = dict(files.hashes)
        manifest["semantic_hash"] = semantic_hash(manifest)
        check_stamps(job.context.stamps)
        files.write(layout.RUN_MANIFEST, to_json(manifest))


def _read_checkpoints(job: Job, partitions: list[Partition]) -> list[Checkpoint]:
    provenance_hash = semantic_hash(job.context.provenance)
    entity = job.contract.selection_entity
    paths = [f"{job.root}/{layout.checkpoint_path(entity, p.code)}" for p in partitions]
    read_ahead(paths)
    checkpoints = []
    for path, (code, _, folder, expected_counts) in zip(paths, partitions, strict=True):
        checkpoint = read_record(Path(path), Checkpoint)
        identity = checkpoint_identity(provenance_hash, code, expected_counts)
        if checkpoint.checkpoint_identity != identity:
            raise RxdbError(f"{job.root / folder} was made from other inputs. Run again.")
        checkpoints.append(checkpoint)
    return checkpoints


def _write_areas(job: Job, files: RootFiles) -> Contract:
    """Give the contract with just the area tables that the source could fill."""
    written = []
    for table in job.contract.area_tables:
        records = job.source.area_records(table)
        if records is not None:
            write_area_table(job.source, job.contract, table, records, files.staged)
            files.commit(layout.area_path(table))
            written.append(table)
    return replace(job.contract, area_tables=tuple(written))


def _describe_run(
    job: Job, contract: Contract, partitions: list[Partition], checkpoints: list[Checkpoint]
) -> Document:
    tally = Tally(job.root / job.context.staging)
    tally.update()
    root, entity = job.settings.root, contract.selection_entity
    outcomes = [
        {
            "selection_code": partition.code,
            "status": "completed" if partition.folder in tally.completed else "skipped",
            "output_dir": f"{root}/{partition.folder}",
            "checkpoint": f"{root}/{layout.checkpoint_path(entity, partition.code)}",
            "folder": partition.folder,
            "row_counts": checkpoint.row_counts,
            "checkpoint_identity": checkpoint.checkpoint_identity,
        }
        for partition, checkpoint in zip(partitions, checkpoints, strict=True)
    ]
    completed = sum(outcome["status"] == "completed" for outcome in outcomes)
    return {
        "run_manifest_version": RUN_MANIFEST_VERSION,
        "extractor_version": __version__,
        "status": "pass",
        "database_name": contract.dictionary.file_name,
        "selection_entity": entity,
        "identity_scope": contract.identity_scope,
        **{key: job.context.provenance[key] for key in _FROM_PROVENANCE},
        "partition_count": len(outcomes),
        "completed": completed,
        "skipped": len(outcomes) - completed,
        "partitions": outcomes,
        **coverage.completeness(job.source, contract, checkpoints),
        **coverage.describe_source(job.source, contract),
        "key_uniqueness": coverage.key_uniqueness(contract, checkpoints),
    }


def _run_so_far(job: Job, contract: Contract, manifest: Document, files: RootFiles) -> StoredRun:
    so_far = to_record(manifest | {"files": files.hashes}, RunManifest, layout.RUN_MANIFEST)
    return StoredRun(job.root, so_far, contract)


def _write_citation(job: Job, contract: Contract, manifest: Document, files: RootFiles) -> None:
    """With the recipe, which the manifest then need not repeat."""
    recipe = manifest.pop("recipe")
    for name, content in recipe_files(job.settings, recipe):
        files.write(name, content)
    manifest["differences"] = differences(job.source, job.settings, recipe["config"])
    run = _run_so_far(job, contract, manifest, files)
    files.write(layout.CITATION, citation_markdown(run).encode())


def _check_controls(
    job: Job, contract: Contract, manifest: Document, files: RootFiles, cores: int
) -> Document | None:
    """Gives the counts for the manifest. After a miss, controls.json stays to show it."""
    if not job.settings.controls:
        return None
    from rxdb_extractor.tables.controls import describe_misses, judge_controls
    from rxdb_extractor.tables.controls_file import read_controls

    controls = read_controls(Path(job.settings.controls), contract, job.source.area_codes)
    judged = judge_controls(_run_so_far(job, contract, manifest, files), controls, cores)
    files.write(layout.CONTROLS, to_json(judged))
    if judged["failed"]:
        raise RxdbError(
            f"{describe_misses(controls, judged)} All results are in {job.root / layout.CONTROLS}. "
            "If a control is wrong, correct it and run again: nothing is extracted twice."
        )
    return {outcome: judged[outcome] for outcome in ("passed", "not_judged")}
