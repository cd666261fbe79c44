"""`rxdb qualify`, on a sound stand-in and on faulty ones."""

import pytest

from engine.standin.install import behaving
from support.commands import rxdb


def outcomes(report, status):
    return [check for check in report["checks"] if check["status"] == status]


def test_a_sound_library_passes_every_check(ways):
    report = rxdb("qualify", *ways["library"], env=behaving(weights=False)).json
    assert len(outcomes(report, "pass")) == len(report["checks"]) > 8
    assert report["capabilities"]["cmpcode"] is True


def test_what_an_old_bridge_cannot_do_is_not_passed(ways):
    report = rxdb(*ways["persistent"], "qualify", env=behaving(version="1.1.0")).json
    names = [check["name"].split(" in ")[0] for check in outcomes(report, "unavailable")]
    assert names == ["list of areas", "numbers restart", "a database with a weight"]
    assert "applies a declared weight" in outcomes(report, "unavailable")[-1]["differences"][0]


def test_processes_that_block_each_other_fail_just_that_check(ways, tmp_path):
    environment = behaving(exclusive=tmp_path / "lock")
    report = rxdb("qualify", *ways["library"], env=environment, expect=1).json
    (failed,) = outcomes(report, "fail")
    assert failed["name"] == "two processes at once"
    assert "use one core" in failed["differences"][0]


@pytest.mark.parametrize(
    ("behaviour", "difference"),
    [
        ({"restarts": False}, "sequences run from 1 in each RADIO"),
        ({"fault": "unknown_mask", "when": "HOGAR.TOTPERS"}, "HOGAR.TOTPERS: values differ (1)"),
        ({"fault": "compile_error", "when": "RADIO.RADIO"}, "refuses this program"),
        ({"lacks": "freq"}, "the engine lacks freq"),
    ],
)
def test_each_difference_is_reported(ways, behaviour, difference):
    way = ways["library" if behaviour.get("when") == "RADIO.RADIO" else "persistent"]
    report = rxdb("qualify", *way, env=behaving(**behaviour), expect=1).json
    assert any(difference in text for c in outcomes(report, "fail") for text in c["differences"])
