"""A misbehaving stand-in gives a clear error, no slice and no process left behind."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest
from filelock import FileLock

from engine.standin.install import BRIDGE_SCRIPT, behaving
from support.commands import RXDB, refusal, rxdb
from support.databases import Var, build, town
from support.outputs import load

IDENTITY, BATCH, COUNT = "FREQ HOGAR.XHID BY HOGAR.XVID", "HOGAR.TENENCIA", "FREQ HOGAR.XONE"

# Long enough for the stand-in to start, which is slow under Wine.
TIMEOUT = 20 if sys.platform == "win32" else 5


def on_windows_too(*values):
    return pytest.param(*values, marks=pytest.mark.windows)


def journal_of(tmp_path):
    path = tmp_path / "journal"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_nothing_left(tmp_path):
    pids = {pid for entry in journal_of(tmp_path) for pid in (entry["pid"], entry["parent"])}
    assert pids
    wait_until(lambda: not any(map(is_alive, pids)))
    assert not list(tmp_path.glob("slice/*.parquet"))


@pytest.mark.parametrize("way", ["library", "persistent"])
@pytest.mark.parametrize(
    ("fault", "when", "rule"),
    [
        ("null_mask", BATCH, "margins are removed by mask"),
        ("null_id", BATCH, "structural dimensions are concrete"),
        ("duplicate", BATCH, "no duplicate record ID"),
        ("perturbed", IDENTITY, "count == 1"),
        ("perturbed", BATCH, "count == 1"),
        ("suppressed", BATCH, "batches have equal key sets"),
        ("other_id", BATCH, "batches have equal key sets"),
        ("fractional_id", IDENTITY, "sequences are exact positive integers"),
        ("zero_id", IDENTITY, "sequences are exact positive integers"),
        ("other_id", IDENTITY, "sequences run from 1 in each RADIO"),
        ("other_area", "FREQ VIVIENDA.XPROV", "records lie in the selected area"),
        ("null_value", "HOGAR.TOTPERS", "valid cells have a value"),
        ("fractional_value", "HOGAR.TOTPERS", "values are of their variable's type"),
    ],
)
def test_a_broken_invariant_names_area_entity_and_rule(extract, tmp_path, way, fault, when, rule):
    message = extract(way=way, fault=fault, when=when, expect=2).error
    entity = "VIVIENDA" if "VIVIENDA" in when else "HOGAR"
    assert f"RADIO '061471101', entity {entity}: the rule '{rule}' is broken" in message
    assert "987" not in message.split("the rule")[1]
    assert not list(tmp_path.glob("slice/*.parquet"))


def test_the_source_count_is_independent(extract, tmp_path):
    """The last person is suppressed in every table of records, so those agree with each other."""
    extract(fault="suppressed", when="FREQ PERSONA.XPID", expect=1)
    checks = load(tmp_path / "slice" / "validation.json")["checks"]
    failed = [(c["name"], c["observed"], c["expected"]) for c in checks if not c["passed"]]
    assert failed == [("source_count:PERSONA", 136, 137)]


@pytest.mark.parametrize(
    ("way", "fault", "expected"),
    [
        on_windows_too("library", "crash", "It said: the stand-in is about to crash"),
        on_windows_too("library", "hang", "and was stopped. It said: the stand-in is about to"),
        ("library", "compile_error", "E1001 at line 2, column 1 (SELECTION RADIO"),
        ("library", "warning", "warning W2001 at line 1"),
        ("library", "garbled", "garbled output: 1 whole rows of the 2 announced"),
        ("library", "shapeless", "where one table of 4 columns is expected"),
        ("library", "unknown_type", "a cell is of the unknown type 9"),
        ("persistent", "crash", "crashed (Killed). It said: the stand-in is about to crash"),
        on_windows_too("persistent", "hang", "gave no reply in"),
        ("persistent", "orphan", "crashed (Killed)"),
        ("persistent", "compile_error", "no table. It said: E1001: line 2:1 the stand-in"),
        ("one-shot", "compile_error", "no table. It said: E1001: line 2:1 the stand-in"),
        ("persistent", "warning", "the stand-in doubts"),
        ("persistent", "garbled", "bytes that are not a JSON object. Only"),
        ("persistent", "chatter", "beginning 'Loading the stand-in'"),
        ("persistent", "shapeless", "is not `rows` with `mask_fields`"),
        ("persistent", "protocol", "speaks protocol '2'"),
        on_windows_too("one-shot", "exit", "exited with 3. It said: the stand-in is about to exit"),
        ("one-shot", "hang", f"no reply in {TIMEOUT} s"),
        ("one-shot", "garbled", "garbled"),
    ],
)
def test_a_failing_engine_is_reported_and_ended(extract, tmp_path, way, fault, expected):
    behaviour = {"fault": fault, "when": COUNT, "journal": tmp_path / "journal"}
    timeout = ("--bridge-timeout", TIMEOUT) if fault == "hang" else ()
    assert expected in extract(*timeout, way=way, expect=2, **behaviour).error
    assert_nothing_left(tmp_path)


@pytest.mark.windows
@pytest.mark.parametrize("way", ["library", "persistent"])
def test_the_engine_ends_with_a_killed_command(sealed, profile, ways, tmp_path, way):
    command = [*RXDB, "partitions" if way == "library" else "extract", sealed, *ways[way]]
    command += ["--profile", profile]
    if way != "library":
        command += ["--selection-code", "061471101", "--output", tmp_path / "slice"]
    environment = behaving(fault="hang", journal=tmp_path / "journal")
    environment["TMPDIR"] = str(tmp_path)
    # The stand-in is stuck once it has noted a program, and the bridge once it has a child.
    sign = "spc" if way == "library" else "hanging"
    with subprocess.Popen(list(map(str, command)), env=environment) as process:
        try:
            wait_until(lambda: any(sign in entry for entry in journal_of(tmp_path)))
        finally:
            process.kill()
    assert_nothing_left(tmp_path)


def test_a_compile_error_is_not_taken_for_an_empty_table(extract):
    result = extract(fault="compile_error", when="FREQ HOGAR", no_output=True, expect=2)
    assert "the stand-in refuses this program" in result.error


@pytest.mark.parametrize("way", ["library", "persistent"])
@pytest.mark.parametrize("weights", [[2, 3, 1], [1.5, 2.25, 10.0]])
def test_a_weight_is_named_as_the_cause(ways, tmp_path, way, weights):
    towns = town(Var("FACTOR", weights, "DBL", kind="REAL"))
    towns.children[0].weight = "FACTOR"
    database = build(tmp_path / "db" / "db.dicx", towns)
    flags = ("--selection-code", "01", "--output", tmp_path / "out")
    message = refusal("extract", database, *ways[way], *flags)
    assert "The likely cause is a weight" in message
    assert "disclosure" not in message


@pytest.mark.parametrize(("way", "waits"), [("library", 0), ("library", 1), ("persistent", 0)])
def test_a_dictionary_that_is_open_elsewhere_suggests_one_core(extract, tmp_path, way, waits):
    timeout = ("--bridge-timeout", TIMEOUT) if waits else ()
    with FileLock(tmp_path / "lock"):
        result = extract(*timeout, way=way, exclusive=tmp_path / "lock", waits=waits, expect=2)
    assert "use one core" in result.error


def test_the_librarys_process_is_replaced(sealed, profile, ways, tmp_path):
    command = ("extract-many", sealed, *ways["library"], "--profile", profile, "--batch-width", 1)
    command += ("--limit", 5, "--shard-size", 5, "--output-root", tmp_path / "out")
    assert rxdb(*command, env=behaving(journal=tmp_path / "journal")).json["completed"] == 5
    programs = Counter(entry["parent"] for entry in journal_of(tmp_path) if "spc" in entry)
    assert programs.total() > 100
    assert max(programs.values()) == 50


@pytest.mark.parametrize("code", ['06" OR RADIO == "1', "06\nFREQ PERSONA.EDAD", "06\\"])
def test_a_code_cannot_change_a_program(extract, tmp_path, code):
    message = extract(code=code, journal=tmp_path / "journal", expect=2).error
    assert "cannot enter a program" in message
    assert not any("spc" in entry for entry in journal_of(tmp_path))


def test_a_mistyped_code_is_not_an_empty_area(extract):
    assert "finds no RADIO with the code '61471101'" in extract(code="61471101", expect=2).error
    assert "The nearest are" in extract(way="library", code="061471199", expect=2).error


def test_a_profile_must_fit_the_engine(extract, profile, tmp_path):
    assert "lacks the capabilities number" in extract(lacks="number", expect=2).error
    wrong = load(profile)
    wrong["parent_map"] |= {"HOGAR": "RADIO", "VIVIENDA": "HOGAR", "PERSONA": "VIVIENDA"}
    for key in ("keys", "primary_key"):
        for entity in wrong["entities"]:
            del entity[key]
    (tmp_path / "wrong.json").write_text(json.dumps(wrong | {"foreign_keys": []}))
    flags = ("--profile", tmp_path / "wrong.json")
    assert "HOGAR is not on the branch of VIVIENDA" in extract(*flags, expect=2).error
    assert "parent_map: the parent of" in extract(*flags, parents=True, expect=2).error


@pytest.mark.windows
def test_with_no_engine_an_rxdb_says_how_to_get_one(sealed, library, tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("R_LIBS", "CONDA"))}
    environment |= dict.fromkeys(("HOME", "LOCALAPPDATA"), str(tmp_path))
    assert "install.packages('redatamx')" in refusal("inspect", sealed, env=environment)
    system = "win-library" if sys.platform == "win32" else "x86_64-pc-linux-gnu-library"
    installed = tmp_path / "R" / system / "4.5" / "redatamx" / "redengine"
    installed.mkdir(parents=True)
    shutil.copy(library, installed)
    described = rxdb("inspect", sealed, env=environment).json
    assert described["capabilities"]["redengine_version"] == "1.3.0"
    assert [entity["name"] for entity in described["database"]["entities"]][-1] == "PERSONA"


@pytest.mark.windows
def test_a_bridge_command_is_typed_as_in_the_systems_shell(sealed, tmp_path):
    folder = shutil.copytree(BRIDGE_SCRIPT.parent, tmp_path / "mi puente #1")
    for script in (BRIDGE_SCRIPT, f'"{folder / "bridge.py"}"'):
        described = rxdb("--bridge", f'"{sys.executable}" {script}', "inspect", sealed).json
        assert described["capabilities"]["source"] == "bridge"


def test_a_wrong_library_or_bridge_is_named(sealed, tmp_path):
    (tmp_path / "lib.so").write_text("not a library")
    assert "Set `engine_library`" in refusal(
        "inspect", sealed, "--engine-library", tmp_path / "lib.so"
    )
    assert "cannot be started" in refusal("--bridge", "no-such-bridge", "inspect", sealed)
