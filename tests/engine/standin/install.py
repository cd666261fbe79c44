"""Put the stand-in where the product can reach it.

Run as a script with a folder, this builds the DLL there with mingw. On Windows, the variable
STANDIN_DLL names that file.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).resolve().parent

BRIDGE_SCRIPT = _HERE / "bridge.py"
BRIDGE = shlex.join([sys.executable, str(BRIDGE_SCRIPT)])


def _compile(compiler, library, *flags):
    flags += ("-shared", "-O1", "-Wall", "-Wextra", "-Werror")
    subprocess.run([compiler, *flags, "-o", library, _HERE / "library.c"], check=True)
    return library


def compile_dll(folder):
    return _compile("x86_64-w64-mingw32-gcc", folder / "libredengine-1.3.0.dll", "-static")


def compile_library(folder):
    paths = {"PYTHON": sys.executable, "BACKEND": str(_HERE / "backend.py")}
    if sys.platform == "win32":
        os.environ["STANDIN_BACKEND"] = subprocess.list2cmdline(paths.values())
        return Path(os.environ["STANDIN_DLL"])
    defines = [f"-D{name}={json.dumps(path, ensure_ascii=False)}" for name, path in paths.items()]
    return _compile("cc", folder / "libredengine-1.3.0.so", "-fPIC", *defines)


def as_rxdb(classic, folder):
    """A stand-in .rxdb, which only the stand-in opens."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "census-000.rbfx").write_text("stand-in data")
    (folder / "census.rxdb").write_text(str(classic), "utf-8")
    return folder / "census.rxdb"


def behaving(**options):
    """The environment in which the stand-in takes these options; see behaviour.py."""
    return os.environ | {"STANDIN": json.dumps(options, default=str)}


if __name__ == "__main__":
    print(compile_dll(Path(sys.argv[1])))
