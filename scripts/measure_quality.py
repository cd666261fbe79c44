"""Usage: measure_quality.py ROOT JSON CSV CORES LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.tables.quality import write_quality

root, json_path, csv_path, cores = sys.argv[1:-1]
run_job(lambda: write_quality(Path(root), Path(json_path), Path(csv_path), int(cores)))
