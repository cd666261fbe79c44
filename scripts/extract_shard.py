"""Usage: extract_shard.py ROOT IDENTITY RECEIPT LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.pipeline.extraction import extract_partitions

root, identity, receipt = map(Path, sys.argv[1:-1])
run_job(lambda: extract_partitions(root, identity, receipt))
