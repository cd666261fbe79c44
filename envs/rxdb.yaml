# The jobs' environment under `--sdm conda`, pinned as in requirements.txt.
# Wheels, since the Parquet bytes must be those of a run without conda.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pip
  - pip:
      - chardet==7.8.0
      - defusedxml==0.7.1
      - duckdb==2.0.1
      - fastjsonschema==2.22.3
      - filelock==4.7.0
      - jinja2==3.1.6
      - msgspec==0.23.0
      - numpy==2.4.6
      - pandas==3.1.2
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pyyaml==6.0.5
      - readstat-arrow==2026.10.20.0
      - tqdm==4.70.2
