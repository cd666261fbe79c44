"""`rxdb qualify`, on a sound stand-in and on faulty ones."""

import pytest

from engine.standin.install import behaving
from support.commands import rxdb


def outcomes(report, status):
    return [check for check in report["checks"] if check["status"] == status]


def test_a_sound_library_passes_every_check(ways):
    report = rxdb("qualify", *ways["library"]).json
    assert len(outcomes(report, "pass")) == len(report["checks"]) > 8
    assert report["capabilities"]["cmpcode"] is True


def test_what_an_old_bridge_cannot_do_is_not_passed(ways):
    report = rxdb(*ways["persistent"], "qualify", env=behaving(version="1.1.0")).json
    names = [check["name"].split(" in ")[0] for check in outcomes(report, "unavailable")]
    assert names == ["list of areas", "numbers restart"]


@pytest.mark.parametrize(
    ("behaviour", "difference"),
    [
        ({"restarts": False}, "sequences run from 1 in each RADIO"),
        ({"fault": "unknown_mask", "when": "HOGAR.TOTPERS"}, "HOGAR.TOTPERS: values differ (1)"),
        ({"lacks": "freq"}, "the engine lacks freq"),
    ],
)
def test_each_difference_is_reported(ways, behaviour, difference):
    report = rxdb("qualify", *ways["persistent"], env=behaving(**behaviour), expect=1).json
    assert any(difference in text for c in outcomes(report, "fail") for text in c["differences"])
