"""The stand-in engine, and a stand-in .rxdb of the synthetic demo."""

import pytest

from engine.standin.install import BRIDGE, as_rxdb, behaving, compile_library
from support.commands import rxdb


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return compile_library(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="session")
def ways(library):
    """The flags of each way to the engine."""
    return {
        "library": ("--engine-library", library),
        "one-shot": ("--bridge", BRIDGE),
        "persistent": ("--bridge", BRIDGE, "--persistent-bridge"),
    }


@pytest.fixture(scope="session")
def sealed(demo, tmp_path_factory):
    return as_rxdb(demo, tmp_path_factory.mktemp("sealed"))


@pytest.fixture(scope="session")
def profile(demo, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "profile.json"
    path.write_text(rxdb("inspect", demo, "--emit-profile").stdout)
    return path


@pytest.fixture
def extract(sealed, profile, ways, tmp_path):
    """Extracts one area of the stand-in .rxdb into `tmp_path / "slice"`."""

    def run(*flags, way="persistent", code="061471101", expect=0, **behaviour):
        arguments = ("--profile", profile, "--selection-code", code, "--output", tmp_path / "slice")
        command = (*ways[way], "extract", sealed, *arguments, *flags)
        return rxdb(*command, expect=expect, env=behaving(**behaviour), cwd=tmp_path)

    return run
