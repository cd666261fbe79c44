"""Feed the product damaged synthetic input. Each outcome must be a result or a located error.

    python -m support.fuzzing FOLDER TARGET FIRST_SEED ROUNDS

prints how often each exit code came up, and the seed of each round that went wrong.
"""

import json
import random
import shutil
import sys
import traceback
import warnings
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import yaml

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.partitions import list_partitions
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.documents import semantic_hash
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.verify.slice import Claim, can_resume
from support.commands import rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build, text
from support.mutations import WORDS, mutate_bytes, mutate_document, mutate_words


def census():
    """Two towns, with a variable of each kind of storage."""
    variables = [
        Var("N", [1, 2, 9, 4, 0], size=4, ranges=[(1, 5)], missing=9, labels={1: "Sí", 2: "No"}),
        Var("B", [1, 2, 3, 4, 5], "BIN", 31, not_applicable=0, missing=5),
        Var("R", [15, 25, 35, 999, 0], size=10, kind="REAL", decimals=1, ranges=[(0, 50)]),
        Var("I", [-1, 2, 3, 4, 5], "INT", ranges=[(-5, 5)], missing=-9),
        Var("L", [1, 2, 3, 4, 2**32 - 1], "LNG"),
        Var("D", [0.5, 1.5, float("nan"), 3, 4], "DBL", kind="REAL"),
        Var("C", [1, 22, "", 4, 5], "CHR", 3, missing=22),
        Var("W", [1.5, 2, "", "1e2", 5], "CHR", 4, kind="REAL"),
        text("T", ["año", "b", "", "d", "e"]),
    ]
    homes = Ent("HOME", [2, 1], [Var("K", [1, 2, 3])], [Ent("ITEM", [2, 0, 3], variables)])
    return areas("TOWN", [2], ["01", "02"], homes)


@contextmanager
def replaced(path, content):
    original = path.read_bytes()
    path.write_bytes(content)
    try:
        yield
    finally:
        path.write_bytes(original)


