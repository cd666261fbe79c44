"""`rxdb verify`: files against their evidence, and values against the source."""

import hashlib
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rxdb_extractor.support.documents import semantic_hash, to_json
from support.commands import REPOSITORY, rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, text, town
from support.outputs import load, read_file

RADIO, OTHER = "radio=061471101", "radio=020010102"
MANIFEST = "dataset-manifest.json"
PERSONS = f"{RADIO}/persona.parquet"
PROFILE = REPOSITORY / "config" / "argentina-2022.yaml"


def verify(path, *options):
    result = call("verify", path, "--workers", 1, *options)
    assert result.code == (1 if result.json.get("problems") else 0), result.text
    return result.json


def problems(report):
    return {(problem["kind"], problem["file"]) for problem in report["problems"]}


def differences(report):
    entities = report["source"]["entities"].items()
    return {name: n["differing_values"] for name, n in entities if n["differing_values"]}


def flip(path, at=50):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def edit(path, change):
    """Change a document as a careful forger would, keeping its own hash right."""
    document = load(path)
    sealed = document.pop("semantic_hash", None)
    change(document)
    seal = {"semantic_hash": semantic_hash(document)} if sealed else {}
    path.write_bytes(to_json(document | seal))


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def set_values(path, column, values):
    table = read_file(path)
    cells = table[column].to_pylist()
    cells[: len(values)] = values
    field = table.schema.field(column).with_nullable(True)
    index = table.schema.get_field_index(column)
    pq.write_table(table.set_column(index, field, pa.array(cells, field.type)), path)


def extract(database, folder, code, *options):
    result = call("extract", database, "--selection-code", code, "--output", folder, *options)
    assert result.code == 0, result.text
    return folder


def test_a_moved_run_holds_every_value_of_its_source(demo, own_run):
    report = rxdb("verify", own_run, "--source", demo, "--workers", 2).json
    manifest = load(own_run / "run-manifest.json")
    assert (report["status"], report["problems"], report["complete"]) == ("pass", [], True)
    assert report["fingerprint"] == manifest["fingerprint"]
    assert report["files_checked"] == 20 * 5 + len(manifest["files"]) + 1
    compared = {name: n["rows_compared"] for name, n in report["source"]["entities"].items()}
    records = {name: n["in_source"] for name, n in manifest["coverage"]["records"].items()}
    assert compared == records | {"CENSO": 1, "PROV": 2, "DPTO": 4, "FRAC": 8, "RADIO": 20}
    assert report["source"]["same_source_hash"] is True


def test_a_partition_of_an_unknown_version_is_named_in_its_run(own_run):
    edit(own_run / RADIO / MANIFEST, lambda manifest: manifest.update(manifest_version=[]))
    assert ("damaged", f"{RADIO}/{MANIFEST}") in problems(verify(own_run))


def test_a_slice_that_names_no_real_encoding_is_damaged(demo, tmp_path):
    folder = extract(demo, tmp_path, "061471101")
    edit(folder / MANIFEST, lambda manifest: manifest["provenance"].update(encoding="2"))
    assert problems(verify(folder, "--source", demo)) == {("damaged", MANIFEST)}


def test_a_real_run_holds_every_value_of_its_source(miranda, miranda_run):
    report = verify(miranda_run, "--source", miranda)
    persons = load(miranda_run / "run-manifest.json")["coverage"]["records"]["PERSON"]
    assert report["problems"] == []
    assert report["source"]["entities"]["PERSON"]["rows_compared"] == persons["in_source"]


@pytest.mark.parametrize(
    "file",
    [
        PERSONS,
        f"{RADIO}/{MANIFEST}",
        f"{RADIO}/validation.json",
        "areas/radio.parquet",
        "codebook.json",
        "codebook/variables.parquet",
        "CITATION.md",
        "SHA256SUMS",
        "run-manifest.json",
    ],
)
def test_a_changed_or_lost_file_is_named_alone(own_run, file):
    flip(own_run / file)
    assert problems(verify(own_run)) == {("damaged", file)}
    (own_run / file).unlink()
    assert problems(verify(own_run)) == {("missing", file)}


def test_every_faulty_partition_is_named_in_one_pass(own_run):
    flip(own_run / PERSONS)
    shutil.move(own_run / OTHER, own_run / "radio=999")
    shutil.copy(own_run / PERSONS, own_run / "radio=061471102" / "copy.parquet")
    (own_run / "radio=061480101" / "notes.txt").write_text("harmless")
    report = rxdb("verify", own_run, expect=1).json
    assert {(problem["kind"], problem["partition"]) for problem in report["problems"]} == {
        ("damaged", RADIO),
        ("missing", OTHER),
        ("unlisted", "radio=999"),
        ("unlisted", "radio=061471102"),
    }


