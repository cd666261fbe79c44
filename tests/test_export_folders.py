"""What lets an export stand alone: its keys, codebook, manifest, sample and DDI."""

import io
import json
import random
from collections import Counter

import fastparquet
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from lxml import etree

from rxdb_extractor import __version__
from rxdb_extractor.export import csv_file, parquet_files
from rxdb_extractor.query import scan
from support.commands import snakemake
from support.contained import call
from support.databases import Ent, Var, areas, build, text, town
from support.outputs import load

MANIFEST = "export-manifest.json"
DDI = {"d": "ddi:codebook:2_5"}


def export(source, file_format, output, *flags):
    done = call("export", source, "--format", file_format, "--output", output, *flags)
    assert done.code == 0, done.text
    return done.json


def table(folder, entity):
    return pd.read_csv(folder / f"{entity}.csv", dtype=str, keep_default_na=False)


def problems(folder, *flags):
    done = call("verify", folder, *flags)
    assert done.code == bool(done.json["problems"])
    return [(problem["kind"], problem["file"]) for problem in done.json["problems"]]


def described(folder):
    return {
        (entry["format"], entry["name"]): [variable["name"] for variable in entry["variables"]]
        for entry in load(folder / "codebook.json")["entities"]
    }


def test_several_entities_have_the_keys_that_join_them(tmp_path):
    persons = Ent("PERSON", [2, 0, 1], [Var("AGE", [30, 5, 70])])
    deaths = Ent("DEATH", [0, 1, 1], [Var("CAUSE", [1, 2])])
    homes = Ent("HOME", [2, 1], [Var("FLOOR", [7, 8, 9])], [persons, deaths])
    database = build(tmp_path / "db" / "db.dicx", areas("TOWN", [2], ["01", "02"], homes))

    def joined(first, second, *columns):
        folder = tmp_path / f"{first}-{second}"
        export(database, "csv", folder, "--entities", first, second, "--columns", *columns)
        return table(folder, first).merge(table(folder, second))[list(columns)].values.tolist()

    assert joined("person", "home", "AGE", "FLOOR") == [["30", "7"], ["5", "7"], ["70", "9"]]
    assert joined("person", "death", "AGE", "CAUSE") == [["70", "2"]]
    assert joined("death", "town", "CAUSE", "IDTOWN") == [["1", "01"], ["2", "02"]]


def test_the_manifest_says_what_was_exported_from_what(survey_run, tmp_path):
    export(survey_run, "csv", tmp_path, "--columns", "JOB", "--where", "SEX=2")
    manifest, run = load(tmp_path / MANIFEST), load(survey_run / "run-manifest.json")
    for key in ("source_hash", "fingerprint"):
        assert manifest[key] == run[key]
    (entry,) = manifest["exports"]
    assert (entry["choices"]["where"], manifest["version"]) == ("SEX=2", __version__)
    assert entry["entities"] == {"PERSON": {"rows": 4, "files": ["person.csv"]}}
    assert described(tmp_path) == {("csv", "PERSON"): ["JOB", "JOB__mask"]}
    for name in (MANIFEST, "codebook.json"):
        assert tmp_path.parent.name not in (tmp_path / name).read_text("utf-8")


def test_a_variable_that_could_not_be_read_is_named(tmp_path):
    database = build(tmp_path / "db" / "db.dicx", town(Var("A", [1]), Var("B", [2])))
    (database.parent / "item_b.rbf").unlink()
    export(database, "csv", tmp_path, "--skip-unreadable")
    (entry,) = load(tmp_path / MANIFEST)["exports"]
    assert entry["notes"] == ["Left out, as blocked by the profile or unreadable: ITEM.B."]


