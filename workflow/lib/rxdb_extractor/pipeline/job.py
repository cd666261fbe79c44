"""What a run hands to its jobs, so that none hashes the source or plans again."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.compile import compile_contract
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.pipeline.journal import Journal
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.provenance import runtime_hash
from rxdb_extractor.source.fingerprint import Stamps, check_stamps
from rxdb_extractor.source.interface import Source
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import Document, read_json, write_atomic
from rxdb_extractor.support.errors import REPORTED_ERRORS, RxdbError

FINISH_JOB = "run-manifest"
# A file in the staging folder, until the run ends.
RUNNING = "running"

_CONTEXT = f"{layout.WORK}/context.json"


class RunContext(NamedTuple):
    """What all of a run's jobs share."""

    settings: Document
    profile: Document
    provenance: Document
    stamps: Stamps
    staging: str


class Job(NamedTuple):
    root: Path
    context: RunContext
    settings: Settings
    source: Source
    contract: Contract
    journal: Journal
    staging: Path


def spec_path(job: str) -> str:
    return f"{layout.WORK}/{job}.spec.json"


def write_context(root: Path, context: RunContext) -> None:
    # Not sorted, as the order of a profile's keys is the user's.
    write_atomic(root / _CONTEXT, json.dumps(context._asdict()).encode(), root / context.staging)


@contextmanager
def start_job(root: Path, name: str) -> Iterator[Job]:
    """Open the source for a job. An error that ends the job goes into its journal."""
    context = RunContext(**read_json(root / _CONTEXT))
    journal = Journal(root / context.staging, name)
    staging = root / context.staging / name
    staging.mkdir(exist_ok=True)
    settings = Settings(**context.settings)
    try:
        check_stamps(context.stamps)
        with closing(open_source(settings)) as source:
            if runtime_hash(source) != context.provenance["runtime_hash"]:
                raise RxdbError(
                    "This job has another version of rxdb-extractor, pyarrow or the engine than "
                    "the process that started it. Use one environment for both."
                )
            contract = compile_contract(source, context.profile)
            yield Job(root, context, settings, source, contract, journal, staging)
    except REPORTED_ERRORS as error:
        journal.failed(name, str(error))
        raise


def check_run_goes_on(job_staging: Path) -> None:
    """For a job, before it changes the root.

    Windows keeps a staging folder in place while a job has a file open in it, but not this marker.
    """
    if not (job_staging.parent / RUNNING).exists():
        raise RxdbError("This job's run has ended, so the job stops.")
