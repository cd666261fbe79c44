"""What a run through the engine adds: national queries asked once, and labels from the slices."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rxdb_extractor.contract.compile import compile_contract
from rxdb_extractor.model.dictionary import ValueLabels
from rxdb_extractor.pipeline.job import Job
from rxdb_extractor.slices.folder import VALUE_LABELS
from rxdb_extractor.source.interface import QueriedSource
from rxdb_extractor.support.documents import read_json

if TYPE_CHECKING:
    from rxdb_extractor.source.engine.overview import Overview

_ANSWERS = "national-queries.json"


def hand_over(overview: "Overview", staging: Path) -> None:
    """Leave the answers of the national queries for the job that ends the run."""
    (staging / _ANSWERS).write_bytes(json.dumps(overview.answers).encode())


def take_over(job: Job, labelled_folders: Sequence[str]) -> Job:
    """The last job, with the planner's answers and with all value labels in its contract."""
    source = job.source
    if not isinstance(source, QueriedSource):
        return job
    answers = job.root / job.context.staging / _ANSWERS
    overview = source.overview(job.contract, json.loads(answers.read_bytes()))
    overview.ask_all()
    labels: ValueLabels = overview.labels
    for folder in labelled_folders:
        for entity, variables in read_json(job.root / folder / VALUE_LABELS).items():
            for name, by_code in variables.items():
                labels.setdefault(entity, {}).setdefault(name, {}).update(by_code)
    source.add_labels(labels)
    # What the codes mean is inferred from the labels, so the contract is compiled again.
    return job._replace(contract=compile_contract(source, job.context.profile))
