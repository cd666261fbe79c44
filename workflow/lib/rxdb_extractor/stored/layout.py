"""The names of the files under an output root."""

from rxdb_extractor.contract.names import code_digest, sanitize

RUN_MANIFEST = "run-manifest.json"
CODEBOOK = "codebook.json"
CODEBOOK_TABLES = "codebook"
CHECKSUMS = "SHA256SUMS"
CITATION = "CITATION.md"
CONTROLS = "controls.json"
AREAS = "areas"

CHECKPOINTS = ".checkpoints"
IDENTITIES = ".identity"
LOGS = ".logs"
OWNER = ".owner.json"
LOCK = ".lock"
WORK = ".work"


def checkpoint_path(entity: str, code: str) -> str:
    return f"{CHECKPOINTS}/{entity.lower()}-{sanitize(code)}-{code_digest(code)}.json"


def area_path(entity: str) -> str:
    return f"{AREAS}/{entity.lower()}.parquet"
