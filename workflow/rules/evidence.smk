from rxdb_extractor.stored.layout import PAGE, QUALITY_CSV, QUALITY_JSON


report: "../report/workflow.rst"


rule measure_quality:
    """Count each variable's valid, not-applicable, missing, out-of-range and unlabelled values."""
    input:
        manifest=quality_input,
    output:
        json=census.path(QUALITY_JSON),
        csv=census.path(QUALITY_CSV),
    log:
        log_path("quality"),
    conda:
        "../../envs/rxdb.yaml"
    threads: 4
    resources:
        mem_mb=1500,
        runtime=60,
    params:
        command=script_command("measure_quality"),
        root=census.root,
    shell:
        "{params.command:q} {params.root:q} {threads} {log:q}"


rule write_report:
    """Describe the run on one HTML page, which holds aggregates only."""
    input:
        quality=page_input,
    output:
        page=report(
            census.path(PAGE),
            caption="../report/page.rst",
            category="Census",
            labels={"page": "Extraction report"},
        ),
    log:
        log_path("report"),
    conda:
        "../../envs/rxdb.yaml"
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        command=script_command("write_report"),
        root=census.root,
    shell:
        "{params.command:q} {params.root:q} {log:q}"


rule quality:
    input:
        rules.measure_quality.output,
    localrule: True


rule report:
    input:
        rules.write_report.output,
    localrule: True
