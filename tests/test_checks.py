"""Each check fails on bad data."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rxdb_extractor.cli.main import main
from rxdb_extractor.slices import keys, writer
from rxdb_extractor.source.native.records import RecordReader
from support.commands import rxdb
from support.databases import Ent, Var, areas, build
from support.outputs import load


def failures(report):
    return [
        (check["name"], check["observed"], check["expected"], check["detail"])
        for check in report["checks"]
        if not check["passed"]
    ]


@pytest.mark.parametrize(
    ("copies", "kept_rows"),
    [(1, 20_000), (5000, 20_000), (5000, 100)],
    ids=["small", "streamed", "read back"],
)
def test_keys_that_repeat_or_do_not_resolve_fail(tmp_path, monkeypatch, copies, kept_rows):
    monkeypatch.setattr(writer, "_MAX_KEPT_ROWS", kept_rows)
    people = Ent(
        "PERSON", [4] * copies, [Var("HOMENO", [1, 1, 7, 0] * copies, ranges=[(1, 9)], missing=0)]
    )
    homes = Ent("HOME", [copies], [Var("NUMBER", [1] * copies)], [people])
    database = build(tmp_path / "db.dicx", areas("TOWN", [1], ["1"], homes))
    profile = rxdb("inspect", database, "--emit-profile").json
    profile["entities"][1]["primary_key"] = "HOMENO"
    profile["foreign_keys"][0] |= {"child_field": "HOMENO", "parent_field": "NUMBER"}
    (tmp_path / "profile.json").write_text(json.dumps(profile))
    flags = ["--profile", tmp_path / "profile.json", "--output", tmp_path / "out"]
    assert main(list(map(str, ["extract", database, "--selection-code", "1", *flags]))) == 1
    assert load(tmp_path / "out" / "dataset-manifest.json")["validation_status"] == "fail"
    assert failures(rxdb("validate", tmp_path / "out", expect=1).json) == [
        ("unique:HOMENO", 4 * copies, 2, f"missing={copies} duplicates={3 * copies - 2}"),
        ("fk:HOMENO->NUMBER", 2 * copies, 4 * copies, f"invalid={2 * copies}"),
    ]


def test_a_lost_record_fails_the_source_count(demo, tmp_path, monkeypatch, capsys):
    read = RecordReader.batches
    monkeypatch.setattr(
        RecordReader,
        "batches",
        lambda self, table, scope, start, stop: read(
            self, table, scope, start, stop - (table.entity == "HOGAR")
        ),
    )
    assert (
        main(["extract", str(demo), "--selection-code", "061471101", "--output", str(tmp_path)])
        == 1
    )
    orphans, count = failures(load(tmp_path / "validation.json"))
    assert orphans[0] == "fk:hogar_key->hogar_key"
    assert count == ("source_count:HOGAR", 55, 56, "delta=-1")


@pytest.mark.parametrize("seed", range(60))
def test_streaming_proofs_agree_with_sets(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(keys, "_PIECE_ROWS", 7)
    monkeypatch.setattr(keys, "_GATHERED_PIECES", 2)
    rng = random.Random(seed)
    scopes = rng.sample(["1", "2", "10", "11", "1:1", "ñ"], 3)
    parents = [f"{scope}:{n + 1}" for scope in scopes for n in range(rng.randrange(1, 60))]
    children = [key for key in parents for _ in range(rng.randrange(seed % 2, 3))]
    for column in (parents, children):
        for _ in range(rng.choice([0, 0, 1, 3])):
            stray = rng.choice([None, "9:9", rng.choice(parents), rng.choice(parents)])
            column.insert(rng.randrange(len(column) + 1), stray)

    def stored(name, values):
        pq.write_table(pa.table({"key": pa.array(values, pa.string())}), tmp_path / name)
        return keys.FileColumn(tmp_path / name, "key")

    present = set(parents) - {None}
    assert keys.count_missing_and_distinct(stored("p", parents)) == (
        parents.count(None),
        len(present),
    )
    unresolved = keys.count_unresolved(stored("c", children), stored("p", parents))
    assert unresolved == sum(child not in present for child in children)


@pytest.mark.parametrize("fewest_children", [0, 1])
def test_sound_keys_are_proved_without_holding_a_whole_column(monkeypatch, fewest_children):
    monkeypatch.setattr(keys, "_PIECE_ROWS", 7)
    monkeypatch.setattr(keys, "_GATHERED_PIECES", 2)
    monkeypatch.delattr(keys.HeldColumn, "whole")
    rng = random.Random(1)
    parents = [f"{scope}:{n + 1}" for scope in ("9", "10", "02") for n in range(200)]
    children = [key for key in parents for _ in range(rng.randrange(fewest_children, 12))]
    parents, children = (keys.HeldColumn(pa.chunked_array([c])) for c in (parents, children))
    assert keys.count_missing_and_distinct(parents) == (0, 600)
    assert keys.count_unresolved(children, parents) == 0
