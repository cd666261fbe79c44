"""A database of many areas is cut at a coarser level, unless something asks for its scope."""

import pytest

from support.commands import run, rxdb, snakemake_command, starting_with
from support.contained import call
from support.outputs import load, read_entity

# The demo has 2 of PROV, 4 of DPTO, 8 of FRAC and 20 of RADIO.
LOWERED = """
import sys
if "snakemake" in sys.orig_argv or "rxdb_extractor" in sys.orig_argv:
    from rxdb_extractor.contract import derive
    derive.MAX_DEFAULT_PARTITIONS = 7
"""


@pytest.fixture
def workflow(demo, tmp_path):
    def start(*arguments, expect=0, **config):
        command = snakemake_command(*arguments, **{"database": demo, "output_root": "out"} | config)
        return run(command, cwd=tmp_path, env=starting_with(LOWERED, tmp_path), expect=expect)

    return start


@pytest.mark.parametrize(("most", "cut"), [(20, "RADIO"), (19, "FRAC"), (4, "DPTO"), (1, "CENSO")])
def test_the_emitted_profile_has_the_finest_level_within_the_limit(demo, monkeypatch, most, cut):
    monkeypatch.setattr("rxdb_extractor.contract.derive.MAX_DEFAULT_PARTITIONS", most)
    profile = call("inspect", demo, "--emit-profile").json
    assert (profile["selection_entity"], profile["identity_scope"]) == (cut, "RADIO")
    assert len(call("partitions", demo).stdout.split()) == 21


def test_the_run_says_its_cut_and_has_the_same_records(workflow, demo_run, tmp_path):
    assert "Cutting by DPTO (4), as RADIO has 20 areas" in workflow(shard_size=4).stderr
    assert load(tmp_path / "out" / "run-manifest.json")["partition_count"] == 4
    assert read_entity(tmp_path / "out", "PERSONA") == read_entity(demo_run, "PERSONA")
    refused = workflow("out/radio=061471101/validation.json", expect=2)
    assert "It is cut by DPTO. For a run by RADIO, set `selection_entity=RADIO`" in refused.stderr


def test_an_existing_root_keeps_its_cut(workflow, demo, own_run):
    assert "Keeping this root's cut, by RADIO" in workflow(output_root=own_run).stderr
    assert load(own_run / "run-manifest.json")["skipped"] == 20


def test_an_inventory_or_a_partition_target_is_of_the_scope(workflow, tmp_path):
    (tmp_path / "areas.txt").write_text("061471101")
    assert "radio=061471101" in workflow("-n", partitions="areas.txt").text
    assert "radio=061471101" in workflow("out/radio=061471101/validation.json", "-n").text


def test_codes_of_another_level_lead_to_the_setting(demo, tmp_path):
    (tmp_path / "areas.txt").write_text("06147\n06148")
    flags = ("--partitions", tmp_path / "areas.txt", "--output-root", tmp_path / "out")
    assert "set `selection_entity=DPTO`" in rxdb("extract-many", demo, *flags, expect=2).error
    one = call("extract", demo, "--selection-code", "06", "--output", tmp_path / "slice")
    assert "--selection-entity PROV" in one.error
