"""SQL: what the views hold, what is read, what is refused, and how it is printed."""

import _thread
import json
import math
import re
import shutil
import signal
import threading

import pyarrow.parquet as pq
import pytest

from rxdb_extractor import RxdbError, open_database, open_run
from rxdb_extractor.tables.sql import result as sql_result
from support.commands import REPOSITORY, rxdb
from support.contained import call
from support.databases import Var, build, text, town
from support.outputs import read_entity, read_file


def lines(source, query):
    """Without the header."""
    result = call("sql", source, query)
    assert result.code == 0, result.text
    return result.stdout.splitlines()[1:]


def error(source, query):
    result = call("sql", source, query)
    assert result.code == 2
    return result.error


@pytest.fixture(params=["survey", "survey_run"])
def source(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    variables = [
        Var("AGE", [20, 999, 40], size=10, ranges=[(0, 999)], labels={999: "No especificado"}),
        Var("COST", [0.5, math.nan, -2], "DBL", kind="REAL"),
        text("NAME", ["Zoraida", "Ana", "Eva"]),
    ]
    return build(tmp_path_factory.mktemp("items") / "db.dicx", town(*variables))


def test_a_view_has_the_answers_and_on_request_codes_labels_and_ancestors(source):
    assert lines(source, "SELECT job, job_code, JOB_LABEL, home_kind_label FROM person") == [
        *("1,1,Farmer,House", "2,2,Other,House", ",8,Not applicable,House", ",9,Missing,Flat"),
        *("3,3,Other,House", "4,4,4,House", "7,7,7,House"),
    ]
    assert call("sql", source, "SELECT * FROM PERSON LIMIT 1").stdout.splitlines() == [
        "XPERSON_ID,XHOME_ID,XTOWN,SEX,AGE,JOB,NOTE,person_key,home_key",
        "1,1,01,1,30,1,Zoraida,01:1,01:1",
    ]


def test_what_is_no_answer_is_null(items):
    query = "SELECT avg(AGE), max(AGE_code), avg(COST), count(COST), count(*) FROM ITEM"
    assert lines(items, query) == ["30,999,-0.75,2,3"]
    assert lines(items, "SELECT AGE_label FROM ITEM") == ["20", "No especificado", "40"]
    assert lines(items, "FROM categories") == ["ITEM,AGE,999,No especificado,false"]


JOBS = "SELECT code, label FROM categories WHERE variable = 'JOB'"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT count(*) FROM PERSON", "7"),
        ("SELECT KIND, count(*) FROM PERSON JOIN HOME USING (home_key) GROUP BY 1", "1,6 2,1"),
        (
            "SELECT home_key, count(SEX) FROM HOME LEFT JOIN PERSON USING (home_key) GROUP BY 1",
            "01:1,3 01:2,1 02:1,2 02:2,0 03:1,1",
        ),
        ("SELECT COAST, count(*) FROM PERSON JOIN TOWN USING (XTOWN) GROUP BY ALL", "0,2 1,5"),
        (
            "SELECT a.AGE, b.AGE FROM PERSON a JOIN PERSON b USING (home_key) WHERE a.AGE > b.AGE",
            "28,3 30,3 30,28",
        ),
        (
            "WITH p AS (FROM PERSON) SELECT AGE FROM p WHERE AGE > (SELECT avg(AGE) FROM p)",
            "70 120",
        ),
        ("SELECT DISTINCT max(AGE) OVER (PARTITION BY home_key) FROM PERSON", "30 70 120"),
        ("PIVOT PERSON ON SEX_label USING count(*) GROUP BY XTOWN", "01,2,2 02,1,1 03,1,0"),
        ("SELECT max FROM (SUMMARIZE PERSON) WHERE column_name = 'AGE'", "120"),
        ("SELECT column_name FROM (DESCRIBE TOWN) OFFSET 3", "home_count person_count"),
        (f"SELECT label FROM PERSON JOIN ({JOBS}) ON code = JOB", "Farmer Other Other"),
        ("SELECT type FROM variables WHERE entity = 'HOME'", "int32 double"),
        ("SELECT AGE FROM PERSON WHERE XTOWN = '02' OR XTOWN = '03'", "30 30 120"),
        ("SELECT AGE FROM PERSON WHERE XTOWN IN ('3', '01') AND SEX = 1", "30 70"),
        ("SELECT count(*) FROM PERSON WHERE XTOWN = '2'", "0"),
        ("SELECT max(TOWN_person_count) FROM HOME", "4"),
        # The query's own name comes before our column of that name, unless it needs ours.
        ("SELECT AGE > 29 AS age_label, count(*) FROM PERSON GROUP BY age_label", "false,2 true,5"),
        ("SELECT max(SEX_label) AS SEX_label FROM PERSON", "Male"),
        ("CREATE MACRO old(n) AS n > 64; SELECT count(*) FROM PERSON WHERE old(AGE);", "2"),
        ("SELECT SEX FROM PERSON GROUP BY SEX ORDER BY SEX DESC", "2 1"),
        ("FROM (SELECT DISTINCT SEX FROM PERSON ORDER BY SEX DESC)", "2 1"),
        ("SELECT 2 UNION ALL SELECT 1", "2 1"),
        ("SELECT AGE FROM PERSON WHERE AGE < 0", ""),
    ],
)
def test_natural_sql(source, query, expected):
    assert lines(source, query) == expected.split()


