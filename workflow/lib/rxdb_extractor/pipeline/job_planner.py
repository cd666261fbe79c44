"""Turn a plan into jobs, in the process that runs the workflow."""

import json
import sys
from contextlib import closing

from msgspec.structs import replace

from rxdb_extractor.contract.partitions import Partition
from rxdb_extractor.export.targets import remove_exports
from rxdb_extractor.pipeline import coverage, engine_runs, shards
from rxdb_extractor.pipeline.invocation import Invocation, JobSize
from rxdb_extractor.pipeline.job import FINISH_JOB, RunContext, spec_path, write_context
from rxdb_extractor.pipeline.journal import Tally
from rxdb_extractor.pipeline.plan import Plan
from rxdb_extractor.pipeline.progress import Progress
from rxdb_extractor.pipeline.recipe import recipe_names
from rxdb_extractor.pipeline.summary import summarize_run
from rxdb_extractor.pipeline.workspace import Workspace
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.folder import REPORT
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.owner import read_owner
from rxdb_extractor.support.documents import Document, read_json, to_json, write_atomic
from rxdb_extractor.support.errors import RxdbError, suggest

MAX_SINGLE_JOBS = 64

_MIN_SHARD_SECONDS = {"local": 1.0, "cluster": 60.0}


def identity_path(job: str) -> str:
    return f"{layout.IDENTITIES}/{job}.json"


def receipt_path(shard: str) -> str:
    return f"{layout.WORK}/{shard}.receipt.json"


def report_path(folder: str) -> str:
    return f"{folder}/{REPORT}"


