"""`open_run` and `open_database`."""

import shutil

import pandas as pd
import pyarrow.compute as pc
import pytest

from rxdb_extractor import RxdbError, open_database, open_run
from support.commands import rxdb
from support.outputs import read_entity


@pytest.fixture(params=["run", "database"])
def census(request, survey, survey_run):
    return open_run(survey_run) if request.param == "run" else open_database(survey)


def test_ancestors_join_in_and_types_survive(census):
    frame = census.to_pandas("person", columns=["XTOWN", "job", "HOME.KIND", "COAST", "NOTE"])
    assert frame.to_dict("list") == {
        "XTOWN": ["01", "01", "01", "01", "02", "02", "03"],
        "JOB": [1, 2, None, None, 3, 4, 7],
        "HOME.KIND": [1, 1, 1, 2, 1, 1, 1],
        "COAST": [1, 1, 1, 1, 0, 0, 1],
        "NOTE": ["Zoraida", "=cmd()", "007", "", "-x", "a,b", "año"],
    }
    assert frame["JOB"].dtype == pd.Int32Dtype()


def test_labels_lose_and_merge_no_code(census):
    frame = census.to_pandas("PERSON", columns=["JOB", "AGE", "KIND"], labels=True)
    assert frame["JOB"].dropna().tolist() == ["Farmer", "Other (2)", "Other (3)", "4", "7"]
    assert frame["KIND"].cat.categories.tolist() == ["House", "Flat"]
    assert frame["AGE"].tolist() == [30, 28, 3, 70, 30, 30, 120]
    assert census.value_labels("PERSON", "SEX") == {1: "Male", 2: "Female"}
    assert census.variables("PERSON")["categorical"].tolist() == [True, False, True, False]


def test_areas_and_area_tables(census):
    assert census.table("PERSON", "AGE", areas=["03", "02"])["AGE"].to_pylist() == [30, 30, 120]
    assert census.table("TOWN", ["XTOWN", "person_count"], areas="02").to_pylist() == [
        {"XTOWN": "02", "person_count": 2}
    ]


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        ({"entity": "PEOPLE"}, "has no entity 'PEOPLE'"),
        ({"entity": "PERSON", "columns": ["AGES"]}, "Did you mean AGE"),
        ({"entity": "HOME", "columns": ["PERSON.AGE"]}, "not HOME or one of its ancestors"),
        ({"entity": "HOME", "areas": ["04"]}, "the nearest are 02, 03"),
        ({"entity": "HOME", "areas": [1]}, "is not text"),
    ],
)
def test_a_bad_request_is_refused(census, request_, problem):
    with pytest.raises(RxdbError, match=problem):
        census.table(**request_)


@pytest.mark.parametrize("area", ["06", "06147", "061471101"])
def test_an_area_of_any_level(demo, demo_run, area):
    persons = read_entity(demo_run, "PERSONA")
    expected = persons.filter(pc.starts_with(persons["XRADIO"], area))
    for census in (open_run(demo_run), open_database(demo)):
        assert census.table("PERSONA", areas=[area]).to_pylist() == expected.to_pylist() != []


def test_joins_hold_across_batches(tmp_path):
    database = rxdb("demo", tmp_path / "db", "--scale", 30).json["database"]
    root = tmp_path / "out"
    rxdb("extract-many", database, "--output-root", root, "--selection-entity", "PROV")
    persons, dwellings = (read_entity(root, name).to_pandas() for name in ("PERSONA", "VIVIENDA"))
    assert len(dwellings) > 1 << 17
    expected = dwellings.set_index("vivienda_key")["TOTHOG"][persons["vivienda_key"]].tolist()
    for census in (open_run(root), open_database(database)):
        assert census.batches("PERSONA", "TOTHOG").read_all()["TOTHOG"].to_pylist() == expected


def test_only_listed_partitions_and_wanted_files_are_read(own_survey_run):
    shutil.copytree(own_survey_run / "town=01", own_survey_run / "town=99")
    (own_survey_run / "town=02" / "home.parquet").write_bytes(b"damaged")
    census = open_run(own_survey_run)
    assert census.table("PERSON").num_rows == 7
    assert census.table("PERSON", "KIND", areas="01").num_rows == 4
    with pytest.raises(RxdbError, match=r"town=02/home\.parquet cannot be read"):
        census.table("PERSON", "KIND")


def test_a_partial_run_says_so(survey, own_survey_run):
    rxdb("extract-many", survey, "--output-root", own_survey_run, "--limit", 1)
    census = open_run(own_survey_run)
    assert (census.complete, census.table("PERSON").num_rows) == (False, 4)
    with pytest.raises(RxdbError, match="holds only a part"):
        census.table("PERSON", areas="02")


def test_a_real_database_reads_as_its_run_does(miranda, miranda_run):
    run, database = open_run(miranda_run), open_database(miranda)
    assert len(run.entities) == 18
    for entity in run.entities:
        assert run.table(entity).equals(database.table(entity)), entity
    frame = run.to_pandas("PERSON", columns=["SEXO", "EDAD", "VIVIEN.TIPOVI"], labels=True)
    assert frame["SEXO"].value_counts().tolist() == [26_834, 25_355]
    assert [str(kind) for kind in frame.dtypes] == ["category", "int32", "category"]
