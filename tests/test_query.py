"""A database and its runs, however they are cut, give the answers of a plain count."""

import math
import random
import shutil
from collections import Counter
from fractions import Fraction

import pyarrow.parquet as pq
import pytest

from rxdb_extractor import RxdbError, open_database, open_run
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.tables.controls import judge_controls
from rxdb_extractor.tables.controls_file import read_controls
from rxdb_extractor.tables.quality import measure_quality
from support.commands import rxdb
from support.contained import call
from support.outputs import read_file
from support.random_census import build_random_census


def is_age(person):
    return person["AGE"] != 999


CONDITIONS = {
    "SEX=2": lambda p: p["SEX"] == 2,
    "years>=65": lambda p: is_age(p) and p["AGE"] >= 65,
    "AGE>14 AGE<65": lambda p: 14 < p["AGE"] < 65,
    "AGE=999,3,80..": lambda p: p["AGE"] in (999, 3) or 80 <= p["AGE"] < 999,
    "AGE!=0..9,30": lambda p: is_age(p) and p["AGE"] > 9 and p["AGE"] != 30,
    "AGE=no_answer": lambda p: not is_age(p),
    "JOB != 1": lambda p: p["JOB"] in (2, 3),
    "JOB=2, missing": lambda p: p["JOB"] in (2, 9),
    "JOB<=8": lambda p: p["JOB"] < 8,
    "INCOME>100.25": lambda p: p["INCOME"] > 100.25,
    "INCOME!=0": lambda p: p["INCOME"] != 0 and not math.isnan(p["INCOME"]),
    "TRADE=5,7": lambda p: p["TRADE"] in (" 5", "07"),
    "TRADE>=6": lambda p: p["TRADE"] != " 5",
    "HOME.KIND=1": lambda p: p["KIND"] == 1,
    "XREGION=1,3": lambda p: p["XREGION"] != "02",
    "XTOWN!=201": lambda p: p["XTOWN"] != "0201",
    "XBLOCK=20101,030201": lambda p: p["XBLOCK"] in ("020101", "030201"),
    'NAME="Región 2"': lambda p: p["XREGION"] == "02",
}
VARIABLES = ["SEX", "AGE", "JOB", "KIND", "TRADE", "XREGION", "XTOWN", "XBLOCK", "NAME"]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The persons, and the database with its runs. One run's inventory goes backwards."""
    folder = tmp_path_factory.mktemp("random")
    database = folder / "db" / "db.dicx"
    persons = build_random_census(database, seed=1)
    towns = call("partitions", database).stdout.split()
    (folder / "towns.csv").write_text("\n".join([towns[0], *towns[:0:-1]]))
    cuts = {
        "town": ("--partitions", folder / "towns.csv"),
        "region": ("--selection-entity", "REGION"),
        "whole": ("--selection-entity", "ROOT"),
    }
    for name, flags in cuts.items():
        rxdb("extract-many", database, "--output-root", folder / name, "--shard-size", 9, *flags)
    return persons, [database, *(folder / name for name in cuts)]


@pytest.fixture(params=["one batch", "every large route"])
def sizes(request, monkeypatch):
    if request.param == "every large route":
        for name, value in {
            "query.scan._MAX_BATCH_ROWS": 97,
            "query.joins._MAX_ANCESTOR_BYTES": 80,
            "tables.tally._SPILL_BYTES": 3000,
            "tables.tally._FETCHED_CELLS": 50,
            "tables.cells._DENSE_CELLS": 4,
            "tables.cells._DENSE_CELLS_PER_ROW": 1,
            "export.parquet_files._ROWS_PER_PART": 300,
        }.items():
            monkeypatch.setattr(f"rxdb_extractor.{name}", value)


def opened(source):
    return open_run(source) if source.is_dir() else open_database(source)


def printed_by_all(sources, command, *arguments):
    results = [call(command, source, *arguments, "--json") for source in sources]
    assert all(result == results[0] and not result.code for result in results), results
    return results[0].json


@pytest.mark.parametrize("where", CONDITIONS)
def test_a_condition_keeps_its_rows_in_source_order(world, sizes, where):
    persons, sources = world
    columns = ["XBLOCK", "KIND", "AGE", "NAME"]
    expected = [{name: p[name] for name in columns} for p in persons if CONDITIONS[where](p)]
    assert 0 < len(expected) < len(persons)
    for source in sources:
        assert opened(source).table("PERSON", columns, where=where).to_pylist() == expected


