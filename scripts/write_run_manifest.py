"""Usage: write_run_manifest.py ROOT CORES LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.pipeline.finish import finish_run

root, cores = sys.argv[1:-1]
run_job(lambda: finish_run(Path(root), int(cores)))
