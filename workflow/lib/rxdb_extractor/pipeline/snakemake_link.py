"""Decide by content what Snakemake runs. This needs some of its internals.

Snakemake decides by times; we decide by content. So a fresh job's inputs are `ancient`, and a stale
job runs because its output is put among the DAG's forced files.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from snakemake.io import ancient, is_callable

from rxdb_extractor.pipeline.invocation import Goal, Invocation, JobSize
from rxdb_extractor.pipeline.job import FINISH_JOB
from rxdb_extractor.pipeline.job_planner import JobPlanner, identity_path, report_path
from rxdb_extractor.pipeline.screen import Screen
from rxdb_extractor.pipeline.snakemake_fixes import check_root_path, mend_snakemake
from rxdb_extractor.settings import settings_from_config, with_config_folders
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.targets import Target
from rxdb_extractor.support.errors import REPORTED_ERRORS, RxdbError

_EXTRACTING_RULES = ("extract_partition", "extract_shard")
_DEFAULT_JOBS_PER_SECONDS = (100, 1)
_METADATA_TRIGGERS = ("input_changed", "params_changed", "code_changed", "software_stack_changed")

# For `rxdb extract-many`, which runs the workflow in its own process and reports the outcome.
links: list["WorkflowLink"] = []


class WorkflowLink:
    """Plans at the first question, and only in the main process: jobs parse the Snakefile too."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._planner: JobPlanner | None = None
        self._targets: dict[str, Target] = {}
        self._last_actions: set[Callable[[], None]] = set()
        self._asked_for_partition = False
        self.screen = Screen(workflow, self._is_ours)
        links.append(self)
        mend_snakemake(self._is_ours)
        files = [Path(name) for name in workflow.configfiles]
        try:
            self.settings = settings_from_config(with_config_folders(config, files))
            check_root_path(self.settings.root)
        except RxdbError as error:
            self._refuse(error)

    def root(self, wildcards: Any) -> str:
        """As a function, since Snakemake would format a plain parameter."""
        return str(self.settings.root)

    def path(self, relative: str) -> str:
        return (self.settings.root / relative).as_posix()

    def partition_inputs(self, wildcards: Any) -> dict[str, object]:
        folder = wildcards.partition
        own = [identity_path(folder)]
        self._asked_for_partition = True
        identity, *after = self._inputs(
            report_path(folder), lambda: self._started().partition_inputs(folder), own
        )
        return {"identity": identity, "after": after}

    def finish_inputs(self, wildcards: Any) -> list[str]:
        return self._inputs(layout.RUN_MANIFEST, lambda: self._started().finish_inputs(), [])

    def after_run(
        self, output: str, target: Callable[[], Target], reads: str = layout.RUN_MANIFEST
    ) -> str:
        """The input of a job that makes `output` from the run. It reruns unless that is current."""

        def ask() -> list[str]:
            if output not in self._targets:
                self._targets[output] = target()
                is_current = self._targets[output].is_current()
                self._started().finish_inputs()
                if not is_current or self._is_forced(layout.RUN_MANIFEST) or self._is_forced(reads):
                    self._workflow.dag.forcefiles.add(self.path(output))
            return [reads]

        return self._inputs(output, ask, [reads])[0]

    def after_jobs(self, action: Callable[[], None]) -> list[str]:
        """Has `action` done when the jobs have ended. It is called as an input, and gives none."""
        if self._workflow.is_main_process and self._is_executing():
            self._last_actions.add(action)
        return []

    def if_made(self, output: str) -> list[str]:
        """An optional target that exists, for `snakemake --report`, which runs no job."""
        is_listing = self._workflow.executor_plugin is None
        return [self.path(output)] if is_listing and os.path.exists(self.path(output)) else []

    def job_size(self, wildcards: Any) -> JobSize:
        job = next(iter(wildcards), FINISH_JOB)
        return self._planner.sizes.get(job, JobSize()) if self._planner else JobSize()

    def _inputs(self, output: str, ask: Callable[[], list[str]], in_a_job: list[str]) -> list[str]:
        try:
            inputs = ask() if self._workflow.is_main_process else in_a_job
        except REPORTED_ERRORS as error:
            self._refuse(error)
        # Planning may have withdrawn these since Snakemake listed the root.
        for path in map(self.path, (*layout.PASS_FILES, *layout.REPORT_FILES)):
            self._workflow.iocache.exists_local[path] = os.path.exists(path)
        # Snakemake reaches a job below another that runs only through an input that is not ancient.
        is_stale = self._workflow.is_main_process and self._is_forced(output)
        return [self.path(name) if is_stale else ancient(self.path(name)) for name in inputs]

    def _is_forced(self, name: str) -> bool:
        return self.path(name) in self._workflow.dag.forcefiles

    def _is_executing(self) -> bool:
        workflow = self._workflow
        return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)

    def _is_ours(self, logs: Iterable[str]) -> bool:
        """Whether the job with these logs is one of this workflow's, and not the user's."""
        return any(log.startswith(self.path(layout.LOGS)) for log in logs)

    def _refuse(self, error: Exception) -> NoReturn:
        self._last_actions.clear()
        # Snakemake would wrap any other exception in a traceback.
        self.screen.refuse(str(error))
        raise SystemExit(2)

    def _started(self) -> JobPlanner:
        if self._planner is None:
            self._planner = JobPlanner(self.settings, self._invocation())
            atexit.register(self.print_outcome)
            self._ignore_metadata()
            self._ignore_times()
            self._extend_deletion()
            self._lift_default_rate_limit()
            self._planner.start()
        return self._planner

    def _ignore_metadata(self) -> None:
        """For our own jobs only. In a module, no profile of ours turns these triggers off."""

        def unless_ours(trigger: Callable[..., object], job: Any, **options: Any) -> object:
            return () if self._is_ours(job.log) else trigger(job, **options)

        persistence = self._workflow.persistence
        for name in _METADATA_TRIGGERS:
            setattr(persistence, name, partial(unless_ours, getattr(persistence, name)))

    def _ignore_times(self) -> None:
        """Snakemake deletes an output that is older than an input dated ahead of the clock."""
        check = self._workflow.dag.check_output_mtime

        async def unless_ours(job: Any, outputs: Any) -> None:
            if not self._is_ours(job.log):
                await check(job, outputs)

        self._workflow.dag.check_output_mtime = unless_ours

    def _extend_deletion(self) -> None:
        """`--delete-all-output` would leave the Parquet and the exports, which no rule declares."""
        clean = self._workflow.dag.clean

        async def clean_all(only_temp: bool, dryrun: bool) -> None:
            if dryrun and not only_temp:
                print(f"Would delete our tables in {self.settings.root}", file=sys.stderr)
            elif not only_temp:
                try:
                    self._started().delete_output()
                    for target in self._targets.values():
                        target.remove()
                except REPORTED_ERRORS as error:
                    self._refuse(error)
            # Snakemake remembers the files that it saw, some of which are now gone.
            self._workflow.iocache.deactivate()
            await clean(only_temp=only_temp, dryrun=dryrun)

        self._workflow.dag.clean = clean_all

    def _lift_default_rate_limit(self) -> None:
        """It protects a cluster's scheduler, and its timer keeps a local run a second longer."""
        scheduling = self._workflow.scheduling_settings
        limit = scheduling and scheduling.max_jobs_per_timespan
        is_default = limit and (limit.max_jobs, limit.timespan) == _DEFAULT_JOBS_PER_SECONDS
        if is_default and not self._workflow.non_local_exec:
            scheduling.max_jobs_per_timespan = None

    def _invocation(self) -> Invocation:
        workflow, dag = self._workflow, self._workflow.dag
        forced_rules = [rule.name for rule in dag.forcerules]
        on_cluster = workflow.non_local_exec and not workflow.dryrun
        resources = workflow.resource_settings
        cores = (resources.local_cores if on_cluster else resources.cores) or 1
        forced = set(dag.forcefiles)
        if any(name.endswith("write_run_manifest") for name in forced_rules):
            forced.add(self.path(layout.RUN_MANIFEST))

        def in_root(files: Any) -> frozenset[str]:
            root = self.settings.root
            return frozenset(
                path.relative_to(root).as_posix()
                for path in map(Path, files)
                if path.is_relative_to(root)
            )

        # A user's own rule may name a partition, and be reached only after the plan is made.
        inputs = [file for rule in workflow.rules for file in rule.input if not is_callable(file)]
        names_a_partition = self._asked_for_partition or any(
            "=" in name.partition("/")[0] for name in in_root([*dag.targetfiles, *inputs])
        )
        return Invocation(
            executing=self._is_executing(),
            cores=min(cores, os.cpu_count() or 1),
            workers=min(resources.nodes or 1, 10_000) if on_cluster else cores,
            on_cluster=on_cluster,
            goal=Goal(names_a_partition, uses_the_run=bool(self._targets)),
            forces_extraction=any(name.endswith(_EXTRACTING_RULES) for name in forced_rules),
            targets=in_root(dag.targetfiles),
            forced_targets=in_root(forced),
            force=lambda name: dag.forcefiles.add(self.path(name)),
        )

    def close(self) -> tuple[list[str], str | None]:
        """End the run. Gives what failed and why, and the summary of a run that passed."""
        planner, self._planner = self._planner, None
        while self._last_actions:
            self._last_actions.pop()()
        failures, summary = planner.close() if planner else ([], None)
        return self.screen.close(failures), summary

    def print_outcome(self) -> None:
        # Run at exit, as Snakemake ignores `onsuccess` and `onerror` in a module.
        self.screen.show_outcome(self.settings.root, *self.close())