OLD = "(SELECT hogar_key FROM PERSONA WHERE EDAD > 80)"
ON_NUMBERS = [
    "SELECT AGUA, count(*) FROM PERSONA JOIN HOGAR USING (hogar_key) GROUP BY ALL ORDER BY ALL",
    "SELECT count(p.persona_key), count(DISTINCT v.vivienda_key) FROM VIVIENDA v "
    "LEFT JOIN PERSONA p ON p.vivienda_key = v.vivienda_key",
    "WITH h AS (SELECT hogar_key, sum(EDAD) n FROM PERSONA GROUP BY 1) SELECT max(n) FROM h",
    f"SELECT count(*) FROM HOGAR WHERE hogar_key IN {OLD}",
    "SELECT count(*) FROM HOGAR h WHERE EXISTS (FROM PERSONA p WHERE p.persona_key = h.hogar_key)",
]
ON_TEXTS = [
    "SELECT max(hogar_key) FROM HOGAR",
    f"SELECT * FROM {OLD}",
    f"SELECT max(k) FROM {OLD} t(k)",
    f"SELECT t::VARCHAR FROM {OLD} t",
    f"SELECT #1 FROM {OLD}",
    f"SELECT max(COLUMNS(*)) FROM {OLD}",
    f"SELECT ({OLD[1:-1]} LIMIT 1)",
    f"SELECT '061471101:1' IN {OLD}",
    "SELECT max(k) FROM (SELECT hogar_key AS k FROM HOGAR)",
    "WITH t(k) AS (SELECT hogar_key FROM HOGAR) SELECT max(k) FROM t",
    "SELECT CUARTOS FROM HOGAR ORDER BY hogar_key LIMIT 9",
    "SELECT CUARTOS FROM (SELECT hogar_key, CUARTOS FROM HOGAR ORDER BY 1 LIMIT 9)",
    "SELECT count(*) FROM HOGAR WHERE hogar_key = '061471101:1'",
    "SELECT count(*) FROM HOGAR JOIN (SELECT '061471101:1' AS hogar_key) USING (hogar_key)",
    "SELECT count(*) FROM HOGAR JOIN 'chosen.csv' USING (hogar_key)",
    f"SELECT max(k) FROM (SELECT '' k UNION ALL {OLD})",
]


