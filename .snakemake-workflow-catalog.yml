usage:
  mandatory-flags:
    desc: Name your dictionary, here or in config/config.yaml.
    flags: --config database=path/to/census.dicx
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
