import runpy
import sys

VERSION = "0.2.0"

deploy = runpy.run_path(workflow.source_path("../../scripts/_deploy.py"))
deploy["load_own_core"](workflow.current_basedir, VERSION)

from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.pipeline.job_planner import identity_path, receipt_path, report_path
from rxdb_extractor.pipeline.job import spec_path
from rxdb_extractor.pipeline.snakemake_link import WorkflowLink
from rxdb_extractor.report.targets import page_target, quality_target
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


def job_threads(wildcards):
    return census.job_size(wildcards).threads


def job_mem_mb(wildcards, attempt):
    return census.job_size(wildcards).mem_mb * attempt


def job_minutes(wildcards, attempt):
    return census.job_size(wildcards).minutes * attempt


def quality_input(wildcards):
    return census.after_run(layout.QUALITY_JSON, lambda: quality_target(census.settings.root))


def page_input(wildcards):
    # First, so that the page is made again whenever the quality tables are.
    quality_input(wildcards)
    root = census.settings.root
    return census.after_run(layout.PAGE, lambda: page_target(root), reads=layout.QUALITY_JSON)


def export_input(wildcards):
    name = wildcards.format
    return census.after_run(export_receipt(name), lambda: exports.target(name))