class JobPlanner:
    """Answers what each job needs and whether it has to run. A dry run writes nothing."""

    def __init__(self, settings: Settings, invocation: Invocation) -> None:
        self._settings = settings
        self._invocation = invocation
        self._root = settings.root
        self._workspace: Workspace | None = None
        self._progress: Progress | None = None
        self._is_stale: dict[str, bool] = {}
        self._own_jobs: dict[str, list[str]] = {}
        self._in_shards: set[str] = set()
        self._finish_inputs: list[str] | None = None
        self._finishing = False
        self.sizes: dict[str, JobSize] = {}

    def start(self) -> None:
        invocation, root = self._invocation, self._root
        # Early if a run may be going on. Otherwise late, so that a refusal leaves no trace.
        if invocation.executing and (root / layout.WORK).exists():
            self._workspace = Workspace(root)
        self._found = read_owner(root)
        with closing(open_source(self._settings)) as source:
            plan = self._plan = Plan(source, self._settings, invocation.goal, invocation.cores)
            # Asked for now, while the source is open.
            plan.records(plan.partitions[0])
        self._by_folder = {partition.folder: partition for partition in plan.partitions}
        for note in plan.notes:
            print(note, file=sys.stderr)
        for item in coverage.left_out(plan.contract)["entities"]:
            print(f"Leaving out {item['entity']}: {item['reason']}.", file=sys.stderr)
        if invocation.executing:
            self._open_root()

    def _open_root(self) -> None:
        plan, root, owner = self._plan, self._root, self._plan.owner
        workspace = self._workspace = self._workspace or Workspace(root)
        if read_owner(root) != self._found:
            raise RxdbError(f"Another run wrote to {root} while this one was planned. Run again.")
        if plan.held and plan.replaces_held:
            workspace.open(plan.held)
            # This command may be reading the root's own recipe, which the last job replaces.
            left = workspace.remove_run(plan.held, (), keep=recipe_names(plan.settings))
            owner = replace(owner, files=left.files)
        workspace.open(owner)
        settings = plan.settings._replace(encoding=plan.provenance["encoding"] or None)._asdict()
        staging = workspace.staging.relative_to(root).as_posix()
        profile = plan.contract.profile
        write_context(root, RunContext(settings, profile, plan.provenance, plan.stamps, staging))
        if plan.overview:
            engine_runs.save_answers(plan.overview, plan.provenance, root, workspace.staging)
        self._tally = Tally(workspace.staging)
        self._progress = Progress(self._tally)

    def delete_output(self) -> None:
        """For `--delete-all-output`, which knows only the files that the rules declare."""
        plan, root = self._plan, self._root
        if plan.held is None:
            return
        workspace = self._workspace = Workspace(root)
        workspace.open(plan.held)
        tables = [table.file_name for table in plan.contract.tables]
        if self._finish_inputs is None:
            workspace.withdraw_manifest(outdated=True)
            workspace.remove_partitions(self._own_jobs, tables)
        else:
            remove_exports(root)
            if not workspace.remove_run(plan.held, tables).files:
                (root / layout.OWNER).unlink()

    def partition_inputs(self, folder: str) -> list[str]:
        """The inputs of one partition's own job."""
        if folder not in self._own_jobs:
            if folder not in self._by_folder:
                cut, named = self._plan.contract.selection_entity, folder.partition("=")[0].upper()
                advice = (
                    suggest(folder, self._by_folder)
                    if named == cut.upper()
                    else f"It is cut by {cut}. For a run by {named}, set "
                    f"`selection_entity={named}`, in an `output_root` that holds no other cut."
                )
                raise RxdbError(f"{folder} is not a partition of this run. {advice}")
            partition = self._by_folder[folder]
            self._own_jobs[folder] = [identity_path(folder)]
            if folder in self._in_shards:
                # A rule asked for it after the shards were cut: wait, so as not to race them.
                self._own_jobs[folder].append(layout.RUN_MANIFEST)
                self._plan_job(folder, [partition], run=False)
            else:
                self._plan_job(folder, [partition], run=bool(self._stale([partition])))
                if self._is_stale[folder]:
                    self._invocation.force(report_path(folder))
        return self._own_jobs[folder]

    def finish_inputs(self) -> list[str]:
        """The inputs of the run manifest: reports, or on a large run the shards' receipts."""
        if self._finish_inputs is None:
            plan, size = self._plan, self._settings.shard_size
            stale = self._stale(plan.partitions)
            one_each = size == 1 or (size is None and len(plan.partitions) <= MAX_SINGLE_JOBS)
            for folder in self._by_folder:
                if one_each or report_path(folder) in self._invocation.targets:
                    self.partition_inputs(folder)
            rest = [partition for partition in stale if partition.folder not in self._own_jobs]
            self._finish_inputs = [*map(report_path, self._own_jobs), *self._plan_shards(rest)]
            self._plan_finish(run=bool(stale) or not plan.manifest_is_current())
        return self._finish_inputs

    def _stale(self, partitions: list[Partition]) -> list[Partition]:
        unknown = [p for p in partitions if p.folder not in self._is_stale]
        resumes = self._settings.resume and not self._invocation.forces_extraction
        stale = self._plan.stale(unknown) if resumes else unknown
        forced = self._invocation.forced_targets
        self._is_stale |= {p.folder: report_path(p.folder) in forced for p in unknown}
        self._is_stale |= {p.folder: True for p in stale}
        return [partition for partition in partitions if self._is_stale[partition.folder]]

    def _plan_shards(self, partitions: list[Partition]) -> list[str]:
        invocation, size = self._invocation, self._settings.shard_size
        if size:
            cuts = shards.fixed_shards(len(partitions), size)
        else:
            least = _MIN_SHARD_SECONDS["cluster" if invocation.on_cluster else "local"]
            seconds = [self._plan.seconds(partition) for partition in partitions]
            cuts = shards.balanced_shards(seconds, invocation.workers, least)
        self._in_shards = {partition.folder for partition in partitions}
        receipts = []
        for number, cut in enumerate(cuts, 1):
            shard = f"shard-{number:04}"
            self._plan_job(shard, partitions[cut.start : cut.stop], run=True)
            receipts.append(receipt_path(shard))
            invocation.force(receipts[-1])
        return receipts

    def _plan_job(self, job: str, partitions: list[Partition], *, run: bool) -> None:
        """Stage the content of the job's identity file."""
        plan = self._plan
        self.sizes[job] = JobSize(
            sum(map(plan.seconds, partitions)),
            max(map(plan.memory_mb, partitions)),
            plan.threads(partitions[0], self._invocation.workers),
        )
        content = to_json(
            {
                "partitions": [partition._asdict() for partition in partitions],
                "checkpoint_identities": [plan.identity(partition) for partition in partitions],
            }
        )
        identity = self._root / identity_path(job)
        if run or (identity.exists() and identity.read_bytes() != content):
            self._invocation.force(identity_path(job))
        if self._workspace and self._progress:
            write_atomic(self._root / spec_path(job), content, self._workspace.staging)
            if run:
                self._workspace.withdraw_manifest(outdated=True)
                self._progress.expect(len(partitions), sum(map(plan.records, partitions)))

    def _plan_finish(self, *, run: bool) -> None:
        plan, count = self._plan, len(self._plan.partitions)
        scanned = sum(map(plan.seconds, plan.partitions)) if plan.settings.controls else 0
        self.sizes[FINISH_JOB] = JobSize(count / 2000 + scanned, 1000 + count // 100)
        self._finishing = run or layout.RUN_MANIFEST in self._invocation.forced_targets
        if self._finishing:
            self._invocation.force(layout.RUN_MANIFEST)
        if self._workspace:
            workers = {
                "workers": min(self._invocation.workers, count),
                "partitions": plan.partitions,
            }
            spec: Document = plan.request | workers
            write_atomic(
                self._root / spec_path(FINISH_JOB),
                json.dumps(spec).encode(),
                self._workspace.staging,
            )
            if self._finishing:
                self._workspace.withdraw_manifest(outdated=run)

    def close(self) -> tuple[list[str], str | None]:
        """Release the root. Gives what failed and why, and the summary of a run that passed."""
        failures: list[str] = []
        summary = None
        try:
            if self._progress:
                self._progress.stop()
                self._tally.update()
                failures = self._tally.list_failures()
                manifest = self._root / layout.RUN_MANIFEST
                if self._finishing and manifest.exists():
                    summary = summarize_run(read_json(manifest))
        finally:
            if self._workspace:
                self._workspace.close()
        return failures, summary
