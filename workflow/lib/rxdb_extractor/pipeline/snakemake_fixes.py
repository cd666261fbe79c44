"""Work around faults of the pinned Snakemake and its SLURM plugin, through their internals."""

import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from typing import Any

from rxdb_extractor.support.errors import RxdbError


def check_root_path(root: Path) -> None:
    """Refuse a path that Snakemake cannot take as a job's output."""
    if set("{}") & set(str(root)):
        raise RxdbError("output_root: Snakemake takes braces for wildcards. Use none.")
    try:
        str(root).encode()
    except UnicodeEncodeError:
        shown = os.fsencode(root).decode(errors="replace")
        raise RxdbError(
            f"output_root: a folder's name in {shown} is not UTF-8, which Snakemake needs. "
            "Rename that folder, or choose another `output_root`."
        ) from None


def mend_snakemake(is_ours: Callable[[Iterable[str]], bool]) -> None:
    """`is_ours` tells by a job's logs whether it is one of this workflow's."""
    # Snakemake logs the user's name, and stops where a user id has none, as in many containers.
    os.environ.setdefault("USERNAME", "unknown")
    vars(sys.modules["snakemake.shell"])["cmd_exe_quote"] = quote_for_cmd
    if plugin := sys.modules.get("snakemake_executor_plugin_slurm"):
        _end_forgotten_jobs(plugin, is_ours)


def quote_for_cmd(argument: str) -> str:
    """Quote for Windows' shell. Snakemake's own function lets `&` and `%` act as commands."""
    # Backslashes escape only where a quote follows them.
    doubled = re.sub(r'(\\+)(?=["%]|\Z)', r"\1\1", argument)
    # %PATH% becomes "%"PATH"%", and no variable has quotes in its name.
    return '"' + doubled.replace('"', '""').replace("%", '"%"') + '"'


def _end_forgotten_jobs(plugin: Any, is_ours: Callable[[Iterable[str]], bool]) -> None:
    """The plugin waits for ever for a job that `squeue` no longer lists, or if a query fails."""
    check, query = plugin.Executor.check_active_jobs, plugin.query_job_status

    async def check_active_jobs(executor: Any, jobs: list[Any]) -> AsyncIterator[Any]:
        async def query_squeue(command: str, logger: Any) -> tuple[dict[str, str], float]:
            # Never `command`: where SLURM forgets soon it is sacct, even with no accounting.
            squeue = f"{plugin.query_job_status_squeue(executor.run_uuid)} --all"
            states, seconds = await query(squeue, logger)
            if states is None:
                return {}, 0  # Nothing is known, so each job waits for the next check.
            # The tasks of an array, as 12_3, share one line while they are pending.
            listed = {job_id.partition("_")[0] for job_id in states}
            for job in jobs:
                if job.external_jobid.partition("_")[0] not in listed:
                    # On UNKNOWN, Snakemake goes by the outputs. Ours appear only when whole.
                    states[job.external_jobid] = "UNKNOWN" if is_ours(job.job.log) else "FAILED"
            return states, seconds

        uses_squeue = executor.get_status_command() == "squeue"
        plugin.query_job_status = query_squeue if uses_squeue else query
        async for job in check(executor, jobs):
            yield job

    if check.__module__ != __name__:
        plugin.Executor.check_active_jobs = check_active_jobs
