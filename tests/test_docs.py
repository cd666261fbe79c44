"""The docs' commands and recipes work, and their links lead somewhere."""

import os
import re
import shutil
import sysconfig
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from rxdb_extractor.cli.main import COMMANDS
from rxdb_extractor.settings import Settings
from support.commands import REPOSITORY, run
from support.outputs import load, read_entity

PAGES = [*REPOSITORY.glob("*.md"), REPOSITORY / "config/README.md", *REPOSITORY.glob("docs/*.md")]


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def code_of(text, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.S))


def run_python(text):
    names = {}
    exec(code_of(text, "python"), names)
    return names


def run_commands(text):
    """Save the files that a text shows, and type its commands into the system's own shell.

    Gives what they printed, by their first two words.
    """
    for name, content in re.findall(r"`([\w.]+)`:\n\n```csv\n(.*?)```", text, re.S):
        Path(name).write_text(content, encoding="utf-8")
    printed = {}
    for line in code_of(text, "sh").splitlines():
        command = " ".join(line.split()[:2])
        printed[command] = printed.get(command, "") + run(line, shell=True).stdout
    return printed


def age_groups(persons):
    return pd.cut(persons["EDAD"], [0, 15, 65, 200], right=False)


def assert_a_tenth_of_the_dwellings(folder, persons):
    dwellings, drawn = (pd.read_stata(f"{folder}/{name}.dta") for name in ("vivienda", "persona"))
    # Each of the 20 radios has its share to within one dwelling.
    assert len(dwellings) == pytest.approx(5819 / 10, abs=20)
    residents = persons[persons["vivienda_key"].isin(dwellings["vivienda_key"])]
    assert drawn["persona_key"].tolist() == residents["persona_key"].tolist()
    assert drawn["SEXO"].tolist() == residents["SEXO"].map({1: "Female", 2: "Male"}).tolist()
    assert set(drawn["sample_weight"]) == {10}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize(
    ("page", "census", "sample"),
    [("README.md", "census", "sample"), ("README.es.md", "censo", "muestra")],
)
def test_the_first_screen(page, census, sample, demo):
    shutil.copy(REPOSITORY / "Snakefile", ".")
    for folder in ("config", "envs", "profiles", "scripts", "workflow"):
        shutil.copytree(REPOSITORY / folder, folder)
    shutil.make_archive(census, "zip", demo.parent)
    text = read(page).split("\n## ")[0]
    printed = run_commands(text)
    assert '"name": "EDAD"' in printed["rxdb variables"]
    persons = read_entity(Path("results", census), "PERSONA").to_pandas()
    counts = pd.crosstab(age_groups(persons), persons["SEXO"], margins=True).to_numpy()
    table = pd.read_csv(StringIO(printed["rxdb tabulate"]))
    assert table[["Female", "Male", "Total"]].to_numpy().tolist() == counts.tolist()
    header, *rows = (line.replace(",", "").split() for line in code_of(text, "text").splitlines())
    assert header == list(table)
    shown = [list(map(float, row[-6:])) for row in rows]
    assert shown == table.iloc[:, -6:].round(2).to_numpy().tolist()
    assert_a_tenth_of_the_dwellings(sample, persons)


@pytest.mark.windows
@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize(
    ("page", "census", "title", "education", "sample", "water"),
    [
        ("docs/tutorial.md", "census", "Synthetic census", "education.csv", "sample", "water"),
        ("README.es.md", "censo", "Censo sintético", "educacion.csv", "muestra", "agua"),
    ],
    ids=["English", "Spanish"],
)
def test_the_tutorial(page, census, title, education, sample, water):
    text = read(page).split("# Tutorial")[1]
    printed = run_commands(text)
    assert '"name": "AGUA"' in printed["rxdb variables"]
    assert "Tertiary" in printed["rxdb variables"]

    root = Path.cwd() / "results" / census
    fingerprint, citation = load(root / "run-manifest.json")["fingerprint"], root / "CITATION.md"
    assert fingerprint in printed["rxdb extract-many"]
    for document in (citation, root / "report.html"):
        assert fingerprint in read(document)
        assert f"{title} " in read(document)
    assert load(root / "controls.json")["controls"][0]["observed"] == 137

    persons = read_entity(root, "PERSONA").to_pandas()
    shares = 100 * pd.crosstab(persons["XDPTO"], age_groups(persons), normalize="index").to_numpy()
    ages = pd.read_csv(StringIO(printed["rxdb tabulate"]))
    assert ages.filter(like="_percent").to_numpy()[:-1, :-1] == pytest.approx(shares, abs=0.005)

    adults = persons.query("25 <= EDAD <= 64")
    table = pd.read_csv(education, dtype={"XDPTO": str})
    assert table.groupby("XDPTO")["count"].sum().to_dict() == dict(adults["XDPTO"].value_counts())
    assert {"Secondary", "Missing"} < set(table["EDUCACION_label"])

    homes = read_entity(root, "HOGAR").to_pandas()
    by_a_well = persons[persons["hogar_key"].isin(homes.query("AGUA == 2")["hogar_key"])]
    medians = dict(pd.read_csv(StringIO(printed["rxdb sql"])).to_numpy())
    assert medians["Well"] == by_a_well["EDAD"].median()
    supplies = run_python(text)[water]
    assert list(supplies) == ["Mains", "Well", "Tanker", "River"]
    assert supplies["Well"].sum() == by_a_well["EDAD"].between(25, 64).sum()
    assert_a_tenth_of_the_dwellings(sample, persons)


def test_the_recipes(demo_run, tmp_path, monkeypatch):
    folder = tmp_path / "Censo [2022]"
    (folder / "results").mkdir(parents=True)
    (folder / "results" / "demo").symlink_to(demo_run)
    monkeypatch.chdir(folder)
    results = run_python(read("docs/python.md"))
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


def test_the_pages_that_code_names_exist():
    patterns = ("Makefile", "config/*.yaml", "workflow/**/*.py", "workflow/schemas/*.json")
    text = "".join(read(file) for pattern in patterns for file in REPOSITORY.glob(pattern))
    named = {REPOSITORY / page for page in re.findall(r"docs/[\w-]+\.md", text)}
    assert named
    assert named <= set(PAGES)


def test_every_setting_and_command_is_documented():
    assert set(re.findall(r"^\| `(\w+)`", read("config/README.md"), re.M)) == set(Settings._fields)
    assert re.findall(r"^\| `rxdb ([\w-]+)", read("docs/commands.md"), re.M) == list(COMMANDS)