@pytest.mark.parametrize("query", ON_NUMBERS + ON_TEXTS)
def test_keys_are_numbers_only_where_that_cannot_show(demo_run, query, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chosen.csv").write_text("hogar_key\n061471101:1\n")
    decide, decisions = sql_result.only_matches_keys, []

    def watched(*arguments):
        decisions.append(decide(*arguments))
        return decisions[-1]

    monkeypatch.setattr(sql_result, "only_matches_keys", watched)
    found = lines(demo_run, query)
    assert decisions == [query in ON_NUMBERS]
    monkeypatch.setattr(sql_result, "only_matches_keys", lambda *arguments: False)
    assert found == lines(demo_run, query)


def test_what_cannot_fit_in_memory_is_refused(demo, monkeypatch):
    monkeypatch.setattr(sql_result, "_MEMORY", "40MB")
    assert "neither in memory" in error(demo, "SELECT len(list(n)) FROM range(20000000) t(n)")


def test_many_rows_are_streamed_as_they_come(demo, monkeypatch):
    monkeypatch.setattr(sql_result, "_MAX_SORTED_ROWS", 10)
    monkeypatch.setattr(sql_result, "_FETCHED_ROWS", 7)
    monkeypatch.setattr("rxdb_extractor.query.scan._MAX_BATCH_ROWS", 50)
    keys = open_database(demo).table("PERSONA", "persona_key")[0].to_pylist()
    assert lines(demo, "SELECT persona_key FROM PERSONA") == keys
    assert lines(demo, "SELECT persona_key FROM PERSONA LIMIT 2") == keys[:2]
    assert sorted(lines(demo, "SELECT DISTINCT persona_key FROM PERSONA")) == sorted(keys)


def test_only_the_files_that_the_query_uses_are_read(survey, tmp_path, own_survey_run):
    database = shutil.copytree(survey.parent, tmp_path / "db") / survey.name
    (database.parent / "person_age.rbf").unlink()
    assert lines(database, "SELECT sum(SEX) FROM (SELECT * FROM PERSON)") == ["11"]
    assert "person_age.rbf" in error(database, "SELECT sum(AGE) FROM PERSON")
    (database.parent / "person.ptr").unlink()
    assert lines(database, "SELECT sum(KIND) FROM HOME") == ["7"]
    assert "person.ptr" in error(database, "SELECT count(*) FROM PERSON")
    (own_survey_run / "town=01" / "person.parquet").unlink()
    assert lines(own_survey_run, "SELECT sum(AGE) FROM PERSON WHERE XTOWN = '02'") == ["60"]


@pytest.mark.parametrize("query", ["SELECT count(*) FROM PERSON", "PIVOT PERSON ON SEX"])
def test_a_file_that_lost_rows_stops_the_query(own_survey_run, query):
    path = own_survey_run / "town=01" / "person.parquet"
    pq.write_table(read_file(path).slice(1), path)
    assert error(own_survey_run, query) == call("tabulate", own_survey_run, "PERSON").error


def test_a_partial_run_says_so_and_lists_only_its_areas(survey, own_survey_run, tmp_path):
    third = shutil.copytree(own_survey_run / "town=03", tmp_path / "third")
    rxdb("extract-many", survey, "--output-root", own_survey_run, "--limit", 2)
    shutil.copytree(third, own_survey_run / "town=03", dirs_exist_ok=True)
    query = "SELECT XTOWN, count(SEX) FROM TOWN LEFT JOIN PERSON USING (XTOWN) GROUP BY 1"
    result = call("sql", own_survey_run, query)
    assert result.stdout.split()[1:] == ["01,4", "02,2"]
    assert "PARTIAL" in result.stderr


def test_a_weight_that_is_not_used_is_named(survey):
    assert "sum(HOME_WEIGHT)" in call("sql", survey, "SELECT count(*) FROM PERSON").stderr
    result = call("sql", survey, "SELECT sum(HOME_WEIGHT) FROM PERSON")
    assert (result.stdout.split()[1], result.stderr) == ("27.5", "")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC 1", 'syntax error at or near "SELEC"'),
        ("SELECT AGES FROM ITEM", 'Candidate bindings: "AGE"'),
        ("SELECT csot FROM ITEM", "COST is a variable of ITEM"),
        ("SELECT IDTOWN FROM ITEM", "as TOWN_IDTOWN"),
        ("SELECT item_count FROM ITEM", "not found"),
        ("FROM ITEMS", "Did you mean ITEM?"),
        ("FROM statement", "does not exist"),
        ("FROM 'absent.csv'", "absent.csv"),
        ("SELECT regexp_matches(NAME, '(') FROM ITEM", "missing )"),
        ("SELECT NAME::INT FROM ITEM", "Conversion Error near `SELECT NAME::INT"),
        ("CREATE TABLE t AS SELECT NAME::DATE FROM ITEM; FROM t", "Conversion Error"),
        ("PIVOT ITEM ON NAME::INT", "Conversion Error"),
        ("SELECT error(NAME) FROM ITEM", "may quote a record"),
        ("SELECT strptime(NAME, '%Y') FROM ITEM", "may quote a record"),
        ("SELECT regexp_matches('a', NAME || '(') FROM ITEM", "may quote a record"),
        ("SELECT 1; SELECT 2", "one SELECT at a time"),
        ("-- nothing", "give a SELECT"),
        ("SELECT '\udcff'", "UTF-8"),
    ],
)
def test_a_mistake_is_explained_without_a_record(items, query, message):
    found = error(items, query)
    assert message in found
    assert "Zoraida" not in found


