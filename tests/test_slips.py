"""A slip on the command line leads to the command that was meant."""

import pytest

import rxdb_extractor
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.inventory import read_inventory
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.opening import open_source
from support.commands import rxdb
from support.contained import call


def test_extract_with_no_code_names_the_command_for_a_whole_database(demo, tmp_path):
    for flags in ([], ["--output", tmp_path]):
        assert f"run `rxdb extract-many {demo}`" in call("extract", demo, *flags).error


@pytest.mark.parametrize("name", ["", "run-manifest.json"])
def test_validate_on_a_run_names_verify(demo_run, name):
    assert f"`rxdb verify {demo_run}`" in call("validate", demo_run / name).error


@pytest.mark.parametrize("suffix", ["yaml", "YML", "json", "csv", "tsv", "txt"])
def test_an_inventory_that_we_write_is_one_that_we_read(demo, tmp_path, suffix):

    path, settings = tmp_path / f"areas.{suffix}", Settings(str(demo))
    assert call("partitions", demo, "--output", path).code == 0
    rows = read_inventory(path, contract_for(open_source(settings), settings))
    counts = {code: expected for code, expected, _ in rows}
    due = {} if suffix == "txt" else {"VIVIENDA": 73, "HOGAR": 56, "PERSONA": 137}
    assert (len(counts), counts["061471101"]) == (20, due)


def test_an_inventory_is_not_written_under_a_workbooks_name(demo, tmp_path):
    assert "Write a .csv" in call("partitions", demo, "--output", tmp_path / "areas.xlsx").error
    assert not list(tmp_path.iterdir())


def test_the_engines_flags_are_in_the_help_only_of_commands_that_extract():
    for command in ([], ["inspect"], ["partitions"], ["verify"]):
        assert "--bridge" not in rxdb(*command, "--help").stdout
    assert "--bridge" in rxdb("extract", "--help").stdout.split("RedEngine, for .rxdb")[1]


def test_every_route_checks_its_settings_by_the_one_schema(demo, tmp_path):
    extract = ("extract", demo, "--selection-code", "061471101", "--output", tmp_path / "slice")
    assert "batch_width must be smaller" in call(*extract, "--batch-width", 21).error
    assert "64 hexadecimal digits" in call(*extract, "--source-hash", "abc").error
    assert "profile must be longer" in call("inspect", demo, "--profile", "").error
    with pytest.raises(rxdb_extractor.RxdbError, match="encoding must be string"):
        rxdb_extractor.open_database(demo, encoding=1252)
    assert not list(tmp_path.iterdir())
