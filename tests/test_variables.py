"""Finding a variable, and the findings about a source."""

import json
import shutil

import pytest

import rxdb_extractor
from rxdb_extractor.pipeline.summary import summarize_run
from support.commands import rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, text
from support.outputs import load, read_entity, read_file


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """A synthetic database with a finding of each kind."""
    age = {"ranges": [(0, 255)], "labels": {100: "100 y más", 255: "No especificado"}}
    persons = [
        Var("EDADG", [1, 2], label="Grupos de edad", path=r".\persona_ocup.rbf"),
        Var("EDAD", [30, 255], label="Años cumplidos", documentation=r"uno#\#ndos", **age),
        Var("OCUP", [1, 2], alias="TRABAJO", labels={1: "Pesca de atún", 2: "Minería"}),
        Var("HIJOS", [1, 99], ranges=[(0, 99)], missing=99, not_applicable=0),
        Var("POBRE", [1, 2]),
        text("CORTO", ["ab", "cd"]),
    ]
    people = Ent("PERSONA", [1, 1], persons, label="Población")
    top = areas("PROV", [1], ["01"], areas("MANZ", [2], ["  ", "  "], people))
    top.variables.append(Var("AREA", [7]))
    path = build(tmp_path_factory.mktemp("findings") / "db.dicx", top)
    (path.parent / "persona_pobre.rbf").unlink()
    (path.parent / "prov_area.rbf").unlink()
    (path.parent / "persona_corto.rbf").write_bytes(b"ab")
    return path


@pytest.fixture(scope="module")
def root(database, tmp_path_factory):
    root = tmp_path_factory.mktemp("findings-run") / "root"
    rxdb("extract-many", database, "--output-root", root, "--skip-unreadable")
    return root


def on_a_terminal(monkeypatch, *arguments):
    monkeypatch.setattr("rxdb_extractor.cli.output.wants_summary", lambda args: True)
    return call(*arguments).stdout


def names(source, *words):
    return [v["name"] for v in call("variables", source, *words).json["variables"]]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("edad", ["EDAD", "EDADG"]),
        ("persona.Edad", ["EDAD"]),
        ("ANOS", ["EDAD"]),
        ("cumplidos años", ["EDAD"]),
        ("trabajo", ["OCUP"]),
        ("MINERÍA", ["OCUP"]),
        ("atun pesca", ["OCUP"]),
        ("atun mineria", []),
        ("poblacion grupos", ["EDADG"]),
        (".*", []),
    ],
)
def test_a_search_is_the_same_on_a_run_and_a_database(database, root, words, expected):
    assert names(database, words) == names(root, *words.split()) == expected


def test_a_search_in_python(database, root):
    for census in (rxdb_extractor.open_run(root), rxdb_extractor.open_database(database)):
        found = census.variables(search="edad")
        assert list(found.index) == ["EDAD", "EDADG"]
        assert found.loc["EDAD", ["entity", "no_answer_codes"]].tolist() == ["PERSONA", [255]]
        assert census.variables("prov", search="edad").empty
        assert list(census.variables("manz").index) == ["IDMANZ"]


