"""Damage bytes, text and documents at random."""

import json
import re

WORDS = [
    *("", " ", "0", "-1", "1", "7", "33", "64", "1e99", "1e-99", "-1e40", "0.5", "nan", "9" * 39),
    *(
        "9" * 5000,
        "2147483648",
        "4294967296",
        "32767",
        "٣",
        "²",
        "\0",
        "\n",
        "é",
        "İ",
        "..",
        "../x",
    ),
    *("/dev/zero", "A" * 300, "'", '"', "$(touch x)", "{x}", "%s", "true", "null", "*a", "&a"),
    *("!!set", "!!binary", "!!timestamp", "<<", "? ", "2020-13-45", ",", ";", "\t", "[", "{"),
    *("PCK", "BIN", "CHR", "INT", "LNG", "DBL", "REAL", "STRING", "ROOT", "TOWN", "ITEM", "N"),
]
VALUES = [None, True, False, 0, -1, 1.5, 10**30, float("inf"), float("nan"), "\ud800", [], {}]
_EDGES = [b"\0", b"\xff", b"\xff\xff", b"\xff" * 6, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\x01\0"]


def mutate_bytes(random, data, start=0):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 8))):
        at = random.randrange(min(start, len(data)), len(data) + 1)
        span = random.choice((1, 2, 4, 40))
        edge = random.choice(_EDGES)
        match random.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + span]
            case 2:
                data[at:at] = data[at : at + span]
            case 3 | 4:
                data[at : at + len(edge)] = edge
            case _:
                data[at : at + 1] = random.randbytes(1)
    return bytes(data)


def mutate_words(random, text, pattern=r"[\w.]+"):
    """Replace a few matches, with a hard word or with another match."""
    for _ in range(random.choice((1, 1, 2, 4))):
        matches = list(re.finditer(pattern, text))
        if matches:
            target = random.choice(matches)
            word = random.choice([random.choice(WORDS), random.choice(matches)[0]])
            text = text[: target.start()] + word + text[target.end() :]
    return text


def mutate_document(random, document):
    """Remove, replace or swap one value of a JSON document, in place."""
    places = list(_places(document))
    (parent, key), (other, other_key) = random.choice(places), random.choice(places)
    match random.randrange(6):
        case 0:
            del parent[key]
        case 1:
            parent[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(parent, dict):
            parent[random.choice(WORDS)] = parent.pop(key)
        case 3:
            parent[key] = random.choice(WORDS)
        case _:
            parent[key] = json.loads(json.dumps(random.choice(VALUES)))
    return document


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
