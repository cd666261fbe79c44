# The jobs' environment under `--sdm conda`. pyarrow must be the version that started the run.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11
  - pyarrow =27.0.0
  - numpy
  - pandas
  - chardet
  - defusedxml
  - filelock
  - jinja2
  - psutil
  - pyreadstat
  - python-duckdb
  - python-fastjsonschema
  - pyyaml
