"""Usage: write_report.py ROOT QUALITY PAGE LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.report.page import write_report

run_job(lambda: write_report(*map(Path, sys.argv[1:-1])))