def test_a_sound_slice_in_the_wrong_folder_is_damage(own_run):
    shutil.copytree(own_run / OTHER, own_run / RADIO, dirs_exist_ok=True)
    details = {problem["file"]: problem["detail"] for problem in verify(own_run)["problems"]}
    assert details[f"{RADIO}/{MANIFEST}"] == "it is of another area"


def test_a_copy_verifies_without_our_hidden_files_and_with_the_systems(demo_run, tmp_path):
    copy = shutil.copytree(demo_run, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    for folder in (copy, copy / RADIO, copy / "areas"):
        for name in ("._persona.parquet", ".DS_Store", f"._{RADIO}"):
            (folder / name).write_bytes(b"\0\5\26\7")
    assert verify(copy) == verify(demo_run) | {"path": str(copy)}
    assert verify(copy / RADIO)["problems"] == []


def test_a_slice_forged_to_agree_with_itself_still_disagrees_with_the_run(own_run):
    set_values(own_run / f"{RADIO}/hogar.parquet", "AGUA", [77])
    digest = sha256(own_run / f"{RADIO}/hogar.parquet")
    edit(
        own_run / RADIO / MANIFEST,
        lambda document: document["entities"]["HOGAR"]["artifact"].update(sha256=digest),
    )
    alone = shutil.copytree(own_run / RADIO, own_run.parent / "alone")
    assert verify(alone)["status"] == "pass"
    assert ("damaged", f"{RADIO}/hogar.parquet") in problems(verify(own_run))


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        (lambda m: m.update(fingerprint="0" * 64), "its `fingerprint` disagrees"),
        (lambda m: m.update(partition_count=21), "its `partition_count` disagrees"),
        (lambda m: m["coverage"]["areas"].update(in_source=21), "its `complete` disagrees"),
        (lambda m: m["coverage"]["records"]["HOGAR"].update(extracted=1), "`coverage` disagrees"),
        (lambda m: m["key_uniqueness"].update(scope_codes=1), "`key_uniqueness` disagrees"),
        (lambda m: m["partitions"][0]["row_counts"].update(HOGAR=1), "its row counts are not"),
        (lambda m: m["partitions"][0].update(checkpoint_identity="0"), "made from other inputs"),
        (lambda m: m["files"].update({"../secret": "0"}), "not a path inside the run"),
        (lambda m: m["files"].update({"/dev/zero": "0"}), "not a path inside the run"),
        (lambda m: m["partitions"][0].update(folder="radio=1/../.."), "partitions[0].folder"),
    ],
)
def test_the_run_manifest_must_agree_with_the_rest(own_run, change, detail):
    edit(own_run / "run-manifest.json", change)
    (problem,) = verify(own_run)["problems"]
    assert detail in problem["detail"]


def test_a_pipe_in_a_files_place_is_not_read(own_run):
    (own_run / PERSONS).unlink()
    os.mkfifo(own_run / PERSONS)
    assert problems(rxdb("verify", own_run, expect=1, timeout=60).json) == {("damaged", PERSONS)}


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        (MANIFEST, lambda m: m["entities"]["HOGAR"]["artifact"]["columns"].pop(), "hogar.parquet"),
        (MANIFEST, lambda m: m["entities"]["HOGAR"]["artifact"].update(path="../x"), MANIFEST),
        (MANIFEST, lambda m: m["entities"]["HOGAR"].update(expected_count=56), "validation.json"),
        ("validation.json", lambda r: r["checks"].pop(), "validation.json"),
        ("validation.json", lambda r: r["checks"][0].update(observed=1), "validation.json"),
        ("validation.json", lambda r: r.update(status="fail"), "validation.json"),
    ],
)
def test_a_lone_slices_files_must_agree(demo, tmp_path, file, change, named):
    folder = extract(demo, tmp_path / "slice", "061471101")
    edit(folder / file, change)
    assert problems(verify(folder)) == {("damaged", named)}


def test_a_slice_that_failed_its_checks_does_not_verify(demo, tmp_path):
    profile = tmp_path / "profile.yaml"
    content = PROFILE.read_text(encoding="utf-8").replace("key: persona_key", "key: SEXO")
    profile.write_text(content, encoding="utf-8")
    options = ("--selection-code", "061471101", "--output", tmp_path / "slice")
    assert call("extract", demo, "--profile", profile, *options).code == 1
    assert problems(verify(tmp_path / "slice")) == {("failed", "validation.json")}


