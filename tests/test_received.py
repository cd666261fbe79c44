"""A database as people receive it: in a folder or a ZIP, or behind a link."""

import shutil
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rxdb_extractor.source.archive import Archive
from rxdb_extractor.support import limits
from support.commands import rxdb, snakemake
from support.contained import call
from support.databases import Var, build, town
from support.outputs import load, read_entity, read_file


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def database(name, ages=(3, 4), **details):
    return build(Path(name), town(Var("AGE", list(ages), **details)))


def pack(folder="sent", name="census.zip", method=zipfile.ZIP_DEFLATED, **extra):
    Path(name).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(name, "w", method) as archive:
        for path in sorted(Path(folder).rglob("*")):
            archive.write(path, path.relative_to(folder))
        for member, content in extra.items():
            archive.writestr(member, content)
    return Path(name)


def extract(named, *flags):
    return call("extract", named, "--selection-code", "01", "--output", "out", *flags)


def ages(named, *flags):
    result = extract(named, *flags)
    assert result.code == 0, result.text
    return read_file(Path("out/item.parquet"))["AGE"].to_pylist()


def unpacked(folder="resources/census"):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return sorted(path.name for path in files)


FILES = ["db.dicx", "item.ptr", "item_age.rbf", "root.ptr", "town.ptr", "town_idtown.rbf"]


def test_a_zip_gives_the_run_of_the_unpacked_database(tmp_path):
    dictionary = database("sent/Censo/BaseR/db.dicx")
    database("sent/Censo/BaseR/db.dic")
    for copy in ("db.~dicX", "._db.dicx", "db - copia.dicx", "unused.rbf"):
        shutil.copy(dictionary, dictionary.with_name(copy))
    pack(**{"Censo/Docs/manual.pdf": "text"})
    assert "Unpacking Censo/BaseR/db.dicx" in snakemake(tmp_path, "-n", database="census.zip").text
    assert not Path("results").exists()
    assert "Unpacking" not in snakemake(tmp_path, database="census.zip").text
    assert unpacked() == FILES
    root = Path("results/census")
    assert read_entity(root, "ITEM")["AGE"].to_pylist() == [3, 4]
    from_zip, from_folder = load(root / "run-manifest.json"), rxdb("extract-many", "sent").json
    assert Path(from_folder["output_root"]) == tmp_path / "results" / "sent"
    for key in ("source_hash", "fingerprint", "database_name"):
        assert from_zip[key] == from_folder[key]
    assert call("verify", root, "--source", "census.zip").json["source"]["same_source_hash"]


@pytest.mark.parametrize("container", ["sent", "census.zip"])
def test_several_databases_are_listed_and_one_can_be_named(container):
    database("sent/a/db.dicx", [1])
    database("sent/b/db.dic", [2])
    pack()
    message = extract(container).error
    assert str(Path(container, "a/db.dicx")) in message
    assert str(Path(container, "b/db.dic")) in message
    assert ages(f"{container}/b/db.dic") == [2]
    assert ages(f"{container}/a") == [1]
    assert "Unpacking" not in extract(f"{container}/b/db.dic").stderr
    assert "c.dicx" in extract(f"{container}/c.dicx").error


@pytest.mark.parametrize(
    ("declared", "member"),
    [(r"Z:\Años\edad.rbf", "base/datos/AÑOS/EDAD.RBF"), (r"..\Otros\edad.rbf", "otros/edad.rbf")],
)
def test_data_files_are_found_in_a_zip_as_on_disk(declared, member):
    database("sent/base/db.dicx", path=declared)
    age = Path("sent/base/item_age.rbf")
    content = age.read_bytes()
    age.unlink()
    assert ages(pack(**{member: content, "base/viejo/edad.rbf": bytes(4)})) == [3, 4]


def test_dos_names_and_backslashes():
    database("sent/AXO_1/db.dicx")
    path = pack()
    path.write_bytes(path.read_bytes().replace(b"AXO_1/", "AÑOÁ1\\".encode("cp850")))
    assert ages("census.zip/añoá1/db.dicx") == [3, 4]


def test_a_link_finds_the_data_of_its_target_or_else_its_own():
    database("elsewhere/db.dicx")
    database("here/other.dicx", [9, 9])
    Path("here/link.dicx").symlink_to(Path("elsewhere/db.dicx").absolute())
    assert ages("here/link.dicx") == [3, 4]
    Path("store").mkdir()
    Path("here/other.dicx").rename("store/1234.dicx")
    Path("here/other.dicx").symlink_to(Path("store/1234.dicx").absolute())
    assert ages("here/other.dicx") == [9, 9]


