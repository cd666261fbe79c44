"""Decide by content what Snakemake runs. This needs some of its internals.

Snakemake decides by times; we decide by content. So a fresh job's inputs are `ancient`, and a stale
job runs because its output is put among the DAG's forced files.
"""

import atexit
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from snakemake.io import ancient

from rxdb_extractor.pipeline.job import FINISH_JOB
from rxdb_extractor.pipeline.job_planner import (
    Invocation,
    JobPlanner,
    JobSize,
    identity_path,
    report_path,
)
from rxdb_extractor.pipeline.screen import Screen
from rxdb_extractor.pipeline.snakemake_fixes import check_root_path, mend_snakemake
from rxdb_extractor.settings import settings_from_config
from rxdb_extractor.stored import layout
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
        self.screen = Screen(workflow, self._is_ours)
        links.append(self)
        mend_snakemake(self._is_ours)
        try:
            self.settings = settings_from_config(config)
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
        identity, *after = self._inputs(
            report_path(folder), lambda planner: planner.partition_inputs(folder), own
        )
        return {"identity": identity, "after": after}

    def finish_inputs(self, wildcards: Any) -> list[str]:
        return self._inputs(layout.RUN_MANIFEST, JobPlanner.finish_inputs, [])

    def after_run(self, output: str, is_current: Callable[[], bool]) -> str:
        """The input of a job that works on the finished run. It reruns unless it is current."""
        if self._workflow.is_main_process and not is_current():
            self._workflow.dag.forcefiles.add(self.path(output))
        return self.path(layout.RUN_MANIFEST)

    def if_made(self, output: str) -> list[str]:
        """An optional target that exists, for `snakemake --report`, which runs no job."""
        is_listing = self._workflow.executor_plugin is None
        return [self.path(output)] if is_listing and os.path.exists(self.path(output)) else []

    def job_size(self, wildcards: Any) -> JobSize:
        job = next(iter(wildcards), FINISH_JOB)
        return self._planner.sizes.get(job, JobSize()) if self._planner else JobSize()

    def _inputs(
        self, output: str, ask: Callable[[JobPlanner], list[str]], in_a_job: list[str]
    ) -> list[str]:
        try:
            inputs = ask(self._started()) if self._workflow.is_main_process else in_a_job
        except REPORTED_ERRORS as error:
            self._refuse(error)
        # Planning may have withdrawn these since Snakemake listed the root.
        for path in map(self.path, (*layout.PASS_FILES, *layout.REPORT_FILES)):
            self._workflow.iocache.exists_local[path] = os.path.exists(path)
        # Snakemake reaches a job below another that runs only through an input that is not ancient.
        is_stale = self.path(output) in self._workflow.dag.forcefiles
        return [self.path(name) if is_stale else ancient(self.path(name)) for name in inputs]

    def _is_ours(self, logs: Iterable[str]) -> bool:
        """Whether the job with these logs is one of this workflow's, and not the user's."""
        return any(log.startswith(self.path(layout.LOGS)) for log in logs)

    def _refuse(self, error: Exception) -> NoReturn:
        # Snakemake would wrap any other exception in a traceback.
        self.screen.refuse(str(error))
        raise SystemExit(2)

    def _started(self) -> JobPlanner:
        if self._planner is None:
            forced_rules = [rule.name for rule in self._workflow.dag.forcerules]
            afresh = any(name.endswith(_EXTRACTING_RULES) for name in forced_rules)
            settings = self.settings._replace(resume=self.settings.resume and not afresh)
            self._planner = JobPlanner(settings, self._invocation(forced_rules))
            atexit.register(self.print_outcome)
            self._ignore_metadata()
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

    def _lift_default_rate_limit(self) -> None:
        """It protects a cluster's scheduler, and its timer keeps a local run a second longer."""
        scheduling = self._workflow.scheduling_settings
        limit = scheduling and scheduling.max_jobs_per_timespan
        is_default = limit and (limit.max_jobs, limit.timespan) == _DEFAULT_JOBS_PER_SECONDS
        if is_default and not self._workflow.non_local_exec:
            scheduling.max_jobs_per_timespan = None

    def _invocation(self, forced_rules: list[str]) -> Invocation:
        workflow, dag = self._workflow, self._workflow.dag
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

        return Invocation(
            executing=workflow.executor_plugin is not None
            and not (workflow.dryrun or workflow.touch),
            cores=min(cores, os.cpu_count() or 1),
            workers=min(resources.nodes or 1, 10_000) if on_cluster else cores,
            on_cluster=on_cluster,
            targets=in_root(dag.targetfiles),
            forced_targets=in_root(forced),
            force=lambda name: dag.forcefiles.add(self.path(name)),
        )

    def close(self) -> tuple[list[str], str | None]:
        """End the run. Gives what failed and why, and the summary of a run that passed."""
        planner, self._planner = self._planner, None
        failures, summary = planner.close() if planner else ([], None)
        return self.screen.close(failures), summary

    def print_outcome(self) -> None:
        # Run at exit, as Snakemake ignores `onsuccess` and `onerror` in a module.
        self.screen.show_outcome(self.settings.root, *self.close())
