"""Usage: write_export.py ROOT REQUEST_AS_JSON CORES LOG"""

import json
import sys
from pathlib import Path

from _core import load_core, run_job

load_core()

from rxdb_extractor.export.request import Request
from rxdb_extractor.export.targets import export_target


def export(root: str, request_json: str, cores: str) -> None:
    request = Request(*json.loads(request_json))
    export_target(Path(root), request, int(cores))
    print(f"Wrote the {request.format} files in {request.output}", file=sys.stderr)


run_job(lambda: export(*sys.argv[1:-1]))
