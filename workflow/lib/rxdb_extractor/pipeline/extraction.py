"""The job that extracts the partitions of an identity file: one, or a shard."""

import errno
import os
from pathlib import Path

from rxdb_extractor.contract.partitions import Partition
from rxdb_extractor.pipeline.job import Job, check_run_goes_on, start_job
from rxdb_extractor.slices import folder
from rxdb_extractor.slices.evidence import SliceManifest
from rxdb_extractor.slices.writer import AreaRecords, SliceWriter
from rxdb_extractor.source.fingerprint import check_stamps
from rxdb_extractor.source.interface import Block
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.checkpoint import make_checkpoint
from rxdb_extractor.support.documents import read_json, to_json, write_atomic
from rxdb_extractor.support.errors import REPORTED_ERRORS, RxdbError
from rxdb_extractor.support.records import to_record


def extract_partitions(
    root: Path, identity: Path, receipt: Path | None = None, threads: int = 1
) -> None:
    """Commit each partition as it passes. One that fails does not stop the others."""
    partitions = [Partition(**entry) for entry in read_json(identity)["partitions"]]
    with start_job(root, identity.stem) as job:
        extraction = _Extraction(job, partitions, threads)
        for block in job.source.blocks(job.contract, [p.area for p in partitions]):
            extraction.extract(block)
    if extraction.failures:
        raise RxdbError("\n".join(extraction.failures))
    if receipt:
        write_atomic(receipt, to_json({"completed": len(partitions)}), job.staging)


class _Extraction:
    def __init__(self, job: Job, partitions: list[Partition], threads: int) -> None:
        self._job = job
        self._partitions = {partition.code: partition for partition in partitions}
        self._tables = [table.file_name for table in job.contract.tables]
        self._writer = SliceWriter(
            job.contract, job.context.provenance, job.journal.count_records, threads
        )
        self.failures: list[str] = []

    def extract(self, block: Block) -> None:
        try:
            areas = self._writer.read(block)
        except REPORTED_ERRORS as error:
            if len(block.areas) == 1:
                self._fail(self._partitions[block.areas[0].code], error)
            else:
                for single in block.split():
                    self.extract(single)
            return
        # Small areas are now in memory, so one look at the source covers them all.
        check_stamps(self._job.context.stamps)
        completed = []
        for area in areas:
            partition = self._partitions[area.code]
            try:
                self._commit(area, partition)
                completed.append(partition.folder)
            except REPORTED_ERRORS as error:
                self._fail(partition, error)
        self._job.journal.completed(completed)

    def _checkpoint(self, partition: Partition) -> Path:
        entity = self._job.contract.selection_entity
        return self._job.root / layout.checkpoint_path(entity, partition.code)

    def _commit(self, area: AreaRecords, partition: Partition) -> None:
        staging, checkpoint = self._job.staging, self._checkpoint(partition)
        folder.discard(checkpoint, staging)
        written = self._writer.write(area, partition.expected_counts, staging)
        if len(area.held) < len(self._tables):
            check_stamps(self._job.context.stamps)
        if written.report["status"] != "pass":
            raise _FailedChecksError(folder.describe_failures(written.report))
        check_run_goes_on(staging)
        folder.publish(self._job.root / partition.folder, written.data_files, staging)
        manifest = to_record(written.manifest, SliceManifest, folder.MANIFEST)
        finished = make_checkpoint(manifest, written.file_hashes, written.scope_codes)
        write_atomic(checkpoint, to_json(finished.to_document()), staging)

    def _fail(self, partition: Partition, error: Exception) -> None:
        """Leave no Parquet for a glob to pick up, and keep a failed report."""
        staging, target = self._job.staging, self._job.root / partition.folder
        check_run_goes_on(staging)
        folder.discard(self._checkpoint(partition), staging)
        folder.clear(target, self._tables, staging)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RxdbError(f"{self._job.root}: {error.strerror}. Free some space and run again.")
        if isinstance(error, _FailedChecksError):
            target.mkdir(exist_ok=True)
            os.replace(staging / folder.REPORT, target / folder.FAILED_REPORT)
        self._job.journal.failed(partition.folder, str(error))
        self.failures.append(f"{partition.folder}: {error}")


class _FailedChecksError(RxdbError):
    pass
