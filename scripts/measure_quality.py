"""Usage: measure_quality.py ROOT CORES LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.report.targets import update_quality

root, cores = sys.argv[1:-1]
run_job(lambda: update_quality(Path(root), int(cores)))