@pytest.mark.parametrize("seed", range(12))
def test_a_table_equals_a_plain_count(world, sizes, seed):
    persons, sources = world
    rng = random.Random(seed)
    by, where = rng.sample(VARIABLES, rng.randint(1, 4)), rng.choice(list(CONDITIONS))
    flags = ("--by", *by, "--where", where, "--weight", "WEIGHT", "--mean", "AGE")
    rows = printed_by_all(sources, "tabulate", "PERSON", *flags)["rows"]

    groups = {}
    for person in filter(CONDITIONS[where], persons):
        groups.setdefault(tuple(person[name] for name in by), []).append(person)
    assert len(rows) == len(groups)
    for row, key in zip(rows, sorted(groups), strict=True):
        row["JOB"] = {"Too young": 8, "Missing": 9}.get(row.get("JOB_label"), row.get("JOB"))
        weights = [Fraction(person["WEIGHT"]) for person in groups[key]]
        ages = [(Fraction(p["WEIGHT"]), p["AGE"]) for p in groups[key] if is_age(p)]
        assert tuple(row[name] for name in by) == key
        assert (row["count"], row["weighted"]) == (len(weights), round(float(sum(weights)), 6))
        assert row["AGE_valid"] == len(ages)
        mean = sum(w * age for w, age in ages) / sum(w for w, _ in ages) if ages else None
        assert row["AGE_mean"] == (mean if mean is None else pytest.approx(float(mean), abs=1e-6))


@pytest.mark.parametrize("seed", range(4))
def test_risk_equals_a_plain_count(world, sizes, seed):
    persons, sources = world
    rng = random.Random(seed)
    by, where = rng.sample(VARIABLES[:5], rng.randint(1, 3)), rng.choice(list(CONDITIONS))
    levels = printed_by_all(sources, "risk", "PERSON", "--by", *by, "--where", where)["levels"]
    assert [level["level"] for level in levels] == ["ROOT", "REGION", "TOWN", "BLOCK"]
    for level in levels:
        columns = [f"X{level['level']}", *by]
        kept = filter(CONDITIONS[where], persons)
        groups = Counter(tuple(map(person.get, columns)) for person in kept).values()
        assert level == {
            "level": level["level"],
            "records": sum(groups),
            "groups": len(groups),
            "unique": sum(size == 1 for size in groups),
            "under_k": sum(size for size in groups if size < 5),
        }


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_an_export_has_every_part(world, sizes, tmp_path, file_format):
    persons, sources = world
    expected = [{"AGE": p["AGE"], "HOME.KIND": p["KIND"]} for p in persons if p["SEX"] == 1]
    for number, source in enumerate(sources):
        flags = ("--entities", "PERSON", "--columns", "AGE", "HOME.KIND", "--where", "SEX=1")
        output = tmp_path / str(number)
        assert call("export", source, "--format", file_format, "--output", output, *flags).code == 0
        if file_format == "csv":
            lines = (output / "person.csv").read_text().split()[1:]
            assert lines == [f"{row['AGE']},{row['HOME.KIND']}" for row in expected]
        else:
            parts = sorted((output / "person").glob("*.parquet"))
            assert [row for part in parts for row in read_file(part).to_pylist()] == expected


def test_controls_and_quality_count_every_batch(world, sizes, tmp_path):
    persons, sources = world
    expected = [sum(map(holds, persons)) for holds in CONDITIONS.values()]
    rows = ('PERSON;"{}";0'.format(where.replace('"', '""')) for where in CONDITIONS)
    (tmp_path / "controls.csv").write_text("\n".join(["entity;where;expected", *rows]), "utf-8")
    for run in map(open_stored_run, sources[1:]):
        controls = read_controls(tmp_path / "controls.csv", run.contract, lambda level: None)
        assert [c["observed"] for c in judge_controls(run, controls, 2)["controls"]] == expected
        age = next(v for v in measure_quality(run, 2)["variables"] if v["variable"] == "AGE")
        answers = sum(map(is_age, persons))
        assert (age["valid"], age["no_answer"]) == (answers, len(persons) - answers)
        assert sum(bar["count"] for bar in age["distribution"]) == answers
        assert age["distribution"][-1]["below"] == 90


def test_labels_leave_a_quantity_only_its_answers(world, sizes):
    persons, sources = world
    for source in sources:
        frame = opened(source).to_pandas("PERSON", ["AGE", "TRADE", "HOME.*"], labels=True)
        assert list(frame) == ["AGE", "TRADE", "HOME.KIND", "HOME.WEIGHT"]
        assert frame["AGE"].dropna().tolist() == [p["AGE"] for p in persons if is_age(p)]
        assert frame["TRADE"].cat.categories.tolist() == ["Fishing", "07", "Mining"]
        assert (frame["TRADE"] == "Fishing").sum() == sum(p["TRADE"] == " 5" for p in persons)


def test_an_areas_count_needs_its_entity(world):
    persons, sources = world
    in_town = Counter(person["XTOWN"] for person in persons)
    for source in sources:
        with pytest.raises(RxdbError, match=r"Write TOWN\.person_count"):
            opened(source).to_pandas("HOME", ["person_count"])
    table = printed_by_all(sources, "tabulate", "PERSON", "--by", "XTOWN,TOWN.person_count")
    assert {row["XTOWN"]: row["TOWN.person_count"] for row in table["rows"]} == in_town


