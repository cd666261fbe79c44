"""A quick, seeded round of fuzzing. support/fuzzing.py says how to run a long one."""

import sys

import pytest

from support.commands import REPOSITORY, run
from support.contained import capped

ROUNDS = {
    "dic": 200,
    "dicx": 200,
    "declarations": 150,
    "data": 150,
    "profile": 150,
    "inventory": 400,
    "run_files": 150,
}


@pytest.mark.parametrize("target", ROUNDS)
def test_damaged_input_gives_a_result_or_a_located_error(tmp_path, target):
    command = [sys.executable, "-m", "support.fuzzing", tmp_path, target, 0, ROUNDS[target]]
    outcome = run(command, cwd=REPOSITORY / "tests", **capped(2 << 30)).json
    assert outcome["faults"] == {}
    # Damage that is always refused, or never, would reach little of the code.
    assert len(outcome["exit_codes"]) > 1
