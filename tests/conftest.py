"""Fixtures. Those of the whole session are shared: copy one before changing it."""

import os
import shutil
from pathlib import Path

import pytest

from support.commands import rxdb, snakemake
from support.survey import build_survey


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("RXDB_TEST_DATA"):
        report.outcome = "failed"
        report.longrepr = f"With RXDB_TEST_DATA set, a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("RXDB_TEST_DATA"):
        pytest.skip("RXDB_TEST_DATA does not name the folder of real databases")
    return Path(os.environ["RXDB_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The synthetic demo's dictionary."""
    return Path(rxdb("demo", tmp_path_factory.mktemp("demo")).json["database"])


@pytest.fixture(scope="session")
def demo_run(demo, tmp_path_factory):
    """The root of a whole run of the demo, by radio."""
    root = tmp_path_factory.mktemp("demo-run") / "root"
    rxdb("extract-many", demo, "--output-root", root, "--shard-size", 10)
    return root


@pytest.fixture
def own_demo(demo, tmp_path):
    return shutil.copytree(demo.parent, tmp_path / "database") / demo.name


@pytest.fixture
def own_run(demo_run, tmp_path):
    return shutil.copytree(demo_run, tmp_path / "root")


@pytest.fixture(scope="session")
def miranda(real_data):
    return real_data / "nueva-miranda" / "NmirEsp.dic"


@pytest.fixture(scope="session")
def miranda_run(miranda, tmp_path_factory):
    """The root of a run of Nueva Miranda with nothing but the database set."""
    directory = tmp_path_factory.mktemp("miranda-run")
    snakemake(directory, database=miranda)
    return directory / "results" / "NmirEsp"


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    return build_survey(tmp_path_factory.mktemp("survey") / "survey.dicx")


@pytest.fixture(scope="session")
def survey_run(survey, tmp_path_factory):
    root = tmp_path_factory.mktemp("survey-run") / "root"
    rxdb("extract-many", survey, "--output-root", root, "--shard-size", 3)
    return root


@pytest.fixture
def own_survey_run(survey_run, tmp_path):
    return shutil.copytree(survey_run, tmp_path / "root")
