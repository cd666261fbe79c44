"""Put the stand-in where the product can reach it."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).resolve().parent

BRIDGE_SCRIPT = _HERE / "bridge.py"
BRIDGE = shlex.join([sys.executable, str(BRIDGE_SCRIPT)])


def compile_library(folder):
    library = folder / "libredengine-1.3.0.so"
    paths = {"PYTHON": sys.executable, "BACKEND": str(_HERE / "backend.py")}
    defines = [f"-D{name}={json.dumps(path, ensure_ascii=False)}" for name, path in paths.items()]
    flags = ["-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, *defines, "-o", library, _HERE / "library.c"], check=True)
    return library


def as_rxdb(classic, folder):
    """A stand-in .rxdb, which only the stand-in opens."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "census-000.rbfx").write_text("stand-in data")
    (folder / "census.rxdb").write_text(str(classic))
    return folder / "census.rxdb"


def behaving(**options):
    """The environment in which the stand-in takes these options; see behaviour.py."""
    return os.environ | {"STANDIN": json.dumps(options, default=str)}
