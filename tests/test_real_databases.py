"""Figures that Redatam itself computed, reproduced from the Parquet files."""

from collections import Counter

import pytest

from support.commands import refusal, rxdb
from support.contained import call
from support.outputs import load, read_entity, read_file

MIRANDA_ROWS = {
    "DISTRITO": 43,
    "AREA": 67,
    "MANZAN": 1170,
    "VIVIEN": 13919,
    "PERSON": 52189,
    "EDUCAC": 69,
    "TENSENAN": 78,
    "CURSOS": 3702,
    "ZONA90": 51,
    "SECTOR": 422,
    "VIVIEN90": 504,
    "PERSON90": 2102,
    "AGROSEGM": 70,
    "AGROESTB": 213,
    "AGMAESTR": 3753,
    "AGENCPR": 1702,
}


def values(root, entity, column):
    return read_entity(root, entity)[column].to_pylist()


def test_every_entity_of_nueva_miranda_is_extracted(miranda_run):
    assert {name: len(read_entity(miranda_run, name)) for name in MIRANDA_ROWS} == MIRANDA_ROWS
    comunas = read_file(miranda_run / "areas" / "comuna.parquet").to_pydict()
    assert comunas["XCOMUNA"] == ["5", "6", "7", "8", "9"]
    assert sum(comunas["person_count"]) == 52189
    manifest = load(miranda_run / "run-manifest.json")
    assert manifest["complete"] is True
    assert manifest["left_out"] == {"entities": [], "variables": []}


@pytest.mark.parametrize(
    ("entity", "variable", "first_code", "counts"),
    [
        ("PERSON", "SEXO", 1, [26834, 25355]),
        # Those under 15 have the code 0.
        ("PERSON", "ECIVIL", 0, [9454 + 8511, 16789, 1346, 13676, 1781, 610, 22]),
        ("PERSON", "ALFAB", 0, [35338, 8413, 8438]),
        ("VIVIEN", "TIPOVI", 1, [12319, 99, 1131, 18, 13, 192, 16, 53, 12, 18, 26, 18, 4]),
    ],
)
def test_frequencies_equal_redatams(miranda_run, entity, variable, first_code, counts):
    found = Counter(value for value in values(miranda_run, entity, variable) if value is not None)
    assert found == dict(enumerate(counts, first_code))


def test_age_by_sex_equals_redatams(miranda_run):
    ages, sexes = (values(miranda_run, "PERSON", name) for name in ("EDAD", "SEXO"))
    found = Counter((sex, (age >= 15) + (age >= 65)) for age, sex in zip(ages, sexes, strict=True))
    assert [found[1, group] for group in range(3)] == [9454, 15760, 1620]
    assert [found[2, group] for group in range(3)] == [8511, 15126, 1718]
    assert ages.count(0) == 1290


def test_codes_inside_a_range_are_named_with_their_treatment(miranda, miranda_run):
    for document in (rxdb("inspect", miranda).json, load(miranda_run / "run-manifest.json")):
        notes = {(n["variable"], n["code"]): n["treated_as"] for n in document["in_range_codes"]}
        assert notes["PERSON.CURSO", 0] == "value"
        assert notes["PERSON.CURSO", 10] == "not_applicable"
        assert {notes["PERSON.NHIJOS", 98], notes["PERSON.NHIJOS", 99]} == {
            "missing",
            "not_applicable",
        }
    courses = set(values(miranda_run, "PERSON", "CURSO"))
    assert 0 in courses
    assert 10 not in courses


def test_a_finer_selection_names_the_entities_that_it_leaves_out(miranda, tmp_path):
    result = rxdb(
        *("extract-many", miranda, "--output-root", tmp_path),
        *("--selection-entity", "manzan", "--limit", 3, "--shard-size", 3),
    )
    left_out = {item["entity"] for item in result.json["left_out"]["entities"]}
    assert left_out == {
        *("ZONA90", "SECTOR", "VIVIEN90", "PERSON90"),
        *("AGROSEGM", "AGROESTB", "AGMAESTR", "AGENCPR"),
    }
    assert all(f"Leaving out {entity}" in result.stderr for entity in left_out)
    assert values(tmp_path, "PERSON", "person_key")[0] == "501101001:1"


@pytest.mark.parametrize(
    ("dictionaries", "code", "table", "check"),
    [
        (
            ["uruguay-mini/uru2011mini.dic", "uruguay-mini/uru2011mini.dicx"],
            "all",
            "sexo",
            lambda rows: sum(rows["CUENTA"]) == 3285877,
        ),
        (
            ["galapagos/cg15.dic", "galapagos/cg15.dicX"],
            "20",
            "zona",
            lambda rows: (
                len(rows["XZONA"]) == 12 and rows["XZONA"][::11] == ["20015001", "20035201"]
            ),
        ),
    ],
)
def test_dic_and_dicx_give_equal_tables(real_data, tmp_path, dictionaries, code, table, check):
    slices = []
    for number, name in enumerate(dictionaries):
        folder = tmp_path / str(number)
        rxdb("extract", real_data / name, "--selection-code", code, "--output", folder)
        slices.append({path.stem: read_file(path) for path in folder.glob("*.parquet")})
    assert slices[0] == slices[1]
    assert check(slices[0][table].to_pydict())


