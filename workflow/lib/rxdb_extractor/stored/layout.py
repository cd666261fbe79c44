"""The names of the files under an output root."""

import os
from pathlib import Path

from rxdb_extractor.contract.names import code_digest, sanitize
from rxdb_extractor.model.tables import Table

RUN_MANIFEST = "run-manifest.json"
CODEBOOK = "codebook.json"
CODEBOOK_TABLES = "codebook"
CHECKSUMS = "SHA256SUMS"
CITATION = "CITATION.md"
CONTROLS = "controls.json"
AREAS = "areas"
RECIPE = "recipe"
RECIPE_CONFIG = f"{RECIPE}/config.yaml"
# Present only while the run passes.
PASS_FILES = (RUN_MANIFEST, CHECKSUMS, CITATION)

# Made from a finished run, on request.
QUALITY_JSON = "quality.json"
QUALITY_CSV = "quality.csv"
PAGE = "report.html"
REPORT_FILES = (QUALITY_JSON, QUALITY_CSV, PAGE)
EXPORTS = "exports"
# Their ledgers, and the exports' receipts.
TARGETS = ".exports"

CHECKPOINTS = ".checkpoints"
IDENTITIES = ".identity"
LOGS = ".logs"
OWNER = ".owner.json"
LOCK = ".lock"
WORK = ".work"


def checkpoint_path(entity: str, code: str) -> str:
    return f"{CHECKPOINTS}/{entity.lower()}-{sanitize(code)}-{code_digest(code)}.json"


def area_path(table: Table) -> str:
    return f"{AREAS}/{table.file_name}"


def partition_folders(root: Path, entity: str) -> list[str]:
    """The names in the root that a partition of this entity could have."""
    names = os.listdir(root) if root.is_dir() else []
    return sorted(name for name in names if name.lower().startswith(f"{entity.lower()}="))


def is_root(path: Path) -> bool:
    """Whether a run, finished or not, has written to this folder."""
    signs = ([RUN_MANIFEST], [OWNER], [CODEBOOK, CHECKSUMS])
    return any(all((path / name).exists() for name in names) for names in signs)
