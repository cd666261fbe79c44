"""Inventories and profiles, in the forms in which people save them."""

import json
from contextlib import closing
from decimal import Decimal

import pytest

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.partitions import list_partitions
from rxdb_extractor.contract.sheets import parse_count, parse_number
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.support.errors import RxdbError
from support.commands import REPOSITORY, refusal, rxdb
from support.contained import call
from support.databases import Ent, Var, areas, build
from support.outputs import load

A, B = "061471101", "020010102"
COUNTED = [(A, {"HOGAR": 56, "PERSONA": 1370}), (B, {"HOGAR": 215})]
UNCOUNTED = [(A, {}), (B, {})]
CLEAN = f"selection_code,HOGAR,PERSONA\n{A},56,1370\n{B},215,\n"
NAMED = f"Población\nselection_code,nombre,HOGAR,PERSONA\n{A},Ñuñoa,56,1370\n{B},San José,215,\n"
ITEMS = [{"selection_code": code, "expected_counts": counts} for code, counts in COUNTED]
PROFILE = (REPOSITORY / "config" / "argentina-2022.yaml").read_text(encoding="utf-8")


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def planned(database, inventory, **settings):
    """The partitions that a run with this inventory would extract."""
    settings = Settings(str(database), partitions=str(inventory), **settings)
    with closing(open_source(settings)) as source:
        partitions = list_partitions(source, contract_for(source, settings), settings)
    return [(partition.code, partition.expected_counts) for partition in partitions]


def towns(path, codes):
    items = Ent("ITEM", [1] * len(codes), [Var("N", list(range(len(codes))))])
    return build(path / "towns.dicx", areas("TOWN", [len(codes)], codes, items))


WITH_COUNTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "commas.TSV": CLEAN,
    "semicolons.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "bars.csv": CLEAN.replace(",", " | "),
    "crlf.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr.csv": CLEAN.replace("\n", "\r").rstrip(),
    "windows.csv": NAMED.encode("cp1252"),
    "dos.csv": NAMED.encode("cp850"),
    "unicode.txt": NAMED.replace(",", "\t").encode("utf-16"),
    "headers.csv": f" Selection Code ,hogar,Persona Count\n{A},56,1370\n{B},215\n",
    "titled.csv": f"Radios, 2022;,,\n,,\n{CLEAN}\n,,\n",
    "indexed.csv": f",selection_code,hogar_count,PERSONA,\n0,{A},56,1370.0,\n1,{B},215,,\n",
    "extra.csv": (
        "PROV,radio,selection_code,persona de contacto,HOGAR,PERSONA,note,note\n"
        f'06,01,{A},Ana,56,1370,"two\nlines",x\n02,02,{B},Luis,215,,,\n'
    ),
    "comma-thousands.csv": CLEAN.replace("1370", '"1,370"'),
    "point-thousands.csv": CLEAN.replace(",", ";").replace("1370", "1.370"),
    "blank-thousands.csv": CLEAN.replace("1370", "1\xa0370").encode("cp1252"),
    "no-zeros.csv": CLEAN.replace("\n0", "\n"),
    "guarded.csv": CLEAN.replace(A, f'="{A}"').replace(B, f"'{B}"),
    "floats.csv": CLEAN.replace(A, "61471101.0"),
    "list.json": json.dumps(ITEMS),
    "object.json": json.dumps({"note": "x", "partitions": ITEMS}).encode("utf-16"),
    "records.json": json.dumps(
        [
            {"Selection Code": 61471101, "hogar": 56.0, "persona_count": "1,370"},
            {"selection_code": B, "hogar": 215, "persona_count": None},
        ]
    ),
    "quoted.yaml": (
        f"- {{selection_code: '{A}', expected_counts: {{hogar: 56, PERSONA: 1370}}}}\n"
        f"- {{selection_code: '{B}', HOGAR: 215}}\n"
    ),
}
CODES_ONLY = {
    "codes.json": json.dumps([A, B]),
    "codes.csv": f"selection_code\n{A}\n{B}\n",
    "codes.txt": f"# selection_code\n\n {A} \r\n#{A}\n{B[1:]}".encode("utf-8-sig"),
    "codes": f"{A}\n{B}\n",
}


@pytest.mark.parametrize("name", WITH_COUNTS | CODES_ONLY)
def test_each_form_gives_the_same_partitions_in_file_order(demo, tmp_path, name):
    inventory = save(tmp_path / name, (WITH_COUNTS | CODES_ONLY)[name])
    assert planned(demo, inventory) == (COUNTED if name in WITH_COUNTS else UNCOUNTED)