def test_a_sample_is_the_same_from_any_source(world, sizes):
    _, sources = world
    options = {"sample": 0.3, "seed": 7}
    columns = {"HOME": ["XTOWN", "home_key"], "PERSON": ["person_key"]}
    homes, persons = (opened(sources[0]).to_pandas(name) for name in ("HOME", "PERSON"))
    samples = [[opened(s).table(e, c, **options) for e, c in columns.items()] for s in sources]
    assert all(a.equals(b) for own in samples for a, b in zip(own, samples[0], strict=True))

    drawn, drawn_persons = (table.to_pandas() for table in samples[0])
    shares = drawn["XTOWN"].value_counts() - 0.3 * homes["XTOWN"].value_counts()
    assert shares.abs().max(skipna=False) < 1
    in_drawn = persons[persons["home_key"].isin(drawn["home_key"])]
    assert drawn_persons["person_key"].tolist() == in_drawn["person_key"].tolist()
    assert set(drawn_persons["sample_weight"]) == {10 / 3}
    assert (
        not opened(sources[0])
        .table("HOME", columns["HOME"], sample=0.3, seed=8)
        .equals(samples[0][0])
    )


def test_no_release_may_change_a_sample(demo):
    homes = open_database(demo).table("VIVIENDA", "XVID", "061471101", sample=0.1, seed=1)
    assert homes["XVID"].to_pylist() == [2, 12, 22, 32, 42, 52, 62, 72]


def test_a_sample_weight_includes_the_declared_one(survey):
    census = open_database(survey)
    homes = census.to_pandas("HOME", "WEIGHT", sample=0.5)
    assert (homes["sample_weight"] == 2 * homes["WEIGHT"]).all()
    # Homes lie above these units, so they all stay.
    whole = census.to_pandas("HOME", "WEIGHT", sample=0.5, sample_by="PERSON")
    assert whole["sample_weight"].tolist() == [1.5, 2.5, 10, 4, 0.5]
    for options, problem in [({"sample": 10}, "0.1 for a tenth"), ({"seed": 3}, "need `sample`")]:
        with pytest.raises(RxdbError, match=problem):
            census.table("HOME", **options)


@pytest.mark.parametrize("where", ["XTOWN=2", "XTOWN=02..03 COAST=0", "COAST!=1"])
def test_a_condition_on_areas_opens_no_other_partition(own_survey_run, where):
    for folder in ("town=01", "town=03"):
        (own_survey_run / folder / "person.parquet").unlink()
    assert call("tabulate", own_survey_run, "PERSON", "--where", where).stdout.split()[1] == "2,20"


def test_a_table_of_a_database_opens_only_its_own_files(survey, tmp_path):
    for path in survey.parent.iterdir():
        if path.suffix != ".rbf" or path.stem in ("town_idtown", "person_sex", "home_kind"):
            (tmp_path / path.name).write_bytes(path.read_bytes())
    command = ("tabulate", tmp_path / survey.name, "PERSON", "--unweighted", "--by")
    assert call(*command, "SEX,KIND").stdout.split()[1] == "1,Male,1,House,2"
    assert "person_age.rbf" in call(*command, "AGE").error


@pytest.mark.parametrize("name", ["town=01/person.parquet", "areas/town.parquet"])
@pytest.mark.parametrize("command", ["tabulate", "risk", "export"])
def test_a_file_that_lost_rows_stops_every_command(own_survey_run, tmp_path, command, name):
    pq.write_table(read_file(own_survey_run / name).slice(0, 1), own_survey_run / name)
    arguments = {
        "tabulate": ["PERSON", "--unweighted"],
        "risk": ["PERSON", "--by", "SEX"],
        "export": ["--output", tmp_path / "out"],
    }
    assert "rxdb verify" in call(command, own_survey_run, *arguments[command]).error


def test_row_groups_need_not_match_the_batches(world, sizes, tmp_path):
    persons, sources = world
    root = shutil.copytree(sources[2], tmp_path / "run")
    for path in root.glob("*=*/*.parquet"):
        pq.write_table(read_file(path), path, row_group_size=41)
    rows = open_run(root).table("PERSON", ["XBLOCK", "KIND", "AGE"]).to_pylist()
    assert rows == [{name: person[name] for name in rows[0]} for person in persons]


def test_an_open_run_notices_a_file_that_changes(own_survey_run):
    census, path = open_run(own_survey_run), own_survey_run / "town=01" / "person.parquet"
    assert census.table("PERSON", "AGE").num_rows == 7
    pq.write_table(read_file(path).slice(0, 1), path)
    with pytest.raises(RxdbError, match="it has 1 rows, and should have 4"):
        census.table("PERSON", "AGE")