@pytest.mark.parametrize(
    ("name", "variables", "scope"),
    [
        ("CE11.dicX", 173, "SECTOR"),
        ("CPVPER2017D.dicX", 127, "DISTRITO"),
        ("cpv2018gtm-cde.dicx", 144, "MUPIO"),
    ],
)
def test_national_dictionaries_inspect_without_their_data(real_data, name, variables, scope):
    path = real_data / "dictionaries" / name
    description = rxdb("inspect", path).json
    entities = description["database"]["entities"]
    assert sum(len(entity["variables"]) for entity in entities) == variables
    assert len(description["absent_files"]) == variables + len(entities) - 1
    assert rxdb("inspect", path, "--emit-profile").json["identity_scope"] == scope
    assert description["absent_files"][0] in refusal("partitions", path)


# Model-labelled, from the value labels of every variable.
NO_ANSWER_CODES = {
    "CE11.dicX": dict.fromkeys(("P36", "P36H", "P36M", "P36NSN", "P37"), (98, 99))
    | {"P37NSN": (99,)},
    "cpv2018gtm-cde.dicx": dict.fromkeys(("PCP10_D", "PCP38_C", "PEI5"), (9999,))
    | dict.fromkeys(("PCP35_A", "PCP35_B", "PCP35_C", "PCP37", "PCP38_A"), (99,)),
    "CPVPER2017D.dicX": {},
}
LABELLED_QUANTITIES = {
    "CPVPER2017D.dicX": {"C2P7A", "C2P7B", "C2P7C", "C2P12", "HNROHOG", "C3P3A", "C5P41"}
    | {"C5P41M", "C5P13GRA", "C5P27", "C5P28"}
}


@pytest.mark.parametrize("name", NO_ANSWER_CODES)
def test_what_the_codes_of_a_census_mean(real_data, name):
    found = rxdb("variables", real_data / "dictionaries" / name).json["variables"]
    codes = {v["name"]: tuple(v["no_answer_codes"]) for v in found if v["no_answer_codes"]}
    assert codes == NO_ANSWER_CODES[name]
    quantities = {v["name"] for v in found if v["category_count"] > 1 and not v["categorical"]}
    assert quantities - codes.keys() == LABELLED_QUANTITIES.get(name, set())


def sql_lines(source, query):
    return call("sql", source, query).stdout.splitlines()[1:]


def per_dwelling(condition):
    return (
        f"SELECT count(*) FROM (SELECT count(*) FILTER ({condition}) AS n "
        "FROM VIVIEN LEFT JOIN PERSON USING (vivien_key) GROUP BY vivien_key) GROUP BY n ORDER BY n"
    )


@pytest.mark.parametrize("name", ["miranda", "miranda_run"])
@pytest.mark.parametrize(
    ("query", "published"),
    [
        (
            " UNION ALL ".join(f"SELECT count(*) FROM {entity}" for entity in MIRANDA_ROWS),
            " ".join(map(str, MIRANDA_ROWS.values())),
        ),
        ("SELECT XCOMUNA FROM COMUNA", "5 6 7 8 9"),
        (per_dwelling("PARENT = 1"), "2544 11375"),
        (per_dwelling("PARENT = 4 AND EDAD < 15"), "7936 2137 1944 1103 489 207 51 34 10 4 4"),
        (
            "SELECT SEXO, count(*) FROM VIVIEN JOIN PERSON USING (vivien_key) WHERE PARENT = 1 "
            "GROUP BY SEXO",
            "1,8975 2,2400",
        ),
        (
            "SELECT (countif(SEXO = 1) / countif(SEXO = 2))::DECIMAL(3, 2) FROM PERSON "
            "GROUP BY XCOMUNA ORDER BY XCOMUNA",
            "0.98 1.22 1.05 1.10 1.17",
        ),
        (
            "SELECT count(*) FROM VIVIEN WHERE (ADMAYOR = 1) = "
            "(vivien_key IN (SELECT vivien_key FROM PERSON WHERE EDAD >= 65))",
            "13919",
        ),
    ],
    ids=["rows", "comunas", "heads", "children", "head's sex", "sex ratio", "ADMAYOR"],
)
def test_one_query_gives_each_result(request, name, query, published):
    assert sql_lines(request.getfixturevalue(name), query) == published.split()


@pytest.mark.parametrize(
    ("path", "query", "known"),
    [
        ("uruguay-mini/uru2011mini.dic", "SELECT sum(CUENTA) FROM SEXO", "3285877"),
        (
            "galapagos/cg15.dicX",
            "SELECT count(*), min(XZONA), max(XZONA) FROM ZONA",
            "12,20015001,20035201",
        ),
    ],
)
def test_one_query_on_the_other_databases(real_data, tmp_path, path, query, known):
    rxdb("extract-many", real_data / path, "--output-root", tmp_path / "root")
    assert sql_lines(real_data / path, query) == sql_lines(tmp_path / "root", query) == [known]