def test_a_folder_of_something_else_is_an_input_error(tmp_path):
    assert "Give a run's output root or a slice's folder" in call("verify", tmp_path).error


def test_changed_values_are_counted_by_column_and_never_shown(demo, own_run):
    set_values(own_run / PERSONS, "EDAD", [987654, None, 987654])
    set_values(own_run / "areas/radio.parquet", "persona_count", [987654])
    homes = own_run / OTHER / "hogar.parquet"
    pq.write_table(read_file(homes).slice(0, 200).drop_columns("AGUA"), homes)
    dwellings = own_run / OTHER / "vivienda.parquet"
    pq.write_table(pa.concat_tables([read_file(dwellings)] * 2), dwellings)
    report = verify(own_run, "--source", demo, "--workers", 2)
    assert differences(report) == {
        "PERSONA": {"EDAD": 3},
        "HOGAR": {"AGUA": 200},
        "RADIO": {"persona_count": 1},
    }
    entities = report["source"]["entities"]
    assert (entities["HOGAR"]["rows_absent"], entities["VIVIENDA"]["rows_surplus"]) == (15, 230)
    assert ("differs", PERSONS) in problems(report)
    assert "987654" not in json.dumps(report)


def test_an_unreadable_table_is_named_once_and_its_rows_are_absent(demo, own_run):
    (own_run / PERSONS).write_bytes(b"not Parquet")
    report = verify(own_run, "--source", demo)
    assert [(p["kind"], p["file"]) for p in report["problems"]] == [("damaged", PERSONS)]
    assert report["source"]["entities"]["PERSONA"]["rows_absent"] == 137


def test_a_large_area_is_compared_to_its_last_row(tmp_path):
    def database(last):
        rows = 140_000
        reals = Var("X", [float("nan")] * (rows - 1) + [last], "DBL", kind="REAL")
        return build(tmp_path / str(last) / "large.dicx", town(reals, Var("N", [1] * rows, "INT")))

    folder = extract(database(1.5), tmp_path / "slice", "01")
    assert verify(folder, "--source", tmp_path / "1.5" / "large.dicx")["status"] == "pass"
    report = verify(folder, "--source", database(2.5))
    assert differences(report) == {"ITEM": {"X": 1}}
    assert report["source"]["same_source_hash"] is False


def test_a_slice_is_compared_under_the_settings_that_made_it(tmp_path):
    items = Ent("ITEM", [100, 100], [text("NAME", ["año"] * 200)])
    top = areas("LAND", [1], ["1"], areas("TOWN", [2], ["01", "02"], items))
    database = build(tmp_path / "dos.dicx", top, encoding="cp850")
    options = ("--encoding", "cp850", "--batch-width", 3, "--selection-entity", "LAND")
    folder = extract(database, tmp_path / "slice", "1", *options)
    assert verify(folder, "--source", database)["status"] == "pass"
    misread = verify(folder, "--source", database, "--encoding", "cp1252")
    assert differences(misread) == {"ITEM": {"NAME": 200}}


def test_a_slice_made_with_a_written_profile_asks_for_it(demo, tmp_path):
    folder = extract(demo, tmp_path / "slice", "061471101", "--profile", PROFILE)
    assert "Give its profile with --profile" in call("verify", folder, "--source", demo).error
    report = verify(folder, "--source", demo, "--profile", PROFILE)
    assert (report["status"], report["source"]["entities"]["PERSONA"]["rows_compared"]) == (
        "pass",
        137,
    )


def test_an_area_that_the_source_lacks_differs(tmp_path):
    items = Ent("ITEM", [1], [Var("N", [1])])
    first, second = (
        build(tmp_path / code / "town.dicx", areas("TOWN", [1], [code], items))
        for code in ("01", "02")
    )
    (problem,) = verify(extract(first, tmp_path / "slice", "01"), "--source", second)["problems"]
    assert problem["detail"] == "the source has no TOWN with the code '01'"


def test_a_terminal_gets_a_summary(demo, own_run, monkeypatch):
    monkeypatch.setattr("rxdb_extractor.cli.output.wants_summary", lambda args: True)
    set_values(own_run / PERSONS, "EDAD", [999])
    lines = [
        " ".join(line.split())
        for line in call("verify", own_run, "--source", demo).stdout.splitlines()
    ]
    assert "PERSONA 14,936 0 0 1" in lines
    assert f"differs {PERSONS} it differs from the source: 1 in EDAD" in lines
    assert lines[-1].startswith("FAIL: 2 problems in")