class Fuzzer:
    """Each target damages one input, and gives the exit code that it led to."""

    def __init__(self, folder):
        self.folder = folder
        self.dicx_path = build(folder / "database" / "fuzz.dicx", census())
        self.dic_path = build(folder / "database" / "fuzz.dic", census())
        self.root = folder / "root"

    def _judge(self, *arguments):
        result = call(*arguments)
        assert result.json, "the output is JSON"
        if result.code == 2:
            assert any(name in result.error for name in (str(self.folder), "fuzz.", "--")), (
                f"this error names no file: {result.error}"
            )
        return result.code

    def _extract(self, database, *options):
        output = self.folder / "slice"
        shutil.rmtree(output, ignore_errors=True)
        self._judge("inspect", database)
        options = ("--selection-code", "02", "--output", output, *options)
        code = self._judge("extract", database, *options)
        if code == 0:
            verified = call("verify", output, "--source", database, "--workers", 1, *options[4:])
            assert verified.code == 0, verified.text
        return code

    def dic(self, random):
        with replaced(self.dic_path, mutate_bytes(random, self.dic_path.read_bytes(), 1030)):
            return self._extract(self.dic_path)

    def dicx(self, random):
        xml = self.dicx_path.read_text(encoding="utf-8")
        if random.random() < 0.15:
            content = mutate_bytes(random, xml.encode())
        else:
            content = mutate_words(random, xml, r"(?<=>)[^<>]+(?=</)").encode()
        with replaced(self.dicx_path, content):
            return self._extract(self.dicx_path)

    def declarations(self, random):
        """A well-formed dictionary of either kind, which declares something odd."""
        path = self.folder / "odd" / random.choice(["fuzz.dic", "fuzz.dicx"])
        top = census()
        build(path, top)
        variable = random.choice([*top.variables, *top.children[0].children[0].variables])
        # With no values, the builder has nothing to encode, and it leaves the files to us.
        files = {data: data.read_bytes().ljust(64, b"1") for data in path.parent.glob("*.rbf")}
        variable.values = []
        for _ in range(random.randint(1, 3)):
            field = random.choice(["storage", "size", "kind", "decimals", "missing", "ranges"])
            word = random.choice([word for word in WORDS if word.isascii() and word.isprintable()])
            choices = {
                "storage": random.choice(["PCK", "BIN", "CHR", "INT", "LNG", "DBL"]),
                "kind": random.choice(["INTEGER", "REAL", "STRING"]),
                "ranges": [(random.choice(["0", "-1", word]), word)],
            }
            setattr(variable, field, choices.get(field, word))
        build(path, top)
        for data, content in files.items():
            data.write_bytes(content)
        return self._extract(path)

    def data(self, random):
        path = random.choice(sorted(self.dicx_path.parent.glob("*.[pr][tb][rf]")))
        with replaced(path, mutate_bytes(random, path.read_bytes())):
            return self._extract(self.dicx_path)

    def profile(self, random):
        profile = call("inspect", self.dicx_path, "--emit-profile", "--json").json
        profile["entities"][1] |= {"missing_codes": {"N": {"missing": 4}}, "variables": ["N", "T"]}
        path = self.folder / random.choice(["profile.json", "profile.yaml"])
        path.write_bytes(_damaged(random, profile, path.suffix))
        return self._extract(self.dicx_path, "--profile", path)

    def inventory(self, random):
        path = self.folder / f"inventory.{random.choice(['csv', 'json', 'yaml', 'txt'])}"
        table = 'Title\nselection_code,name,HOME,item_count\n01,"a, b",2,"1,002"\n02,c,1,3\n'
        if path.suffix in (".json", ".yaml"):
            rows = ["01", {"selection_code": "02", "expected_counts": {"HOME": 1, "ITEM": 3}}]
            path.write_bytes(_damaged(random, {"partitions": rows}, path.suffix))
        elif random.random() < 0.5:
            path.write_bytes(mutate_bytes(random, table.encode(random.choice(["utf-8", "utf-16"]))))
        else:
            path.write_bytes(mutate_words(random, table).encode())
        settings = Settings(str(self.dicx_path), partitions=str(path))
        with closing(open_source(settings)) as source:
            return _read(path, list_partitions, source, contract_for(source, settings), settings)

    def run_files(self, random):
        """Any file of a run. A manifest is often given the hash that fits its new content."""
        if not self.root.exists():
            rxdb("extract-many", self.dicx_path, "--output-root", self.root, "--workers", 1)
        checkpoint = min(self.root.glob(".checkpoints/town-01-*"))
        identity = json.loads(checkpoint.read_bytes())["checkpoint_identity"]
        slice_folder = self.root / "town=01"
        files = [*self.root.glob("[a-z]*.json"), *slice_folder.iterdir(), checkpoint]
        path = random.choice(sorted([*files, self.root / "SHA256SUMS"]))
        original = path.read_bytes()
        if path.suffix == ".json" and random.random() < 0.85:
            content = _resealed(mutate_document(random, json.loads(original)))
        else:
            content = mutate_bytes(random, original)
        with replaced(path, content):
            self._judge("validate", slice_folder)
            _read(self.root, open_stored_run, self.root)
            can_resume(self.root, Claim("town=01", f".checkpoints/{checkpoint.name}", identity))
            options = ("--source", self.dicx_path, "--workers", 1)
            self._judge("verify", slice_folder, *options)
            code = self._judge("verify", self.root, *options)
        if content != original and path not in (checkpoint, self.root / "run-manifest.json"):
            assert code == 1, f"verify missed a change in {path.name}"
        return code


TARGETS = ("dic", "dicx", "declarations", "data", "profile", "inventory", "run_files")


def _damaged(random, document, suffix):
    dump = json.dumps if suffix == ".json" else yaml.safe_dump
    match random.randrange(4):
        case 0:
            return mutate_bytes(random, dump(document).encode())
        case 1:
            return mutate_words(random, dump(document)).encode()
    return dump(mutate_document(random, document)).encode()


def _resealed(document):
    if document.pop("semantic_hash", None):
        document["semantic_hash"] = semantic_hash(document)
    return json.dumps(document).encode()


def _read(path, reader, *arguments):
    try:
        reader(*arguments)
    except RxdbError as error:
        if str(path) not in str(error):
            raise AssertionError(f"this error names no file: {error}") from None
        return 2
    return 0


def fuzz(folder, target, first_seed, rounds):
    warnings.simplefilter("error")
    attempt = getattr(Fuzzer(folder), target)
    codes, faults = Counter(), {}
    for seed in range(first_seed, first_seed + rounds):
        try:
            codes[attempt(random.Random(seed))] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults[seed] = f"{Path(place.filename).name}:{place.lineno}: {error!r:.400}"
    return {"exit_codes": codes, "faults": faults}


if __name__ == "__main__":
    folder, target, first_seed, rounds = sys.argv[1:]
    print(json.dumps(fuzz(Path(folder).resolve(), target, int(first_seed), int(rounds)), indent=2))
