rule write_identity:
    """Record what one job is to extract, and from which inputs."""
    output:
        identity=census.path(identity_path("{job}")),
    log:
        log_path("identity/{job}"),
    wildcard_constraints:
        job=r"[^/]+",
    # That of the job which it feeds, or short jobs would keep a long one from starting.
    priority: job_seconds
    localrule: True
    conda:
        "../../envs/rxdb.yaml"
    params:
        command=script_command("write_identity"),
        spec=lambda wildcards: census.path(spec_path(wildcards.job)),
    shell:
        "{params.command:q} {params.spec:q} {output.identity:q} {log:q}"


rule extract_partition:
    """Extract and validate one area."""
    input:
        unpack(census.partition_inputs),
    output:
        report=census.path(report_path("{partition}")),
    log:
        log_path("{partition}"),
    wildcard_constraints:
        partition=r"[^/=]+=[^/]+",
    priority: job_seconds
    conda:
        "../../envs/rxdb.yaml"
    threads: job_threads
    resources:
        mem_mb=job_mem_mb,
        runtime=job_minutes,
    params:
        command=script_command("extract_partition"),
        root=census.root,
    shell:
        "{params.command:q} {params.root:q} {input.identity:q} {threads} {log:q}"


rule extract_shard:
    """Extract and validate many areas in one job."""
    input:
        identity=ancient(census.path(identity_path("{shard}"))),
    output:
        receipt=census.path(receipt_path("{shard}")),
    log:
        log_path("{shard}"),
    wildcard_constraints:
        shard=r"shard-\d+",
    priority: job_seconds
    conda:
        "../../envs/rxdb.yaml"
    resources:
        mem_mb=job_mem_mb,
        runtime=job_minutes,
    params:
        command=script_command("extract_shard"),
        root=census.root,
    shell:
        "{params.command:q} {params.root:q} {input.identity:q} {output.receipt:q} {log:q}"


rule write_run_manifest:
    """Write the area tables, codebook and checksums, check the controls, and vouch for the run."""
    input:
        census.finish_inputs,
    output:
        manifest=census.path(layout.RUN_MANIFEST),
    log:
        log_path("run-manifest"),
    conda:
        "../../envs/rxdb.yaml"
    threads: 4
    resources:
        mem_mb=job_mem_mb,
        runtime=job_minutes,
    params:
        command=script_command("write_run_manifest"),
        root=census.root,
    shell:
        "{params.command:q} {params.root:q} {threads} {log:q}"
