"""What a run prints. Snakemake's account of each job goes only to its log file."""

import logging
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rxdb_extractor.pipeline.next_steps import next_steps
from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.support.streams import write_utf8_when_redirected

_NOTICES = ("Nothing to be done", "Creating conda environment", "Terminating processes")
_PREAMBLE = ("Workflow has started", "Assuming unrestricted")
_AFTER_A_FAILED_JOB = ("Exiting because a job execution failed", "At least one job did not")
_RULES_WITH_A_RESULT = ("measure_quality", "write_report")


class Screen(logging.Filter):
    """Filters Snakemake's messages, and reports each failure of our jobs once, at the end."""

    # Set by `rxdb extract-many`, which reports the outcome in its own format.
    keeps_errors = False

    def __init__(self, workflow: Any, is_ours: Callable[[Iterable[str]], bool]) -> None:
        super().__init__()
        self._workflow = workflow
        self._is_ours = is_ours
        main_folder = Path(str(workflow.main_snakefile)).resolve().parent
        self._is_main_workflow = main_folder in (BUNDLE, BUNDLE / "workflow")
        self._started: dict[int, Any] = {}
        self._failed: dict[int, Any] = {}
        self._errors: list[str] = []
        self.log_file = ""
        self.has_run_jobs = False
        if not workflow.is_main_process:
            return
        write_utf8_when_redirected()
        for handler in logging.getLogger("snakemake.logging").handlers:
            if isinstance(handler, logging.FileHandler):
                self.log_file = handler.baseFilename
                log: Any = handler.stream
                log.reconfigure(encoding="utf-8", errors="backslashreplace")
            elif isinstance(handler, logging.StreamHandler):
                # Before Snakemake's own filter, which hides failed jobs under `--quiet`.
                handler.filters.insert(0, self)

    def filter(self, record: Any) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == "job_info" and self._is_ours(record.log):
            self._started[record.jobid] = record
            self.has_run_jobs = True
        elif event == "job_finished" and record.job_id in self._started:
            self._failed.pop(record.job_id, None)
            self._show_result(self._started.pop(record.job_id))
        elif event == "job_error" and self._is_ours(record.log):
            self._failed[record.jobid] = record
            return False
        elif record.levelno >= logging.ERROR:
            return self._shows_error(text)
        if record.levelno > logging.INFO or text.startswith(_NOTICES):
            return True
        return not self._is_quiet(text)

    def _is_quiet(self, text: str) -> bool:
        """A dry run, a listing, a cluster's submissions and a user's own workflow stay whole."""
        workflow, asked = self._workflow, self._workflow.output_settings
        if not self._is_main_workflow or asked.dryrun or asked.verbose or asked.printshellcmds:
            return False
        if workflow.executor_plugin is None:
            return text.startswith(_PREAMBLE)
        return not workflow.non_local_exec

    def _shows_error(self, text: str) -> bool:
        our_script_failed = "CalledProcessError" in text and str(BUNDLE / "scripts") in text
        if our_script_failed or (self._failed and any(s in text for s in _AFTER_A_FAILED_JOB)):
            return False
        if self.keeps_errors:
            self._errors.append(f"Snakemake stopped: {text.strip().splitlines()[-1]}")
        return not self.keeps_errors

    def _show_result(self, job: Any) -> None:
        if messages := _read_log(job):
            print(messages, file=sys.stderr)
        elif job.rule_name.endswith(_RULES_WITH_A_RESULT):
            print(f"Wrote {', '.join(job.output)}", file=sys.stderr)

    def refuse(self, reason: str) -> None:
        if self.keeps_errors:
            self._errors.append(reason)
        else:
            print(f"Error: {reason}", file=sys.stderr)

    def close(self, journal_failures: list[str]) -> list[str]:
        """All that went wrong and has not been printed."""
        failures = list(journal_failures)
        for job in self._failed.values():
            _, is_reported, reason = f"\n{_read_log(job)}".partition("\nError: ")
            if not is_reported:
                failures.append(f"{Path(job.log[0]).stem}: {_describe_crash(job)}")
            elif not journal_failures:
                failures.append(reason)
        errors, self._errors, self._failed = self._errors, [], {}
        return list(dict.fromkeys(failures + errors))

    def show_outcome(self, root: Path, failures: list[str], summary: str | None) -> None:
        if summary:
            print(summary, file=sys.stderr)
        if failures:
            print(f"Snakemake's full log: {self.log_file}", file=sys.stderr)
            print("The run failed:", *failures, sep="\n  ", file=sys.stderr)
        elif summary and self._is_main_workflow:
            print(next_steps(root), file=sys.stderr)


def _read_log(job: Any) -> str:
    try:
        return Path(job.log[0]).read_text("utf-8", errors="replace").strip()
    except OSError:
        return ""


def _describe_crash(job: Any) -> str:
    if messages := _read_log(job):
        return f"{messages.splitlines()[-1]} (more in {job.log[0]})"
    return job.rule_msg or "the job ended with no message. It was killed, or ran out of memory."