REFUSED = {
    "empty.txt": ("# nothing\n", "lists no area"),
    "empty.csv": ("selection_code\n,\n", "lists no area"),
    "empty.json": ('{"partitions": []}', "lists no area"),
    "headless.csv": (f"{A}\n", "is a header with `selection_code`"),
    "book.csv": (b"PK\x03\x04", "Save the sheet as CSV"),
    "repeated.txt": (f"{A}\n{A[1:]}\n", f"line 2: the code '{A}' is repeated"),
    "unknown.txt": ("061471109\n", "The nearest are 061471101"),
    "too-many-zeros.txt": (f"0{A}\n", "there is no RADIO"),
    "no-code.csv": (f"{CLEAN},1,2\n", "line 4: the code is empty"),
    "scientific.csv": (
        CLEAN.replace(A, "6.15E+07"),
        "line 2: the code '6.15E+07' is in scientific",
    ),
    "scientific.json": ("[6.15e7]", "item 1: JSON made the number 61500000.0 of this code"),
    "octal.yaml": (f"- '{A}'\n- {B}\n", f"line 2: not usable YAML: YAML would turn {B} into a"),
    "number.yaml": ("- 61471101\n", "YAML made the number 61471101 of this code"),
    "plural.csv": (CLEAN.replace("PERSONA", "PERSONAS"), "Did you mean PERSONA?"),
    "plural-es.csv": (CLEAN.replace("HOGAR", "Hogares"), "Did you mean HOGAR?"),
    "total.csv": (CLEAN.replace("PERSONA", "total personas"), "looks like an expected count"),
    "other.csv": (CLEAN.replace("PERSONA", "perro_count"), "'perro_count' looks like an expected"),
    "area.csv": (CLEAN.replace("PERSONA", "radio_count"), "RADIO, which is not extracted"),
    "twice.csv": (CLEAN.replace("HOGAR", "persona_count"), "PERSONA is given twice"),
    "same-header.csv": (CLEAN.replace("HOGAR", "persona"), "PERSONA is given twice"),
    "entity.json": (json.dumps(ITEMS).replace("HOGAR", "PERRO"), "'PERRO' looks like an expected"),
    "key.json": (json.dumps(ITEMS).replace("_counts", "_count"), "'expected_count' looks like"),
    "twice.json": (json.dumps(ITEMS).replace("PERSONA", "HOGAR"), "the key 'HOGAR' is repeated"),
    "fraction.json": (json.dumps(ITEMS).replace("1370", "1.375"), "1.375 is not a whole number"),
    "boolean.json": (json.dumps(ITEMS).replace("1370", "true"), "'True' is not a number"),
    "fraction.csv": (CLEAN.replace("1370", "13.7"), "line 2, PERSONA: the count '13.7' is not"),
    "negative.csv": (CLEAN.replace("1370", "-1"), "'-1' is not a number from 0"),
    "rounded.csv": (CLEAN.replace("1370", "1.4E+03"), "has dropped digits"),
    "unquoted.csv": (CLEAN.replace("1370", "1,370"), "line 2: there are more cells"),
    "open-quote.csv": (f'selection_code,note\n{A},"oops\n{B},x\n', "line 2: a double quote is"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_inventory_is_refused_with_its_cause(demo, tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(RxdbError, match=name) as refused:
        planned(demo, save(tmp_path / name, content))
    assert cause in str(refused.value)


def test_a_count_of_an_entity_that_the_profile_leaves_out_is_refused(demo, tmp_path):
    profile = call("inspect", demo, "--emit-profile", "--json").json
    profile |= {"entities": profile["entities"][:2], "foreign_keys": []}
    options = (
        *("--profile", save(tmp_path / "profile.json", json.dumps(profile))),
        *("--partitions", save(tmp_path / "radios.csv", CLEAN)),
        *("--output-root", tmp_path / "root"),
    )
    assert "PERSONA, which is not extracted" in refusal("extract-many", demo, *options)
    assert not list(tmp_path.glob("root/radio=*"))


def test_a_spreadsheets_inventory_becomes_count_checks(demo, tmp_path):
    sheet = "Radios de prueba;\r\nSelection Code;Persona\r\n61471101;137\r\n".encode("utf-16")
    options = ("--partitions", save(tmp_path / "a.csv", sheet), "--output-root", tmp_path / "root")
    manifest = rxdb("extract-many", demo, *options).json
    assert [entry["selection_code"] for entry in manifest["partitions"]] == [A]
    checks = load(tmp_path / "root" / f"radio={A}" / "validation.json")["checks"]
    assert [c["expected"] for c in checks if c["name"] == "count:PERSONA"] == [137]


def test_zeros_are_restored_only_where_one_code_fits(tmp_path):
    database = towns(tmp_path, ["001", "01", "2", "02", "000", "1E5"])
    inventory = save(tmp_path / "towns.txt", "2\n0\n1E5\n")
    assert [code for code, _ in planned(database, inventory)] == ["2", "000", "1E5"]
    with pytest.raises(RxdbError, match="lost its leading zeros, and could be '001' or '01'"):
        planned(database, save(inventory, "1\n"))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json"])
def test_what_rxdb_partitions_writes_reads_back(tmp_path, suffix):
    codes = ["=1+1", "'=1+1", "-01", "@a", "'7", "7", " 8", 'a,"b;', "#9", "ñ", ""]
    database, inventory = towns(tmp_path, codes), tmp_path / f"towns{suffix}"
    assert call("partitions", database, "--output", inventory).code == 0
    assert planned(database, inventory) == [(code, {"ITEM": 1}) for code in codes]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[(text, "1234.5") for text in ("1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5")],
        *[(text, "1234567") for text in ("1.234.567", "1'234'567", "12,34,567", "1.234567E+06")],
        ("0.123", "0.123"),
        ("1234.567", "1234.567"),
    ],
)
def test_a_number_with_decimals(text, number):
    assert parse_number(text, "here") == Decimal(number)


@pytest.mark.parametrize("text", ["1.234", "1,234"])
def test_one_mark_before_three_digits_is_settled_only_in_a_count(text):
    assert parse_count(text, "here") == 1234
    with pytest.raises(RxdbError, match=r"here: .* is ambiguous.* Write 1234 or 1\.2340"):
        parse_number(text, "here")


def extract_with(demo, profile):
    output = profile.with_suffix("")
    return call("extract", demo, "--profile", profile, "--selection-code", A, "--output", output)


@pytest.mark.parametrize(
    "content",
    [
        PROFILE.replace("\n", "\r\n").encode("utf-8-sig"),
        PROFILE.encode("utf-16"),
        PROFILE.encode("cp1252"),
        PROFILE.replace("    own_id: XHID\n", "    own_id: XHID\n    blocked_variables:\n"),
        PROFILE.replace("selection_entity: ", "selection_entity: &level ").replace(
            "identity_scope: RADIO", "identity_scope: *level"
        ),
    ],
    ids=["bom", "utf-16", "cp1252", "blank key", "alias"],
)
def test_each_form_of_a_profile_gives_the_same_slice(demo, tmp_path, content):
    results = [
        extract_with(demo, save(tmp_path / name, text))
        for name, text in (("clean.yaml", PROFILE), ("saved.yaml", content))
    ]
    assert [result.code for result in results] == [0, 0]
    clean, saved = (load(tmp_path / name / "dataset-manifest.json") for name in ("clean", "saved"))
    assert saved == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("name: argentina-2022", "name: 2022", "read as the number 2022. Put it in quotes"),
        ("[PERSONA.HNVUA]", "[NO]", "read as the value False. Put it in quotes"),
        ("[PERSONA.HNVUA]", "[]\n    missing_codes: {EDAD: {missing: 010}}", "would turn 010"),
        ("[PERSONA.HNVUA]", "[]\n    missing_codes: {EDAD: {missing: .nan}}", "would turn .nan"),
        ("[PERSONA.HNVUA]", "[]\n    variables:", "variables must be array"),
        ("[PERSONA.HNVUA]", "[]\n    blocked_variables: []", "'blocked_variables' is repeated"),
        ("blocked_variables", "blocked_variable", "Did you mean blocked_variables"),
        ("\n  HOGAR: XHID", "\n\tHOGAR: XHID", "indented with a tab"),
    ],
)
def test_what_yaml_would_change_in_a_profile_is_refused(demo, tmp_path, old, new, cause):
    profile = save(tmp_path / "profile.yaml", PROFILE.replace(old, new))
    error = extract_with(demo, profile).error
    assert error.startswith(str(profile))
    assert cause in error
