"""Official figures that a run has to meet."""

import pytest

from support.commands import refusal, rxdb, snakemake
from support.outputs import extracted_since, load, slice_stamps

HEADER = "entity,where,expected,weight\n"


@pytest.fixture
def check(survey, own_survey_run, tmp_path):
    """Runs the survey again under these controls."""

    def run(content, *flags, **options):
        path = tmp_path / "controls.csv"
        path.write_bytes(content if isinstance(content, bytes) else (HEADER + content).encode())
        arguments = ("--output-root", own_survey_run, "--controls", path, *flags)
        return rxdb("extract-many", survey, *arguments, **options)

    return run


def results(root):
    return [(c["status"], c["observed"]) for c in load(root / "controls.json")["controls"]]


def test_counts_weights_ancestors_and_areas(check, own_survey_run):
    controls = {
        "PERSON,,7,": 7,
        "person,SEX=2 AGE=0..29,2,": 2,
        "PERSON,HOME.KIND=1 COAST=1,4,": 4,
        "PERSON,XTOWN=2,2,": 2,
        "PERSON,JOB=not_applicable,1,": 1,
        "PERSON,AGE=99,0,": 0,
        "HOME,,18.5,WEIGHT": 18.5,
        "PERSON,SEX=2,14,WEIGHT": 13.5,
        "TOWN,COAST=1,2,": 2,
    }
    assert check("\n".join(controls)).json["controls"] == {"passed": 9, "not_judged": 0}
    assert results(own_survey_run) == [("pass", observed) for observed in controls.values()]


def test_a_miss_fails_the_run_and_a_correction_extracts_nothing(check, own_survey_run):
    stamps = slice_stamps(own_survey_run)
    message = check("HOME,,5,\nPERSON,SEX=1,4,", expect=2).error
    assert "line 3: PERSON SEX=1 expects 4 and has 3" in message
    assert results(own_survey_run) == [("pass", 5), ("fail", 3)]
    assert not (own_survey_run / "run-manifest.json").exists()
    assert check("HOME,,5,\nPERSON,SEX=1,3,").json["skipped"] == 3
    assert extracted_since(own_survey_run, stamps) == []
    assert rxdb("verify", own_survey_run).json["status"] == "pass"


def test_a_partial_run_judges_only_what_it_covers(check, own_survey_run):
    controls = "PERSON,XTOWN=01,4,\nPERSON,COAST=0,2,\nPERSON,SEX=1,3,\nPERSON,XTOWN=03,0,"
    assert check(controls, "--limit", 2).json["controls"] == {"passed": 2, "not_judged": 2}
    assert results(own_survey_run) == [("pass", 4), ("pass", 2), *[("not_judged", None)] * 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_controls_as_a_spreadsheet_saves_them(check, own_survey_run, encoding):
    lines = ["Cifras del año;;;", ";;;", " Entity ;Where;EXPECTED;Nota", "PERSON;NOTE=año;1;sí", ""]
    check("\r\n".join(lines).encode(encoding))
    assert results(own_survey_run) == [("pass", 1)]


@pytest.mark.parametrize(
    ("control", "problem"),
    [
        ("PERSONS,,7,", "Did you mean PERSON"),
        ("PERSON,SEXO=1,7,", "Did you mean SEX"),
        ("PERSON,XTOWN=04,7,", "names no area"),
        ("PERSON,XTOWN=6.1E+07,7,", "scientific notation"),
        ("PERSON,,,", "is not a number"),
        ("PERSON,,1.500,WEIGHT", "is ambiguous"),
    ],
)
def test_a_bad_control_is_refused_before_any_work(survey, tmp_path, control, problem):
    (tmp_path / "controls.csv").write_text(HEADER + control)
    flags = ("--controls", tmp_path / "controls.csv", "--output-root", tmp_path / "out")
    message = refusal("extract-many", survey, *flags)
    assert "controls.csv, line 2" in message
    assert problem in message
    assert not (tmp_path / "out").exists()


def test_redatams_own_figures(miranda, tmp_path):
    controls = [
        "VIVIEN,XCOMUNA=5 TIPOVI=1,4686",
        'PERSON,SEXO=1 EDAD=0..14,"9,454"',
        "PERSON,,52189",
    ]
    (tmp_path / "controls.csv").write_text("\n".join(["entity,where,expected", *controls]))
    result = snakemake(tmp_path, database=miranda, controls="controls.csv")
    assert "Controls: 3 met, 0 not judged" in result.stderr
