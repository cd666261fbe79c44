"""What a run through the engine adds: national queries asked once, and labels from the slices."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rxdb_extractor.contract.compile import compile_contract
from rxdb_extractor.model.dictionary import ValueLabels
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.pipeline.job import Job
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.folder import VALUE_LABELS
from rxdb_extractor.source.interface import QueriedSource
from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import Document, read_json, semantic_hash, write_atomic

if TYPE_CHECKING:
    from rxdb_extractor.source.engine.overview import Overview

_ANSWERS = f"{layout.IDENTITIES}/national-queries.json"


def start_overview(
    source: QueriedSource, contract: Contract, settings: Settings, provenance: Document
) -> "Overview":
    """A resumed run asks only what failed before, so it cannot lose an answer that it had."""
    earlier = _read_answers(settings.root, provenance) if settings.resume else {}
    tables = {program: answer for program, answer in earlier.items() if not isinstance(answer, str)}
    return source.overview(contract, tables)


def save_answers(overview: "Overview", provenance: Document, root: Path, staging: Path) -> None:
    """For the job that ends this run, and for later runs from the same inputs."""
    saved = {"sha256": _digest(provenance, overview.answers), "answers": overview.answers}
    (root / _ANSWERS).parent.mkdir(exist_ok=True)
    write_atomic(root / _ANSWERS, json.dumps(saved).encode(), staging)


def _read_answers(root: Path, provenance: Document) -> Document:
    """There are none if the file is absent, damaged or from other inputs."""
    with suppress(OSError, ValueError, RecursionError):
        match json.loads((root / _ANSWERS).read_bytes()):
            case {"sha256": digest, "answers": dict(answers)}:
                return answers if digest == _digest(provenance, answers) else {}
    return {}


def _digest(provenance: Document, answers: Document) -> str:
    return hashlib.sha256(json.dumps([semantic_hash(provenance), answers]).encode()).hexdigest()


def take_over(job: Job, labelled_folders: Sequence[str]) -> Job:
    """The last job, with the planner's answers and with all value labels in its contract."""
    source = job.source
    if not isinstance(source, QueriedSource):
        return job
    overview = source.overview(job.contract, _read_answers(job.root, job.context.provenance))
    overview.ask_all()
    labels: ValueLabels = overview.labels
    for folder in labelled_folders:
        for entity, variables in read_json(job.root / folder / VALUE_LABELS).items():
            for name, by_code in variables.items():
                labels.setdefault(entity, {}).setdefault(name, {}).update(by_code)
    source.add_labels(labels)
    # What the codes mean is inferred from the labels, so the contract is compiled again.
    return job._replace(contract=compile_contract(source, job.context.profile))
