"""The study, CITATION.md, and the recipe that makes a run again."""

import json
import re
import shutil
from pathlib import Path

import pytest

from rxdb_extractor.model.study import Study
from rxdb_extractor.stored.run import open_stored_run
from support.commands import REPOSITORY, SNAKEMAKE, run, rxdb, snakemake, starting_with
from support.contained import call
from support.databases import Ent, Var, areas, build
from support.outputs import load

STUDY = {
    "title": "Censo de población, <b>*2022*</b>",
    "producer": "Instituto Nacional",
    "country": "Nowhere",
    "year": 2022,
    "universe": "All who slept\n\x01in a home",
    "access_terms": "Research only",
    "software_url": "https://example.org/rxdb_extractor",
}


def citation_of(root):
    return (root / "CITATION.md").read_text("utf-8")


def rerun(root, database, folder, *config, **options):
    """Type the citation's command in an empty folder."""
    folder.mkdir()
    _, *words = re.search(r"^    (snakemake .*)", citation_of(root), re.M)[1].split()
    words = [
        word.replace("ROOT", f"../{root.name}").replace("DATABASE", str(database)) for word in words
    ]
    command = [*SNAKEMAKE, "--snakefile", REPOSITORY / "Snakefile", *words, *config]
    return run(command, cwd=folder, **options)


def test_a_default_run_says_so(survey_run):
    citation = citation_of(survey_run)
    assert "The extraction used the default settings." in citation
    assert "The run took" not in citation
    assert [path.name for path in (survey_run / "recipe").iterdir()] == ["config.yaml"]


@pytest.mark.windows
def test_the_recipe_gives_the_same_run_elsewhere(survey, tmp_path):
    inputs = shutil.copytree(survey.parent, tmp_path / "inputs")
    profile = call("inspect", survey, "--emit-profile").json
    profile["entities"][1]["blocked_variables"] = ["PERSON.NOTE"]
    (inputs / "Mine.JSON").write_text(json.dumps(profile))
    (inputs / "areas.txt").write_text("03\n01\n02\n")
    (inputs / "figures.csv").write_text("entity,where,expected\nPERSON,XTOWN=01,4\n")
    (inputs / "home_kind.rbf").unlink()
    archive = shutil.make_archive(str(tmp_path / "census"), "zip", tmp_path, "inputs")
    settings = {"profile": "Mine.JSON", "partitions": "areas.txt", "controls": "figures.csv"}
    settings |= {"limit": 2, "encoding": "cp850", "skip_unreadable": True}
    snakemake(inputs, database=archive, output_root="out", study=json.dumps(STUDY), **settings)
    root = Path(shutil.move(inputs / "out", tmp_path / "a copy"))
    shutil.rmtree(inputs)

    rerun(root, archive, tmp_path / "referee")
    again = tmp_path / "referee" / "rerun"
    assert (again / "SHA256SUMS").read_bytes() == (root / "SHA256SUMS").read_bytes()
    for path in (root / "CITATION.md", *(root / "recipe").iterdir()):
        assert tmp_path.name not in path.read_text("utf-8")
    for fact in (
        f"fingerprint is `{load(again / 'run-manifest.json')['fingerprint']}`",
        "`recipe/profile.json` took the place of the one derived from the dictionary, with its "
        "own `blocked_variables` of `PERSON`.",
        "inventory `recipe/inventory.txt`",
        "the first 2 of its areas",
        "Text was read as `cp850`",
        "control totals of `recipe/controls.csv`",
        "The run took `03` and `01`.",
        "leave out `HOME.KIND` and `PERSON.NOTE`. Of these, the files of `HOME.KIND` were absent",
    ):
        assert fact in citation_of(root)


def test_the_recipe_keeps_the_default_cut_and_refuses_another_database(demo, survey, tmp_path):
    lowered = "from rxdb_extractor.contract import derive\nderive.MAX_DEFAULT_PARTITIONS = 2"
    root = tmp_path / "root"
    first = rxdb("extract-many", demo, "--output-root", root, env=starting_with(lowered, tmp_path))
    assert "The extraction used the default settings." in citation_of(root)
    rerun(root, demo, tmp_path / "referee")
    again = tmp_path / "referee" / "rerun"
    assert load(again / "run-manifest.json")["fingerprint"] == first.json["fingerprint"]
    assert "cut by `PROV`, and not by `RADIO`" in citation_of(again)
    refused = rerun(root, survey, tmp_path / "other", "selection_entity=TOWN", expect=2)
    assert "`source_hash` asks for" in refused.text


def test_a_root_is_replaced_from_its_own_recipe(demo, tmp_path):
    controls, root = tmp_path / "figures.csv", tmp_path / "root"
    controls.write_text("entity,where,expected\nPERSONA,EDAD=500,0\n")
    rxdb("extract-many", demo, "--output-root", root, "--controls", controls, "--limit", 1)
    recut = ("selection_entity=PROV", "resume=false", f"output_root={root}")
    rerun(root, demo, tmp_path / "elsewhere", *recut)
    assert load(root / "run-manifest.json")["selection_entity"] == "PROV"
    assert (root / "recipe" / "controls.csv").read_bytes() == controls.read_bytes()


def test_a_partial_run_names_all_its_areas(tmp_path):
    codes = [f"{number:03}" for number in range(60)]
    items = Ent("ITEM", [1] * 60, [Var("KIND", [1] * 60)])
    database = build(tmp_path / "db" / "db.dic", areas("TOWN", [60], codes, items))
    flags = ("--limit", 55, "--shard-size", 55, "--selection-entity", "TOWN")
    rxdb("extract-many", database, "--output-root", tmp_path / "out", *flags)
    methods, listed = citation_of(tmp_path / "out").split("## Areas")
    assert "`049` and 5 more." in methods
    assert re.findall(r"`(\d+)`", listed) == codes[:55]


def test_the_study_extracts_nothing_and_is_not_lost(survey, own_survey_run, tmp_path):
    root = own_survey_run
    config = {"database": survey, "output_root": root}
    result = rxdb("extract-many", survey, "--output-root", root, "--study", json.dumps(STUDY))
    assert result.json["completed"] == 0
    citation = citation_of(root)
    for line in (
        r"> Instituto Nacional. Censo de población, \<b\>\*2022\*\</b\> "
        r"\[data set\]. Nowhere, 2022.",
        r"\[software\]. https://example.org/rxdb_extractor",
        "**Universe:** All who slept in a home",
        "**Access terms:** Research only",
    ):
        assert f"{line}\n" in citation

    assert "Keeping this root's study" in snakemake(tmp_path, **config).text
    assert citation_of(root) == citation

    rxdb("report", root)
    result = snakemake(tmp_path, "report", **config, study="{title: Second, year: 2023}")
    assert "no longer has: producer, country, universe, access_terms, software_url" in result.text
    assert "extract_partition" not in result.job_counts
    assert open_stored_run(root).manifest.study == Study(title="Second", year="2023")
    assert "<h1>Second</h1>" in (root / "report.html").read_text("utf-8")

    snakemake(tmp_path, **config, study="{title: ''}")
    assert "Second" not in citation_of(root)


@pytest.mark.parametrize(
    ("study", "problem"),
    [("{titel: Census}", "Did you mean title"), ("Census", "Its keys are title, producer")],
)
def test_a_bad_study_is_refused(survey, tmp_path, study, problem):
    flags = ("--output-root", tmp_path / "out", "--study", study)
    assert problem in call("extract-many", survey, *flags).error