def test_verify_names_each_file_that_is_not_as_exported(survey, demo, tmp_path):
    export(survey, "parquet", tmp_path)
    (tmp_path / "analysis.do").write_text("mine")
    assert problems(tmp_path, "--source", survey) == []
    assert {kind for kind, _ in problems(tmp_path, "--source", demo)} == {"differs"}
    (tmp_path / "home" / "home-0001.parquet").rename(tmp_path / "person" / "other.parquet")
    (tmp_path / "town" / "town-0001.parquet").write_text("edited")
    (tmp_path / "codebook.json").write_text("{}")
    assert sorted(problems(tmp_path)) == [
        ("damaged", "codebook.json"),
        ("damaged", "town/town-0001.parquet"),
        ("missing", "home/home-0001.parquet"),
        ("unlisted", "person/other.parquet"),
    ]
    manifest = tmp_path / MANIFEST
    manifest.write_text(manifest.read_text("utf-8").replace('"rows": 7', '"rows": 8'), "utf-8")
    assert problems(tmp_path) == [("damaged", MANIFEST)]


def test_one_folder_takes_several_exports(survey, survey_run, tmp_path):
    export(survey_run, "csv", tmp_path, "--columns", "AGE", "KIND")
    export(survey, "dta", tmp_path, "--columns", "JOB")
    export(survey_run, "csv", tmp_path, "--columns", "SEX", "--overwrite")
    assert described(tmp_path) == {
        ("csv", "HOME"): ["KIND", "home_key"],
        ("csv", "PERSON"): ["SEX"],
        ("dta", "PERSON"): ["JOB"],
    }
    listed = [list(entry["entities"]) for entry in load(tmp_path / MANIFEST)["exports"]]
    assert listed == [["HOME"], ["PERSON"], ["PERSON"]]
    assert problems(tmp_path) == []
    (tmp_path / "person.dta").unlink()
    notes = export(survey, "sav", tmp_path, "--columns", "SEX", "--sample", 0.5)["notes"]
    assert notes[0] == "No longer in the manifest, as deleted: person.dta."
    assert notes[1].endswith("of another database or sample: home.csv, person.csv.")
    assert problems(tmp_path) == []


def test_a_codebook_that_no_export_wrote_is_spared(own_survey_run, tmp_path):
    (tmp_path / "codebook.json").write_text("mine")
    assert "--overwrite" in call("export", own_survey_run, "--output", tmp_path).error
    refusal = call("export", own_survey_run, "--output", own_survey_run, "--overwrite").error
    assert "is a run's output root" in refusal
    assert ((tmp_path / "codebook.json").read_text(), problems(own_survey_run)) == ("mine", [])


@pytest.mark.parametrize("flags", [(), ("--format", "dta")])
def test_an_output_named_like_a_file_is_refused(survey, tmp_path, flags):
    error = call("export", survey, "--output", tmp_path / "personas.DTA", *flags).error
    assert f"Write --format dta --output {tmp_path / 'personas'}." in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags", [(), ("--labels",), ("--sample", 0.3, "--where", "SEXO=1")])
@pytest.mark.parametrize("file_format", ["csv", "dta", "sav", "parquet"])
def test_a_database_and_a_run_give_the_same(
    demo, demo_run, tmp_path, monkeypatch, file_format, flags
):
    flags = ("--entities", "PERSONA", "--columns", "*", "HOGAR.*", *flags)
    export(demo_run, file_format, tmp_path / "run", *flags, "--workers", 1)
    monkeypatch.setattr(scan, "_MAX_BATCH_ROWS", 1500)
    monkeypatch.setattr(parquet_files, "_ROWS_PER_PART", 3000)
    monkeypatch.setattr(csv_file, "_MAX_LABEL_BYTES", 30_000)
    result = export(demo, file_format, tmp_path / "db", *flags, "--workers", 3)
    files = result["entities"]["PERSONA"]["files"]
    if file_format == "parquet":
        assert len(files) > 1
        assert pq.read_table(tmp_path / "db/persona") == pq.read_table(tmp_path / "run/persona")
    else:
        assert (tmp_path / "db" / files[0]).read_bytes() == (
            tmp_path / "run" / files[0]
        ).read_bytes()