def test_a_changed_zip_or_file_is_unpacked_again():
    database("sent/db.dicx")
    assert ages(pack()) == [3, 4]
    Path("resources/census/item_age.rbf").write_bytes(bytes(8))
    assert ages("census.zip") == [3, 4]
    Path("resources/census/notes.txt").write_text("mine")
    database("corrected/new/db.dicx", [5, 6])
    assert "has changed" in extract(pack("corrected")).stderr
    assert ages("census.zip") == [5, 6]
    assert unpacked() == sorted([*FILES, "notes.txt"])


@pytest.mark.parametrize("last", ["item_age.rbf", "db.dicx"])
def test_an_interrupted_unpacking_is_not_taken_for_a_finished_one(monkeypatch, last):
    database("sent/db.dicx")
    pack()
    chunks = Archive.chunks

    def interrupted(archive, name):
        if name == last and Path("resources/census").exists():
            yield b"\0"
            raise KeyboardInterrupt
        yield from chunks(archive, name)

    with monkeypatch.context() as patch:
        patch.setattr(Archive, "chunks", interrupted)
        assert extract("census.zip").code == 130
    assert "no REDATAM dictionary" in extract("resources/census").error
    assert ages("census.zip") == [3, 4]
    assert unpacked() == FILES


def test_a_folder_that_holds_something_else_is_left_alone():
    database("resources/census/db.dicx", [1])
    for year in (2, 3):
        database(f"sent{year}/db.dicx", [year])
        assert ages(pack(f"sent{year}", f"{year}/census.zip")) == [year]
    assert [ages(f"resources/census{n}") for n in ("", "-2", "-3")] == [[1], [2], [3]]
    assert ages("3/census.zip", "--unpack-root", "scratch") == [3]
    assert unpacked("scratch/census") == FILES


def test_commands_at_once_unpack_once():
    database("sent/db.dicx")
    with open("sent/item_age.rbf", "ab") as file:
        file.write(bytes(30 << 20))
    pack()
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: rxdb("inspect", "census.zip"), range(3)))
    assert sum("Unpacking" in result.stderr for result in results) == 1
    assert [result.json["findings"] for result in results] == [[]] * 3


@pytest.mark.parametrize("member", ["../x.rbf", "a/../../x.txt", "/x.rbf", "C:/x.rbf", r"..\x.rbf"])
def test_a_member_that_leads_outside_is_refused(member):
    database("sent/db.dicx")
    assert "leads outside" in extract(pack(**{member: "x"})).error
    assert not Path("resources").exists()


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [(8, 1, "encrypted"), (10, 9, "Deflate64"), (10, 98, "method 98"), (40, 0o120777, "a link")],
)
def test_what_we_cannot_unpack_is_named(offset, value, cause):
    database("sent/db.dicx")
    content = bytearray(pack().read_bytes())
    # In the ZIP's list of files, a name follows 46 bytes of fields.
    struct.pack_into("<H", content, content.rindex(b"item_age.rbf") - 46 + offset, value)
    Path("census.zip").write_bytes(content)
    message = extract("census.zip").error
    assert "item_age.rbf" in message
    assert cause in message
    assert not Path("resources").exists()


def test_any_damaged_byte_gives_an_error_or_the_right_values():
    database("sent/db.dicx")
    content = pack().read_bytes()
    for place in range(0, len(content), 7):
        Path("census.zip").write_bytes(content[:place] + b"\xf9" + content[place + 1 :])
        shutil.rmtree("resources", ignore_errors=True)
        result = call("inspect", "census.zip")
        if result.code:
            assert "census" in result.error
        elif not result.json["findings"]:
            assert Path("resources/census/item_age.rbf").read_bytes() == bytes([0, 0, 4, 3])
    Path("census.zip").write_bytes(content[:-30])
    assert "download was cut short" in extract("census.zip").error


def test_a_zip_past_the_limit_or_the_free_disk_is_refused(monkeypatch):
    database("sent/db.dicx")
    pack()
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100))
    assert "has 100 free" in extract("census.zip").error
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    assert "limit of 100 bytes to unpack" in extract("census.zip").error
    assert unpacked() == []


def test_what_holds_no_database_says_so():
    Path("sent").mkdir()
    assert "holds no REDATAM dictionary" in extract(pack()).error
    assert "One may be in census.zip" in extract(".").error
    assert "absent.zip: no such file" in extract("absent.zip/db.dicx").error
    assert "no such file or folder" in extract("absent").error
