import os
import runpy
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError

VERSION = "0.2.0"

# A workflow on disk uses the core beside it. One fetched as a module needs it installed.
loader = Path(str(workflow.current_basedir), "..", "..", "scripts", "_core.py")
if loader.is_file():
    runpy.run_path(str(loader))["load_core"]()

import rxdb_extractor

if rxdb_extractor.__version__ != VERSION:
    raise WorkflowError(
        f"This workflow is rxdb-extractor {VERSION}, and {rxdb_extractor.__version__} is "
        "installed. Install the same version."
    )

from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.pipeline.job_planner import identity_path, receipt_path, report_path
from rxdb_extractor.pipeline.job import spec_path
from rxdb_extractor.pipeline.snakemake_link import WorkflowLink
from rxdb_extractor.stored import layout

census = WorkflowLink(workflow, config)


def script_command(name):
    """The Python of the job's conda environment, if any, and a script of this workflow."""
    methods = {method.name for method in workflow.deployment_settings.deployment_method}
    python = "python" if "CONDA" in methods else sys.executable
    return [python, str(BUNDLE / "scripts" / f"{name}.py")]


def log_path(job):
    return census.path(f"{layout.LOGS}/{job}.log")


def job_seconds(wildcards):
    return census.job_size(wildcards).seconds


def job_mem_mb(wildcards, attempt):
    return census.job_size(wildcards).mem_mb * attempt


def job_minutes(wildcards, attempt):
    return census.job_size(wildcards).minutes * attempt