def test_a_dictionary_alone_and_a_zip_need_no_data(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = call("variables", database).json
    assert len(expected["variables"]) == 9
    assert call("variables", shutil.copy(database, tmp_path)).json == expected
    assert call("variables", shutil.make_archive("census", "zip", database.parent)).json == expected
    assert not (tmp_path / "resources").exists()


def test_an_exact_name_shows_all(database, root, monkeypatch):
    age, other = call("variables", root, "EDAD").json["variables"]
    assert [age, other] == call("variables", database, "EDAD").json["variables"]
    assert (age["entity"], age["categorical"], age["no_answer_codes"]) == ("PERSONA", False, [255])
    assert age["documentation"] == "uno\ndos"
    shown = " ".join(on_a_terminal(monkeypatch, "variables", root, "EDAD").split())
    for fact in ("Range 0 to 255", "No answer 255", "100 100 y más", "uno dos", "PERSONA.EDADG"):
        assert fact in shown
    assert "[2 Minería]" in call("variables", root, "mineria").stdout


def test_the_codebook_records_the_inferences_and_an_old_one_gains_them(root, tmp_path):
    codes = read_file(root / "codebook" / "no_answer_codes.parquet").to_pylist()
    assert codes == [{"entity": "PERSONA", "variable": "EDAD", "code": 255}]
    variables = read_file(root / "codebook" / "variables.parquet").to_pylist()
    assert [row["variable"] for row in variables if row["categorical"]] == ["OCUP"]
    assert read_entity(root, "PERSONA")["EDAD"].to_pylist() == [30, 255]
    old = shutil.copytree(root, tmp_path / "old")
    codebook = load(old / "codebook.json")
    for variable in (v for entity in codebook["entities"] for v in entity["variables"]):
        del variable["categorical"], variable["no_answer_codes"], variable["width"]
    (old / "codebook.json").write_text(json.dumps(codebook))
    assert call("variables", old).json == call("variables", root).json


def test_all_unreadable_files_are_named_at_once(database, tmp_path):
    message = call("extract", database, "--selection-code", "01", "--output", tmp_path).error
    for part in ("PROV.AREA", "POBRE is absent", "CORTO is too short", "persona_corto.rbf"):
        assert part in message
    assert "skip_unreadable=true" in message


def test_a_run_that_skips_says_what_it_left_out(database, root):
    left_out = load(root / "run-manifest.json")["left_out"]["variables"]
    assert {item["variable"]: item["reason"] for item in left_out} == {
        "PROV.AREA": "its file is absent",
        "PERSONA.POBRE": "its file is absent",
        "PERSONA.CORTO": "its file is too short: it has 2 of 4 bytes",
    }
    assert "`PROV.AREA`, `PERSONA.POBRE` and `PERSONA.CORTO` were absent or short" in (
        (root / "CITATION.md").read_text()
    )
    assert names(root) == ["IDPROV", "IDMANZ", "EDADG", "EDAD", "OCUP", "HIJOS"]
    assert call("verify", root, "--source", database).code == 0


def test_inspect_the_summary_and_the_report_share_the_findings(database, root, monkeypatch):
    findings = call("inspect", database).json["findings"]
    assert {finding["kind"]: finding["items"] for finding in findings} == {
        "unreadable_files": [
            r"PROV.AREA: .\prov_area.rbf is absent",
            r"PERSONA.POBRE: .\persona_pobre.rbf is absent",
            "PERSONA.CORTO: persona_corto.rbf is too short: it has 2 of 4 bytes",
        ],
        "shared_files": [r"PERSONA.EDADG and PERSONA.OCUP: .\persona_ocup.rbf"],
        "repeated_codes": ["MANZ: 1"],
        "no_answer_codes": ["PERSONA.EDAD: 255"],
        "in_range_codes": ["PERSONA.HIJOS: 0 stays a value", "PERSONA.HIJOS: 99 is missing"],
    }
    assert load(root / "run-manifest.json")["findings"] == findings
    rxdb("report", root)
    shown = [
        on_a_terminal(monkeypatch, "inspect", database),
        summarize_run(load(root / "run-manifest.json")),
        (root / "report.html").read_text(encoding="utf-8"),
    ]
    for item in (item for finding in findings for item in finding["items"]):
        assert [item in place for place in shown] == [True] * 3, item


def test_a_profile_drafted_without_data_says_so(database, tmp_path):
    assert call("inspect", database, "--emit-profile").stderr == ""
    alone = call("inspect", shutil.copy(database, tmp_path), "--emit-profile")
    assert alone.json["identity_scope"] == "MANZ"
    assert "chosen with no data files" in alone.stderr
