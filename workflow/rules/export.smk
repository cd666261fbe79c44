# Targets that convert a finished run.

from rxdb_extractor.export.request import FORMATS, MAX_THREADS
from rxdb_extractor.export.targets import ExportTargets, export_receipt

exports = ExportTargets(census.settings)


rule write_export:
    """Write the run in one format, with the options under the config key `export`."""
    input:
        manifest=export_input,
    output:
        receipt=census.path(export_receipt("{format}")),
    log:
        log_path("export-{format}"),
    wildcard_constraints:
        format="|".join(FORMATS),
    conda:
        "../../envs/rxdb.yaml"
    threads: MAX_THREADS
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        command=script_command("write_export"),
        root=census.root,
        request=exports.request_json,
    shell:
        "{params.command:q} {params.root:q} {params.request:q} {threads} {log:q}"


rule export:
    """Export in each of the config's formats."""
    input:
        [census.path(export_receipt(name)) for name in exports.formats],
        lambda wildcards: census.after_jobs(exports.remove_outdated_formats),
    localrule: True


rule export_parquet:
    input:
        census.path(export_receipt("parquet")),
    localrule: True


rule export_csv:
    input:
        census.path(export_receipt("csv")),
    localrule: True


rule export_dta:
    input:
        census.path(export_receipt("dta")),
    localrule: True


rule export_sav:
    input:
        census.path(export_receipt("sav")),
    localrule: True


rule export_ddi:
    input:
        census.path(export_receipt("ddi")),
    localrule: True