def test_a_late_mistake_quotes_no_record_either(items):
    late = "SELECT (CASE WHEN n < 3000000 THEN '1' ELSE (SELECT max(NAME) FROM ITEM) END)::INT"
    with pytest.raises(RxdbError, match="Conversion Error") as raised:
        open_database(items).sql(f"{late} FROM range(3000001) t(n)")
    assert "Zoraida" not in str(raised.value)


@pytest.mark.parametrize(
    "query",
    [
        "COPY ITEM TO 'out.csv'",
        "WITH saved AS (COPY ITEM TO 'out.csv') SELECT 1",
        "EXPORT DATABASE 'out'",
        "EXPLAIN ANALYZE LOAD json",
        "ATTACH 'out.db'; SELECT 1",
        "SET threads = 1; SELECT 1",
        "LOAD json; SELECT 1",
    ],
)
def test_a_query_only_reads(items, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "may only read" in error(items, query)
    assert list(tmp_path.iterdir()) == []


def test_no_extension_is_fetched_or_loaded(items):
    settings = (
        f"current_setting('{name}_known_extensions')" for name in ("autoinstall", "autoload")
    )
    assert lines(items, f"SELECT {', '.join(settings)}") == ["false,false"]
    assert "No extension is installed or loaded" in error(items, "SELECT stem('rows', 'english')")


KINDS = (
    "SELECT DATE '2022-05-18' AS day, 1.50 AS price, [1, 2] AS list, -5 AS n, '=1' AS n, "
    "sum(n) * 1000000000000 AS big, 12345678901.25::DOUBLE AS real, NULL AS nothing, "
    "2022 AS year, 'nan'::DOUBLE AS nan FROM range(5) t(n)"
)


def test_every_kind_of_value_prints(items, monkeypatch):
    assert call("sql", items, KINDS).stdout.splitlines() == [
        "day,price,list,n,n_1,big,real,nothing,year,nan",
        '2022-05-18,1.50,"[1, 2]",-5,\'=1,10000000000000,12345678901.25,,2022,nan',
    ]
    document = json.loads(call("sql", items, KINDS, "--json").stdout, parse_constant=pytest.fail)
    assert [document["rows"][0][name] for name in document["columns"]] == [
        *("2022-05-18", 1.5, "[1, 2]", -5, "=1", 10**13, 12345678901.25, None, 2022, "nan")
    ]
    monkeypatch.setattr("rxdb_extractor.cli.output.wants_summary", lambda args: True)
    assert lines(items, "SELECT 2022, 1234::BIGINT, 0.125")[0].split() == ["2022", "1,234", "0.125"]


def test_large_floats_are_written_out(items):
    numbers = ["10000000000", "-12345678901.234568", "9000000000000000000", "1e+20", "0.5", "100"]
    listed = ", ".join(f"'{number}'::DOUBLE" for number in numbers)
    assert lines(items, f"SELECT unnest([{listed}, NULL])") == [*numbers, '""']


def test_ctrl_c_ends_a_long_join(demo, request):
    # A shell's background job ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    query = "FROM PERSONA a, PERSONA b, PERSONA c WHERE (a.EDAD * b.EDAD + c.EDAD) = -c.XPID"
    threading.Timer(1, _thread.interrupt_main).start()
    assert call("sql", demo, query).code == 130


def test_python_gives_a_frame(items, survey_run):
    frame = open_database(items).sql(KINDS)
    assert [frame[name].dtype for name in ("price", "big")] == ["float64", "int64"]
    assert list(frame["list"][0]) == [1, 2]
    assert open_database(items).sql("FROM ITEM")["AGE"].dtype == "Int32"
    assert open_database(items).sql("SELECT AGE, NAME FROM ITEM WHERE false").shape == (0, 2)
    with pytest.warns(UserWarning, match="NOT WEIGHTED"):
        frame = open_run(survey_run).sql("SELECT XTOWN, count(*) AS n FROM HOME GROUP BY 1")
    assert frame.to_dict("list") == {"XTOWN": ["01", "02", "03"], "n": [2, 2, 1]}


@pytest.mark.windows
def test_a_query_can_come_from_a_file(survey):
    query = "\ufeff-- ¿Cuántos?\r\nSELECT count(*)\r\nFROM PERSON WHERE NOTE = 'año';\r\n"
    assert rxdb("sql", survey, "-", input=query).stdout.split()[1:] == ["1"]


@pytest.mark.parametrize("opener", [open_database, open_run])
def test_the_recipes(opener, demo, demo_run, tmp_path, monkeypatch):
    page = (REPOSITORY / "docs" / "tables.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "map.csv").write_text(re.search(r"`map.csv`:\n\n```csv\n(.*?)```", page, re.S)[1])
    census = opener(demo if opener is open_database else demo_run)
    sizes, heads, ratios, crowding, mapped = map(
        census.sql, re.findall(r"```sql\n(.*?)```", page, re.S)
    )
    dwellings, homes, persons = (
        read_entity(demo_run, name).to_pandas() for name in ("VIVIENDA", "HOGAR", "PERSONA")
    )
    residents = dwellings["vivienda_key"].map(persons["vivienda_key"].value_counts()).fillna(0)
    assert dict(sizes.values.tolist()) == dict(residents.value_counts())
    assert sizes["persons"][0] == 0
    head = persons[persons["PARENTESCO"] == 1].set_index("hogar_key")["SEXO"]
    under_heads = persons[persons["EDAD"] < 15]["hogar_key"].map(head).value_counts()
    assert heads.values.tolist() == [["Female", under_heads[1]], ["Male", under_heads[2]]]
    for row, (code, own) in zip(ratios.itertuples(), persons.groupby("XDPTO"), strict=True):
        sexes, working = own["SEXO"].value_counts(), own["EDAD"].between(15, 64).sum()
        assert code == row.XDPTO
        assert row.men_per_100_women == pytest.approx(100 * sexes[2] / sexes[1], abs=0.05)
        assert row.dependency == pytest.approx(100 * (len(own) - working) / working, abs=0.05)
    is_crowded = homes["hogar_key"].map(persons["hogar_key"].value_counts()) > 3 * homes["CUARTOS"]
    assert crowding["overcrowded"].tolist() == is_crowded.groupby(homes["XPROV"]).sum().tolist()
    counts = persons["XDPTO"].value_counts()
    assert mapped["persona_count"].tolist()[:2] == [counts[code] for code in mapped["REDCODE"][:2]]
    assert mapped["persona_count"].isna().tolist() == [False, False, True]
