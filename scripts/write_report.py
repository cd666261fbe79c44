"""Usage: write_report.py ROOT LOG"""

import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.report.targets import update_page

run_job(lambda: update_page(Path(sys.argv[1])))