@pytest.mark.parametrize("seed", range(5))
def test_csv_is_what_arrows_own_writer_gives(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(csv_file, "_ROWS_PER_COMBINATION", 1)
    chance, variables = random.Random(seed), []
    for number in range(30):
        low = chance.choice([0, 1, -3, 250, 65_530, -(2**31) + 1, 2**31 - 3000])
        cells = chance.choices(range(low, low + chance.choice([1, 2, 5, 90, 2000])), k=300)
        variables.append(Var(f"N{number}", cells, "LNG", missing=chance.choice([None, low])))
    variables += [text("T", chance.choices(['a"b', "", "x,y", "ñ\nz"], k=300))]
    variables += [
        Var("R", chance.choices([0.1, 3.0, 1e22, float("nan")], k=300), "DBL", kind="REAL")
    ]
    chance.shuffle(variables)
    database = build(tmp_path / "db" / "db.dicx", town(*variables))
    for file_format in ("csv", "parquet"):
        export(database, file_format, tmp_path, "--entities", "ITEM")
    expected = io.BytesIO()
    pyarrow.csv.write_csv(pq.read_table(tmp_path / "item"), expected)
    assert (tmp_path / "item.csv").read_bytes() == expected.getvalue()


def test_labels_in_parquet_are_ordered_in_every_part(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "_MAX_BATCH_ROWS", 2)
    monkeypatch.setattr(parquet_files, "_ROWS_PER_PART", 4)
    labels = {1: "0-4", 2: "5-9", 3: "10-14", 4: "45-49"}
    group = Var("GROUP", [9, 9, 9, 9, 4, 2, 9, 9, 1, 4], ranges=[(1, 4)], missing=9, labels=labels)
    database = build(tmp_path / "db" / "db.dicx", town(group))
    export(database, "parquet", tmp_path, "--entities", "ITEM", "--labels")
    groups = pd.read_parquet(tmp_path / "item")["GROUP"]
    assert (groups.cat.ordered, list(groups.cat.categories)) == (True, list(labels.values()))
    assert groups.dropna().sort_values().tolist() == ["0-4", "5-9", "45-49", "45-49"]


def test_fastparquet_reads_the_export(survey, tmp_path):
    export(survey, "parquet", tmp_path)
    with open(tmp_path / "person" / "person-0001.parquet", "rb") as file:
        frame = fastparquet.ParquetFile(file).to_pandas()
    assert frame["AGE"].tolist() == [30, 28, 3, 70, 30, 30, 120]
    assert frame["home_key"].tolist()[-2:] == ["02:1", "03:1"]


def test_a_sample_has_whole_dwellings_and_each_areas_share(demo, tmp_path):
    whole, part = tmp_path / "whole", tmp_path / "part"
    export(demo, "csv", whole)
    sample = export(demo, "csv", part, "--sample", 0.1, "--seed", 1)["sample"]
    assert sample["drawn_by"] == dict.fromkeys(("VIVIENDA", "HOGAR", "PERSONA"), "VIVIENDA")
    assert sorted(sample["kept_whole"]) == ["DPTO", "FRAC", "PROV", "RADIO"]
    drawn = table(part, "vivienda")
    counts = Counter(drawn["XRADIO"])
    for radio, count in Counter(table(whole, "vivienda")["XRADIO"]).items():
        assert abs(counts[radio] - count / 10) < 1
    for entity in ("hogar", "persona"):
        everyone, some = table(whole, entity), table(part, entity)
        assert set(some.pop("sample_weight")) == {"10"}
        expected = everyone[everyone["vivienda_key"].isin(drawn["vivienda_key"])]
        assert some.values.tolist() == expected.values.tolist()
    assert set(table(part, "radio")["sample_weight"]) == {"1"}


def test_the_setting_draws_the_commands_sample_and_keeps_the_folder_sound(survey, tmp_path):
    folder = tmp_path / "out" / "exports"

    def make(seed):
        choice = (
            f"{{formats: [csv, ddi], where: [AGE>5], sample: 0.5, seed: {seed}, sample_by: PERSON}}"
        )
        study = "{title: Survey}"
        return snakemake(
            tmp_path, "export", database=survey, output_root="out", export=choice, study=study
        )

    drawn = []
    for seed in (1, 2):
        make(seed)
        flags = ("--where", "AGE>5", "--sample", 0.5, "--seed", seed, "--sample-by", "PERSON")
        export(survey, "csv", tmp_path / str(seed), *flags)
        drawn.append((folder / "person.csv").read_bytes())
        assert drawn[-1] == (tmp_path / str(seed) / "person.csv").read_bytes()
    assert drawn[0] != drawn[1]
    assert etree.parse(folder / "codebook.xml").findtext(".//d:titl", namespaces=DDI) == "Survey"
    manifest = (folder / MANIFEST).read_bytes()
    (folder / MANIFEST).unlink()
    make(2)
    assert ((folder / MANIFEST).read_bytes(), problems(folder)) == (manifest, [])


@pytest.fixture(scope="module")
def ddi_schema(real_data):
    return etree.XMLSchema(etree.parse(real_data.parent / "ddi" / "codebook.xsd"))


def test_ddi_has_the_study_and_the_missing_codes(ddi_schema, tmp_path):
    labels = {999: "No sabe"}
    age = Var("AGE", [5, 999], size=16, ranges=[(0, 999)], not_applicable=1000, labels=labels)
    sex = Var("SEX", [1, 2], ranges=[(1, 2)], labels={1: "<M> & \x0b", 2: "Ñ"}, label="Sex")
    database = build(tmp_path / "db" / "db.dic", town(age, sex))
    study = {"title": "Censo", "producer": "INE", "country": "Chile", "year": 2017}
    study |= {"universe": "All", "access_terms": "Open", "software_url": "https://example.org/x"}
    flags = ("--study", json.dumps(study), "--entities", "ITEM", "--encoding", "cp1252")
    export(database, "ddi", tmp_path, *flags, "--sample", 1)
    document = etree.parse(tmp_path / "codebook.xml")
    ddi_schema.assertValid(document)

    def found(path):
        return document.xpath(path, namespaces=DDI)

    tags = ("titl", "producer", "nation", "timePrd", "universe", "conditions")
    shown = [found(f"//d:stdyDscr//d:{tag}/text()")[0] for tag in tags]
    assert shown == ["Censo", "INE", "Chile", "2017", "All", "Open"]
    assert found("//d:caseQnty/text()") == ["2"]
    assert found("//d:var[@name='AGE']/d:catgry[@missing='Y']/*/text()") == [
        *("999", "No sabe", "1000", "Not applicable")
    ]
    assert [label.strip() for label in found("//d:var[@name='SEX']//d:labl/text()")] == [
        "Sex",
        "<M> &",
        "Ñ",
    ]
    assert found("//d:var[@name='SEX']/@wgt-var") == found("//d:var[@name='sample_weight']/@ID")


def test_ddi_of_a_real_database_is_valid(ddi_schema, miranda, tmp_path):
    result = export(miranda, "ddi", tmp_path)
    document = etree.parse(tmp_path / "codebook.xml")
    ddi_schema.assertValid(document)
    counts = map(int, document.xpath("//d:caseQnty/text()", namespaces=DDI))
    assert sorted(counts) == sorted(entity["rows"] for entity in result["entities"].values())
    assert result["entities"]["PERSON"]["rows"] == 52_189


@pytest.mark.parametrize("share", ["0,5", "50%"])
def test_a_share_as_people_type_it(survey, tmp_path, share):
    result = call("export", survey, "--format", "csv", "--sample", share, "--output", tmp_path)
    assert result.json["sample"]["share"] == 0.5
    assert "0.1 for a tenth" in call("export", survey, "--sample", "x", "--output", tmp_path).error
