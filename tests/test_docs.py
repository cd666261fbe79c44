"""The docs' commands and recipes work, and their links lead somewhere."""

import os
import re
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

from rxdb_extractor.cli.main import COMMANDS
from rxdb_extractor.settings import Settings
from support.commands import REPOSITORY, run
from support.outputs import load, read_entity

PAGES = [REPOSITORY / "README.md", REPOSITORY / "config/README.md", *REPOSITORY.glob("docs/*.md")]


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def code_of(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", read(page), re.S))


def run_python(page):
    names = {}
    exec(code_of(page, "python"), names)
    return names


def run_commands(page):
    """Save the files that a page shows, and type its commands into the system's own shell."""
    for name, content in re.findall(r"`([\w.]+)`:\n\n```csv\n(.*?)```", read(page), re.S):
        Path(name).write_text(content, encoding="utf-8")
    return "".join(run(line, shell=True).stdout for line in code_of(page, "sh").splitlines())


@pytest.mark.windows
def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    printed = run_commands("docs/tutorial.md")
    root = tmp_path / "results" / "demo"
    fingerprint, citation = load(root / "run-manifest.json")["fingerprint"], root / "CITATION.md"
    assert fingerprint in printed
    assert f"fingerprint is `{fingerprint}`" in read(citation)
    assert "Of 1 control totals, 1 were met" in read(citation)
    adults = read_entity(root, "PERSONA").to_pandas().query("25 <= EDAD <= 64")
    table = pd.read_csv("education.csv", dtype={"XDPTO": str})
    assert table.groupby("XDPTO")["count"].sum().to_dict() == dict(adults["XDPTO"].value_counts())
    assert {"Secondary", "Missing"} < set(table["EDUCACION_label"])
    assert list(run_python("docs/tutorial.md")["water"]) == ["Mains", "Well", "Tanker", "River"]
    assert "HOGAR_AGUA" in pd.read_stata("stata/persona.dta")


def test_the_recipes(demo_run, tmp_path, monkeypatch):
    folder = tmp_path / "Censo [2022]"
    (folder / "results").mkdir(parents=True)
    (folder / "results" / "demo").symlink_to(demo_run)
    monkeypatch.chdir(folder)
    results = run_python("docs/python.md")
    expected = read_entity(demo_run, "PERSONA").select(["XRADIO", "EDAD"]).to_pydict()
    assert results["from_arrow"].to_pydict() == expected
    assert results["from_duckdb"].to_dict("list") == expected
    assert results["from_polars"].to_dict(as_series=False) == expected
    assert results["persons"]["XRADIO"].tolist() == ["061471101"] * 137


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_setting_and_command_is_documented():
    assert set(re.findall(r"^\| `(\w+)`", read("config/README.md"), re.M)) == set(Settings._fields)
    assert re.findall(r"^\| `rxdb ([\w-]+)", read("docs/commands.md"), re.M) == list(COMMANDS)
