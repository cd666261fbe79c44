"""What `rxdb extract` writes, and what `rxdb validate` says of it."""

import hashlib
import json
import os
import random
import stat

import pyarrow.parquet as pq
import pytest

from rxdb_extractor.cli.main import main
from rxdb_extractor.model import tables
from support.commands import REPOSITORY, refusal, rxdb
from support.databases import Ent, Var, areas, build, text
from support.outputs import load, read_file

EXAMPLE = "061471101"
FILES = [
    "dataset-manifest.json",
    "hogar.parquet",
    "persona.parquet",
    "validation.json",
    "vivienda.parquet",
]


def semantic_hash(document):
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def extract(database, folder, code=EXAMPLE, *flags, **options):
    return rxdb(
        "extract", database, "--selection-code", code, "--output", folder, *flags, **options
    )


@pytest.fixture(scope="module")
def example(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slice")
    return folder, extract(demo, folder, umask=0o027).json


def test_the_example_radio(example):
    folder, result = example
    assert result == {
        "status": "pass",
        "output": str(folder),
        "manifest": str(folder / "dataset-manifest.json"),
        "validation": str(folder / "validation.json"),
        "geography_key_mode": "cmpcode",
        "bridge_transport": "native",
    }
    assert sorted(os.listdir(folder)) == FILES
    assert {stat.S_IMODE((folder / name).stat().st_mode) for name in FILES} == {0o640}
    persons = read_file(folder / "persona.parquet")
    assert persons.column_names == [
        *("XPID", "XVID", "XHID", "XPROV", "XDPTO", "XFRAC", "XRADIO"),
        *("PARENTESCO", "SEXO", "EDAD", "LEE", "EDUCACION", "ACTIVIDAD", "HNVUA"),
        *("LEE__mask", "EDUCACION__mask", "ACTIVIDAD__mask", "HNVUA__mask"),
        *("persona_key", "vivienda_key", "hogar_key"),
    ]
    last = persons.to_pylist()[-1]
    assert [last[name] for name in ("XPROV", "XDPTO", "XFRAC")] == ["06", "06147", "0614711"]
    assert (last["persona_key"], last["hogar_key"]) == ("061471101:137", "061471101:56")


def test_the_manifest_describes_the_files(demo, example):
    folder, _ = example
    manifest = load(folder / "dataset-manifest.json")
    content = (folder / "dataset-manifest.json").read_text(encoding="utf-8")
    assert content == json.dumps(manifest, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    assert manifest.pop("semantic_hash") == semantic_hash(manifest)
    assert manifest["selection"] == {"entity": "RADIO", "code": EXAMPLE}
    assert (manifest["scope_field"], manifest["scope_source"]) == ("XRADIO", "cmpcode")
    for entity, rows in {"VIVIENDA": 73, "HOGAR": 56, "PERSONA": 137}.items():
        path = folder / f"{entity.lower()}.parquet"
        schema = pq.read_schema(path)
        fields = [{"name": f.name, "type": str(f.type), "nullable": f.nullable} for f in schema]
        assert manifest["entities"][entity]["artifact"] == {
            "path": path.name,
            "rows": rows,
            "columns": schema.names,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "schema_hash": semantic_hash({"fields": fields}),
        }
    files = [
        {
            "name": p.name,
            "size_bytes": p.stat().st_size,
            "sha256": hashlib.sha256(p.read_bytes()).hexdigest(),
        }
        for p in sorted(demo.parent.iterdir())
    ]
    assert manifest["provenance"]["source_hash"] == semantic_hash({"files": files})
    assert str(demo.parent) not in content


def test_the_report_lists_its_checks_in_order(example):
    folder, _ = example
    report = rxdb("validate", folder).json
    assert report == rxdb("validate", folder / "validation.json").json
    assert [
        tuple(map(c.get, ("name", "entity", "observed", "detail"))) for c in report["checks"]
    ] == [
        ("unique:vivienda_key", "VIVIENDA", 73, "missing=0 duplicates=0"),
        ("unique:hogar_key", "HOGAR", 56, "missing=0 duplicates=0"),
        ("unique:persona_key", "PERSONA", 137, "missing=0 duplicates=0"),
        ("fk:vivienda_key->vivienda_key", "HOGAR", 56, "invalid=0"),
        ("fk:hogar_key->hogar_key", "PERSONA", 137, "invalid=0"),
        ("fk:vivienda_key->vivienda_key", "PERSONA", 137, "invalid=0"),
        ("source_count:VIVIENDA", "VIVIENDA", 73, None),
        ("source_count:HOGAR", "HOGAR", 56, None),
        ("source_count:PERSONA", "PERSONA", 137, None),
    ]
    assert "no such file" in refusal("validate", folder / "absent")


def test_a_run_writes_the_same_bytes(example, demo_run):
    for name in FILES:
        assert (example[0] / name).read_bytes() == (
            demo_run / f"radio={EXAMPLE}" / name
        ).read_bytes()


def test_an_empty_area_keeps_the_schema(demo, example, tmp_path):
    (empty,) = [
        row[:9] for row in rxdb("partitions", demo).stdout.split() if row.endswith(",0,0,0")
    ]
    extract(demo, tmp_path, empty)
    table = read_file(tmp_path / "persona.parquet")
    assert (len(table), table.schema) == (0, pq.read_schema(example[0] / "persona.parquet"))


def test_the_argentina_profile_fits_the_demo(demo, tmp_path):
    extract(demo, tmp_path, EXAMPLE, "--profile", REPOSITORY / "config" / "argentina-2022.yaml")
    persons = load(tmp_path / "dataset-manifest.json")["entities"]["PERSONA"]
    assert persons["blocked_variables"] == ["PERSONA.HNVUA"]
    assert "HNVUA" not in persons["artifact"]["columns"]


def test_an_unknown_code_gets_the_nearest(demo, tmp_path):
    message = extract(demo, tmp_path / "out", "061471199", expect=2).error
    assert "no RADIO with the code '061471199'" in message
    assert "0614711" in message.split("nearest")[1]
    assert not (tmp_path / "out").exists()


def test_only_our_own_files_are_replaced(demo, tmp_path):
    (tmp_path / "persona.parquet").write_text("a year of work")
    assert "persona.parquet exists" in extract(demo, tmp_path, expect=2).error
    (tmp_path / "persona.parquet").rename(tmp_path / "mine.parquet")
    extract(demo, tmp_path)
    other = build(tmp_path / "db" / "db.dicx", areas("TOWN", [1], ["1"], Ent("ITEM", [2])))
    extract(other, tmp_path, "1")
    assert sorted(path.name for path in tmp_path.glob("*.parquet")) == [
        "item.parquet",
        "mine.parquet",
    ]


def test_sequences_follow_branches_past_childless_parents(tmp_path):
    pets = Ent("PET", [0, 0, 1, 0, 2], [text("NAME", ["a", "b", "c"])])
    people = Ent("PERSON", [1, 0, 0, 2, 1], [Var("AGE", [9, 8, 7, 6])])
    homes = Ent("HOME", [2, 0, 3], children=[people, pets])
    database = build(tmp_path / "db.dicx", areas("TOWN", [3], ["a", "b", "c"], homes))
    extract(database, tmp_path / "out", "c")
    assert read_file(tmp_path / "out" / "person.parquet").to_pydict() == {
        "XPERSON_ID": [1, 2, 3],
        "XHOME_ID": [2, 2, 3],
        "XTOWN": ["c"] * 3,
        "AGE": [8, 7, 6],
        "person_key": ["c:1", "c:2", "c:3"],
        "home_key": ["c:2", "c:2", "c:3"],
    }
    assert read_file(tmp_path / "out" / "pet.parquet")["home_key"].to_pylist() == [
        "c:1",
        "c:3",
        "c:3",
    ]


@pytest.mark.parametrize("batch_rows", [1, 7, 100])
def test_keys_go_on_from_batch_to_batch(tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr(tables, "_MAX_BATCH_ROWS", batch_rows)
    rng = random.Random(batch_rows)
    homes = [0, 120, 0, 0, 1, 30]
    sizes = [rng.choice([0, 0, 1, 2, 9]) for _ in range(sum(homes))]
    towns = areas("TOWN", [6], list("abcdeñ"), Ent("HOME", homes, children=[Ent("PERSON", sizes)]))
    database = build(tmp_path / "db.dicx", towns)
    flags = ["--selection-entity", "ROOT", "--selection-code", "all"]
    assert main(["extract", str(database), *flags, "--output", str(tmp_path / "out")]) == 0
    home_sizes, expected = iter(sizes), []
    for town, count in zip("abcdeñ", homes, strict=True):
        of_persons = [home for home in range(1, count + 1) for _ in range(next(home_sizes))]
        expected += [(f"{town}:{n}", f"{town}:{home}") for n, home in enumerate(of_persons, 1)]
    persons = read_file(tmp_path / "out" / "person.parquet").to_pydict()
    assert list(zip(persons["person_key"], persons["home_key"], strict=True)) == expected


def test_the_number_of_threads_changes_no_byte(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_BATCH_ROWS", 500)
    for cores in (1, 2):
        monkeypatch.setattr(os, "cpu_count", lambda cores=cores: cores)
        flags = ["--selection-entity", "CENSO", "--selection-code", "all"]
        assert main(["extract", str(demo), *flags, "--output", str(tmp_path / str(cores))]) == 0
    assert pq.read_metadata(tmp_path / "2" / "persona.parquet").num_row_groups > 2
    for name in FILES:
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_a_large_area_streams_in_row_groups_with_the_keys_of_its_radios(tmp_path):
    database = rxdb("demo", tmp_path / "db", "--scale", 12, "--seed", 5).json["database"]
    extract(database, tmp_path / "whole", "all", "--selection-entity", "CENSO")
    rxdb("extract-many", database, "--output-root", tmp_path / "radios")
    with pq.ParquetFile(tmp_path / "whole" / "persona.parquet") as file:
        assert file.num_row_groups > 1
    for name in ("vivienda.parquet", "hogar.parquet", "persona.parquet"):
        pieces = sorted((tmp_path / "radios").glob(f"*/{name}"))
        by_radio = pq.read_table(pieces, partitioning=None)
        assert read_file(tmp_path / "whole" / name) == by_radio
