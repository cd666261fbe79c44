"""Usage: extract_partition.py ROOT IDENTITY THREADS LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.pipeline.extraction import extract_partitions

root, identity, threads = sys.argv[1:-1]
run_job(lambda: extract_partitions(Path(root), Path(identity), threads=int(threads)))
