"""Usage: write_export.py ROOT REQUEST_AS_JSON CORES"""

import json
import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.export.request import Request
from rxdb_extractor.export.targets import export_target

root, request, cores = sys.argv[1:]
run_job(lambda: export_target(Path(root), Request(*json.loads(request)), int(cores)))
