"""Give the workflow its own core and that core's requirements, wherever it was loaded from.

The Workflow Catalog's route installs Snakemake alone, and loads the rules from a git repository.
"""

import io
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

_PROJECT = "rxdb-extractor"
_INSTALL = f'pip install "{_PROJECT} @ git+<repository URL>"'


def load_own_core(rules_folder: Any, version: str) -> None:
    """`rules_folder` is Snakemake's name for workflow/rules, on disk or in a repository."""
    top: Path | None = Path(str(rules_folder), "..", "..")
    if not Path(str(rules_folder)).is_dir():
        top = None if "rxdb_extractor" in sys.modules else _fetch(rules_folder)
    if top:
        core = runpy.run_path(str(top / "scripts" / "_core.py"))
        # pip has seen to the requirements of an installed package.
        if _installed_version(_PROJECT, sys.path) != version:
            _install_requirements(top, core["PACKAGES"])
        core["load_core"]()
    try:
        from rxdb_extractor import __version__
    except ModuleNotFoundError:
        sys.exit(f"Error: load this workflow with github() or gitlab(), or first run {_INSTALL}.")
    if __version__ != version:
        sys.exit(
            f"Error: this workflow is {_PROJECT} {version}, and {__version__} is installed. "
            "Install the same version."
        )


def _installed_version(name: str, path: list[str]) -> str | None:
    return next((found.version for found in metadata.distributions(name=name, path=path)), None)


def _fetch(source: Any) -> Path | None:
    """Unpack the commit that the rules come from. Rules from a plain URL have none."""
    import zipfile

    import git

    if hasattr(source, "hosted_repo"):
        repository = source.hosted_repo.repo
    elif hasattr(source, "repo_path"):
        repository = git.Repo(source.repo_path)
    else:
        return None
    commit = repository.commit(source.ref).hexsha
    top = Path(".snakemake", _PROJECT, commit).absolute()
    if not top.is_dir():
        archive = io.BytesIO()
        repository.archive(archive, commit, format="zip")
        with _filling(top) as folder:
            zipfile.ZipFile(archive).extractall(folder)
    return top


def _lacking(pyproject: Path, path: list[str]) -> list[str]:
    """The requirements that no folder of the path meets."""
    import tomllib

    from packaging.requirements import Requirement

    wanted = tomllib.loads(pyproject.read_text("utf-8"))["project"]["dependencies"]
    return [
        needed.name
        for needed in map(Requirement, wanted)
        if needed.name != "snakemake"
        and (needed.marker is None or needed.marker.evaluate())
        and not ((found := _installed_version(needed.name, path)) and found in needed.specifier)
    ]


def _install_requirements(top: Path, packages: Path) -> None:
    """Install, in their pinned versions, those that are absent. No environment is changed."""
    pyproject = top / "pyproject.toml"
    if not pyproject.is_file() or not _lacking(pyproject, [str(packages), *sys.path]):
        return
    shutil.rmtree(packages, ignore_errors=True)
    lacking = _lacking(pyproject, sys.path)
    if not lacking:
        return
    print(f"Installing {', '.join(lacking)} into {packages}, once.", file=sys.stderr, flush=True)
    pins = top / "envs" / "requirements.txt"
    pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-warn-conflicts", "-c", str(pins)]
    try:
        with _filling(packages) as folder:
            subprocess.run([*pip, "--target", folder, *lacking], check=True, stdout=sys.stderr)
    except (OSError, subprocess.CalledProcessError):
        sys.exit(f'Error: they could not be installed there. Run pip install -r "{pins}".')


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """Gives a place to fill, which becomes the folder only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        filled = Path(temporary, folder.name)
        yield filled
        if not folder.is_dir():  # Unless another run was quicker.
            filled.rename(folder)
