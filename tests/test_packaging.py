"""The main job outside the checkout: from a wheel, a git URL, a module and conda."""

import os
import re
import shutil
import sys
from zipfile import ZipFile

import pytest
import yaml

from support.commands import REPOSITORY, SNAKEMAKE, run, rxdb, snakemake
from support.outputs import load, slice_hashes

PIP_INSTALL = [
    sys.executable,
    "-m",
    "pip",
    "install",
    "--no-deps",
    "--no-build-isolation",
    "--no-index",
]
PROJECT = ("workflow", "scripts", "profiles", "config", "envs")

USER_WORKFLOW = """
module census:
    snakefile: {snakefile}
    config: {{"database": "{database}", "output_root": "census", "shard_size": 10}}

use rule * from census as census_*

rule count_persons:
    default_target: True
    input: "census/run-manifest.json", "census/radio=061471101/validation.json"
    output: "persons.txt"
    run:
        import pyarrow.parquet
        rows = pyarrow.parquet.read_metadata("census/radio=061471101/persona.parquet").num_rows
        with open(output[0], "w") as file:
            print(rows, file=file)
"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a git repository with the tag v0.2.0."""
    folder = tmp_path_factory.mktemp("clone")
    for name in PROJECT:
        shutil.copytree(REPOSITORY / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (
        ["init"],
        ["add", "."],
        ["commit", "--no-gpg-sign", "-m", "Test"],
        ["tag", "v0.2.0"],
    ):
        run([*git, *step], cwd=folder)
    return folder


def install(what, folder):
    """Gives the environment in which that installation comes first."""
    run([*PIP_INSTALL, "--target", folder, what])
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def from_git(clone, tmp_path_factory):
    return install(f"git+{clone.as_uri()}", tmp_path_factory.mktemp("site"))


def assert_runs(environment, demo, demo_run, tmp_path):
    site = environment["PYTHONPATH"]
    command = [f"{site}/bin/rxdb", "extract-many", demo, "--shard-size", 10]
    run(command, cwd=tmp_path, env=environment)
    log = tmp_path / "results" / "demo" / ".logs" / "snakemake.log"
    assert f"{site}/rxdb_extractor/bundle/workflow/Snakefile" in log.read_text()
    assert os.listdir(tmp_path) == ["results"]
    assert slice_hashes(tmp_path / "results" / "demo") == slice_hashes(demo_run)


def test_from_a_wheel(clone, demo, demo_run, tmp_path, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run([sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, clone])
    (wheel,) = dist.glob("rxdb_extractor-0.2.0-*.whl")
    assert_runs(install(wheel, dist / "site"), demo, demo_run, tmp_path)


def test_from_a_git_url(from_git, demo, demo_run, tmp_path):
    assert_runs(from_git, demo, demo_run, tmp_path)


def run_module(tmp_path, snakefile, demo, **options):
    (tmp_path / "Snakefile").write_text(USER_WORKFLOW.format(snakefile=snakefile, database=demo))
    return run([*SNAKEMAKE, "--cores", 2], cwd=tmp_path, **options)


@pytest.mark.parametrize("fetched", [False, True], ids=["on disk", "fetched"])
def test_as_a_module_with_a_downstream_rule(clone, from_git, demo, demo_run, tmp_path, fetched):
    on_disk = repr(str(clone / "workflow" / "Snakefile"))
    snakefile = (
        f"gitfile('{clone}', path='workflow/Snakefile', tag='v0.2.0')" if fetched else on_disk
    )
    run_module(tmp_path, snakefile, demo, env=from_git)
    assert (tmp_path / "persons.txt").read_text() == "137\n"
    assert slice_hashes(tmp_path / "census") == slice_hashes(demo_run)
    assert "Nothing to be done" in run_module(tmp_path, snakefile, demo, env=from_git).text


def test_a_fetched_workflow_never_runs_another_core(clone, from_git, demo, tmp_path):
    site = shutil.copytree(from_git["PYTHONPATH"], tmp_path / "site")
    version = site / "rxdb_extractor" / "__init__.py"
    version.write_text(version.read_text().replace('"0.2.0"', '"0.2.1.dev0"'))
    environment = from_git | {"PYTHONPATH": str(site)}
    snakefile = f"gitfile('{clone}', path='workflow/Snakefile', tag='v0.2.0')"
    run_module(tmp_path, snakefile, demo, env=environment)
    assert "0.2.1" not in (tmp_path / "census" / "CITATION.md").read_text()

    workflow = tmp_path / "Snakefile"
    workflow.write_text("import rxdb_extractor\n" + workflow.read_text())
    result = run([*SNAKEMAKE, "--cores", 2], cwd=tmp_path, env=environment, expect=1)
    assert "0.2.1.dev0 is installed" in result.text


@pytest.mark.catalog
@pytest.mark.parametrize(
    "flags", [[], pytest.param(["--sdm", "conda"], marks=pytest.mark.conda)], ids=["plain", "conda"]
)
def test_by_the_workflow_catalogs_instructions(clone, demo, demo_run, tmp_path, flags):
    """Only Snakemake and Snakedeploy are installed. git takes the clone for the GitHub address."""
    tools, project = tmp_path / "tools", tmp_path / "project"
    run([sys.executable, "-m", "venv", tools])
    pins = REPOSITORY / "envs" / "requirements.txt"
    run([tools / "bin" / "pip", "install", "--constraint", pins, "snakemake", "snakedeploy"])
    address = "https://github.com/example/rxdb-extractor"
    environment = os.environ | {
        "PYTHONPATH": "",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{clone.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": address,
    }

    def tool(name, *arguments):
        return run([tools / "bin" / name, *arguments], cwd=project, env=environment)

    project.mkdir()
    tool("snakedeploy", "deploy-workflow", address, ".", "--tag", "v0.2.0")
    config = project / "config" / "config.yaml"
    config.write_text(config.read_text().replace("database:", f"database: {demo}"))
    assert "PASS: 20 partitions" in tool("snakemake", "--cores", "all", *flags).stderr
    assert slice_hashes(project / "results" / "demo") == slice_hashes(demo_run)
    again = tool("snakemake", "--cores", "all", *flags)
    assert "Nothing to be done" in again.text
    assert "Installing" not in again.text
    tool("snakemake", "report", "--cores", "all", *flags)
    tool("snakemake", "--report", "report.zip")
    with ZipFile(project / "report.zip") as report:
        assert any("/data/raw/" in name for name in report.namelist())
    assert "pyarrow" not in tool("pip", "list").stdout


def test_the_version_is_the_same_everywhere():
    version = rxdb("--version").stdout.split()[-1]
    assert yaml.safe_load((REPOSITORY / "CITATION.cff").read_text())["version"] == version
    assert re.search(r"^## (\S+)", (REPOSITORY / "CHANGELOG.md").read_text(), re.M)[1] == version


def test_the_conda_environment_has_the_pinned_versions():
    environment = yaml.safe_load((REPOSITORY / "envs" / "rxdb.yaml").read_text())
    pins = set(environment["dependencies"][-1]["pip"])
    assert pins < set((REPOSITORY / "envs" / "requirements.txt").read_text().splitlines())


@pytest.mark.conda
def test_with_conda(demo, demo_run, tmp_path):
    result = snakemake(tmp_path, "all", "report", "--sdm", "conda", database=demo, shard_size=10)
    assert "Activating conda environment" in result.log
    root = tmp_path / "results" / "demo"
    assert slice_hashes(root) == slice_hashes(demo_run)
    assert load(root / "run-manifest.json")["complete"] is True
