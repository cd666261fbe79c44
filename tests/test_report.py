"""The targets `quality` and `report`."""

import csv
import random
import re
import shutil
import zipfile

import pytest

from rxdb_extractor.report.disclosure import protect
from support.commands import rxdb, snakemake
from support.databases import Ent, Var, areas, build, text
from support.outputs import load

CLASSES = ("valid", "not_applicable", "missing", "out_of_range", "unlabelled")


def quality_of(root):
    with open(root / "quality.csv", encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return {f"{r['entity']}.{r['variable']}": [int(r[n]) for n in CLASSES] for r in rows}


def entry_of(page, name):
    """The words and numbers that the page shows for a variable."""
    html = page.split(f'id="{name}"')[1].split("</tbody>")[0]
    return " ".join(re.sub(r"<[^>]*>", " ", f"<{html}").split())


def test_quality_puts_each_value_in_one_class(survey, tmp_path):
    snakemake(tmp_path, "quality", database=survey, output_root="out")
    quality = quality_of(tmp_path / "out")
    assert quality["PERSON.JOB"] == [3, 1, 1, 1, 1]
    assert quality["PERSON.AGE"] == [6, 0, 0, 1, 0]
    assert quality["TOWN.COAST"] == [3, 0, 0, 0, 0]


def test_quality_shows_a_real_variable_of_the_wrong_width(miranda, miranda_run, tmp_path):
    shutil.copytree(miranda_run, tmp_path / "out")
    snakemake(tmp_path, "report", database=miranda, output_root="out")
    quality = quality_of(tmp_path / "out")
    assert quality["AGENCPR.AGEVALOR"][3] > 100
    assert quality["PERSON.ALFAB"] == [52_189, 0, 0, 0, 0]


def test_the_report_escapes_labels_and_holds_no_record(survey, tmp_path):
    snakemake(tmp_path, "report", database=survey, output_root="out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Job &lt;script&gt;alert(1)" in page
    assert "&lt;b&gt;Peón" in page
    assert page.count("<script") == 1
    assert not re.search(r'\bsrc=|\bhref="[^#]', page)
    for name in ("report.html", "quality.json", "quality.csv"):
        assert "Zoraida" not in (tmp_path / "out" / name).read_text(encoding="utf-8")
    sections = re.findall(r'<section id="(\w+)"', page)
    assert " ".join(sections) == "verdict citation hierarchy checks sizes controls codebook"
    assert "fewer than 10 of <code>PERSON</code>" in page


@pytest.mark.parametrize(
    ("threshold", "shown"),
    [(0, "1 a 300 2 b 25 3 c hidden 4 d hidden"), (30, "1 a 300 2 b hidden 3 c hidden 4 d hidden")],
)
def test_small_cells_text_and_identifiers_are_hidden(tmp_path, threshold, shown):
    kinds = [1] * 300 + [2] * 25 + [3] * 12 + [4] * 3
    variables = [
        Var("KIND", kinds, labels=dict(enumerate("abcd", 1))),
        Var("CARD", [77_000 + 13 * n for n in range(340)], "LNG"),
        text("NAME", ["Zoraida"] * 340),
    ]
    items = Ent("ITEM", [340], variables, threshold=threshold)
    database = build(tmp_path / "db" / "db.dic", areas("TOWN", [1], ["01"], items))
    snakemake(tmp_path, "report", database=database, output_root="out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert entry_of(page, "ITEM.KIND").endswith(shown)
    assert entry_of(page, "ITEM.CARD") == "CARD 340 0 0 0 0 0 Identifier"
    assert entry_of(page, "ITEM.NAME") == "NAME 340 0 0 0 0 0 Text"


@pytest.fixture(scope="module")
def classes_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    coded = {"ranges": [(1, 3)], "missing": 9, "labels": dict(enumerate("abc", 1))}
    beyond = coded | {"labels": coded["labels"] | {7: "g"}}
    variables = [
        Var("SPLIT", [1] * 60 + [2] * 32 + [3] * 5 + [9] * 3, **coded),
        Var("BARS", [1] * 50 + [2] * 15 + [3] * 5 + [9] * 30, **coded),
        Var("FEW", [1] * 4 + [2] * 3 + [9] * 93, **coded),
        Var("WRONG", [1] * 80 + [7] * 20, **beyond),
        Var("AGE", [30] * 75 + [99] * 25, ranges=[(0, 99)], labels={99: "Ignorado"}),
    ]
    database = build(folder / "db.dic", areas("TOWN", [1], ["01"], Ent("ITEM", [100], variables)))
    study = "{title: '<b>Censo</b>', producer: INE, universe: All, software_url: 'javascript:x'}"
    snakemake(folder, "report", database=database, output_root="out", study=study)
    return (folder / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        # 97 valid would give both the hidden bars' sum and the 3 that are missing.
        ("SPLIT", "hidden 0 hidden 0 0 0"),
        ("BARS", "70 0 30 0 0 0"),
        ("FEW", "hidden 0 hidden 0 0 0"),
        ("WRONG", "80 0 0 0 20 0"),
        ("AGE", "75 0 0 25 0 0"),
    ],
)
def test_valid_is_shown_unless_it_gives_a_count_away(classes_page, name, counts):
    assert entry_of(classes_page, f"ITEM.{name}").startswith(f"{name} {counts} ")


def test_the_page_explains_codes_that_are_no_answer_or_doubtful(classes_page):
    assert "no answer is stored as 99 (Ignorado)" in entry_of(classes_page, "ITEM.AGE")
    assert entry_of(classes_page, "ITEM.WRONG").endswith("1 a 80 2 b 0 3 c 0")
    assert re.findall(r'id="([\w.]+)" data-doubtful', classes_page) == ["ITEM.WRONG"]
    assert "<strong>1 doubtful variable</strong>" in classes_page


def test_the_study_is_cited_as_text(classes_page):
    assert "<h1>&lt;b&gt;Censo&lt;/b&gt;</h1>" in classes_page
    assert "<blockquote>INE. &lt;b&gt;Censo&lt;/b&gt; [data set].</blockquote>" in classes_page
    assert "[software]. javascript:x" in classes_page
    assert "<b>Universe.</b> All" in classes_page


@pytest.mark.parametrize("seed", range(5))
def test_the_total_never_gives_a_hidden_count_away(seed):
    rng = random.Random(seed)
    for _ in range(200):
        counts = [50, *(rng.choice([0, 1, 2, 9, 10, 40]) for _ in range(rng.randrange(6)))]
        shown = protect(counts, 10)
        hidden = [count for count, seen in zip(counts, shown, strict=True) if seen is None]
        assert all(seen in (None, 0) or seen >= 10 for seen in shown)
        assert not hidden or (len(hidden) > 1 and sum(hidden) >= 10 + len(hidden) - 1)


def test_the_report_follows_the_run(demo, own_run, tmp_path):
    config = {"database": demo, "output_root": own_run}
    snakemake(tmp_path, "report", **config)
    assert "<strong>Complete</strong>" in (own_run / "report.html").read_text(encoding="utf-8")
    assert "Nothing to be done" in snakemake(tmp_path, "report", **config).text
    rxdb("extract-many", demo, "--output-root", own_run)
    assert (own_run / "report.html").exists()

    snakemake(tmp_path, limit=3, **config)
    assert not [*own_run.glob("report.html"), *own_run.glob("quality.*")]
    snakemake(tmp_path, "report", limit=3, **config)
    assert "<strong>PARTIAL</strong>" in (own_run / "report.html").read_text(encoding="utf-8")
    assert load(own_run / "quality.json")["complete"] is False


@pytest.mark.parametrize(
    ("target", "name"), [("report", "report.html"), ("quality", "quality.csv")]
)
def test_a_damaged_partition_is_repaired_first(demo, own_run, tmp_path, target, name):
    snakemake(tmp_path, target, database=demo, output_root=own_run)
    content = (own_run / name).read_bytes()
    (own_run / "radio=061471101" / "hogar.parquet").write_bytes(b"damaged")
    snakemake(tmp_path, target, database=demo, output_root=own_run)
    assert rxdb("verify", own_run).json["problems"] == []
    assert (own_run / name).read_bytes() == content


@pytest.mark.parametrize("targets", [(), ("report",)])
def test_snakemakes_own_report_includes_the_page(survey, tmp_path, targets):
    snakemake(tmp_path, "report", database=survey)
    snakemake(tmp_path, *targets, "--report", "run.zip", database=survey)
    with zipfile.ZipFile(tmp_path / "run.zip") as archive:
        pages = [archive.read(name) for name in archive.namelist() if name.endswith(".html")]
    assert (tmp_path / "results" / "survey" / "report.html").read_bytes() in pages
