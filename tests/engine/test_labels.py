"""Value labels come with the stand-in's tables, and reach the codebook and all that reads it."""

import json
import shutil

import pytest

from engine.standin.install import as_rxdb, behaving
from rxdb_extractor import open_run
from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.source.engine.labels import dictionary_labels
from support.commands import rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, text
from support.outputs import load

SECRETS = ("Eulalia", "Fermín", "30111222", "28333444", "1234.5")
JOBS = {"0110": "Officer", "9112": "Cleaner"}
CROPS = {1: "Maize", 2: "Café", 3: "Rice", 4: "Never grown", 9: "No answer"}


@pytest.fixture(scope="module")
def farms(tmp_path_factory):
    """A stand-in .rxdb and its profile. No crop occurs in both towns."""
    folder = tmp_path_factory.mktemp("farms")
    farmers = [
        Var("CROP", [1, 2, 3, 9], ranges=[(1, 9)], labels=CROPS),
        Var("AGE", [30, 41, 52, 99], ranges=[(0, 99)], labels={99: "No answer"}),
        text("JOB", ["0110", "9112", "0110", "none"], labels=JOBS),
        text("NAME", ["Eulalia", "Fermín", "Eulalia", "Fermín"]),
        Var("DNI", [30111222, 28333444, 1, 2], "LNG"),
        Var("INCOME", [1234.5, 2.0, 2.0, 0.0], "DBL", kind="REAL"),
    ]
    towns = areas("TOWN", [2], ["01", "02"], Ent("FARMER", [2, 2], farmers))
    towns.variables.append(Var("ZONE", [1, 2], labels={1: "Urban", 2: "Rural"}))
    classic = build(folder / "farms.dicx", towns)
    (folder / "profile.json").write_text(call("inspect", classic, "--emit-profile").stdout)
    (folder / "towns.txt").write_text("01\n02\n")
    inputs = ("--profile", folder / "profile.json", "--partitions", folder / "towns.txt")
    return as_rxdb(classic, folder / "sealed"), *inputs


@pytest.fixture(scope="module")
def resumed(farms, ways, tmp_path_factory):
    """A run through the library whose first town was extracted by an earlier one."""
    root = tmp_path_factory.mktemp("resumed") / "root"
    command = ("extract-many", *farms, *ways["library"], "--output-root", root, "--shard-size", 2)
    rxdb(*command, "--limit", 1)
    assert rxdb(*command).json["skipped"] == 1
    return root


def variables(root):
    entities = load(root / "codebook.json")["entities"]
    return {variable["name"]: variable for entity in entities for variable in entity["variables"]}


def categories(root):
    return {
        name: [(item["code"], item["label"]) for item in variable["categories"]]
        for name, variable in variables(root).items()
        if variable["categories"]
    }


RECORD_CATEGORIES = {
    "CROP": [("1", "Maize"), ("2", "Café"), ("3", "Rice"), ("9", "No answer")],
    "AGE": [("99", "No answer")],
    "JOB": list(JOBS.items()),
}


@pytest.mark.windows
def test_the_codebook_has_the_labels_of_all_partitions(resumed):
    assert categories(resumed) == RECORD_CATEGORIES | {"ZONE": [("1", "Urban"), ("2", "Rural")]}
    assert call("verify", resumed).code == 0
    assert "town=02/value-labels.json" in (resumed / "SHA256SUMS").read_text()


def test_what_codes_mean_is_inferred_from_the_merged_labels(resumed):
    crop, age = (variables(resumed)[name] for name in ("CROP", "AGE"))
    assert (crop["categorical"], age["categorical"]) == (True, False)
    assert age["no_answer_codes"] == [99]


def test_labels_reach_the_reader_tables_and_exports(resumed, tmp_path):
    farmers = open_run(resumed).to_pandas("FARMER", ["CROP", "AGE"], labels=True)
    assert list(farmers["CROP"]) == ["Maize", "Café", "Rice", "No answer"]
    assert list(farmers["AGE"])[:3] == [30, 41, 52]
    assert "Café" in call("tabulate", resumed, "FARMER", "--by", "CROP").stdout
    call("export", resumed, "--format", "csv", "--labels", "--output", tmp_path)
    assert "Rice" in (tmp_path / "farmer.csv").read_text("utf-8")


def test_no_record_is_outside_the_parquet_files(resumed):
    files = [path for path in resumed.rglob("*") if path.is_file() and path.suffix != ".parquet"]
    for path in files:
        content = path.read_text("utf-8")
        content = json.dumps(json.loads(content), ensure_ascii=False) if "json" in path.name else ""
        assert not [secret for secret in SECRETS if secret in content], path
    # The labels that occur in a small area say what its few people answered.
    assert "Maize" not in (resumed / "town=01" / "dataset-manifest.json").read_text("utf-8")


@pytest.mark.parametrize(("sends", "expected"), [(True, RECORD_CATEGORIES), (False, {})])
def test_a_bridge_may_send_labels(farms, ways, tmp_path, sends, expected):
    command = ("extract-many", *farms, *ways["persistent"], "--output-root", tmp_path)
    result = rxdb(*command, "--shard-size", 2, env=behaving(labels=sends))
    assert categories(tmp_path) == expected
    assert "another branch" not in result.text


def test_changed_labels_are_noticed_and_extracted_again(resumed, farms, ways, tmp_path):
    root = shutil.copytree(resumed, tmp_path / "root")
    path = root / "town=01" / "value-labels.json"
    path.write_bytes(path.read_bytes().replace(b"Maize", b"Wheat"))
    assert "value-labels.json" in call("verify", root).stdout
    manifest = rxdb("extract-many", *farms, *ways["library"], "--output-root", root).json
    assert (manifest["completed"], categories(root)) == (1, categories(resumed))


@pytest.mark.parametrize(
    ("kind", "value", "label", "code"),
    [
        ("integer", 2.0, "Male", "2"),
        ("integer", 1, "0-4", "1"),
        ("integer", 3, "2010", "3"),
        ("integer", 58, "58 years", "58"),
        ("integer", 6147, "6147 Carlos Casares", "6147"),
        ("real", 0.5, "Half", "0.5"),
        ("string", "A  ", "Agriculture", "A"),
        ("integer", 7, "007", None),
        ("integer", 30111222, "30.111.222", None),
        ("integer", 30111222, "3.01112e+07", None),
        ("integer", 30111222, "Value 30111222", None),
        ("real", 1234.567, "1234,57", None),
        ("real", float("nan"), "NaN", None),
        ("string", "Ana María Paz", "ANA MARÍA P", None),
        ("string", "Ana Paz", "Ana Paz (no label)", None),
        ("string", "Ana", " ", None),
        ("string", "Ana", None, None),
    ],
)
def test_a_label_that_repeats_its_value_is_dropped(kind, value, label, code):
    assert dictionary_labels(Variable("V", kind), [(value, label)]) == (
        {code: label} if code else {}
    )
