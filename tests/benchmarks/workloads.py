"""Synthetic databases to time: the national workload, and shapes unlike it."""

import numpy as np

from rxdb_extractor.demo.census import generate_census
from rxdb_extractor.demo.geography import NATIONAL_RADIOS
from rxdb_extractor.demo.questions import QUESTIONS, Question, question, weighted
from rxdb_extractor.model.dictionary import Storage, Variable

VARIABLE_COUNTS = {"VIVIENDA": 13, "HOGAR": 30, "PERSONA": 40}

# In the mix that makes the national workload 1.2 GB.
_WIDTHS = (2, 3, 4, 3, 2, 5, 3, 4, 7, 3, 2, 4, 3, 10, 3, 4, 2, 6)


def _filler(entity, number):
    """A skewed variable with missing values; every other one is not asked of everybody."""
    codes = range(2 ** _WIDTHS[number % len(_WIDTHS)] - 2)
    random = np.random.default_rng(number)
    return question(
        f"{entity[0]}{number:03}",
        f"Synthetic variable {number}",
        codes,
        weighted(0, 1 / np.arange(1, len(codes) + 1) ** 1.5),
        asked_of=(lambda so_far: random.random(len(so_far["place"])) < 0.8) if number % 2 else None,
        unanswered=0.02,
    )


def _text(number, width):
    """Free text with accents, drawn from 5,000 phrases."""
    random = np.random.default_rng(number)
    words = np.array(["peón", "de", "campo", "maestra", "albañil", "venta", "ómnibus", "taller"])
    phrases = np.array([" ".join(random.choice(words, width // 8)) for _ in range(5000)])
    storage = Storage("CHR", width, f"demo_text{number}.rbf")
    return Question(
        Variable(f"TEXT{number}", "string", storage=storage),
        lambda random, so_far: random.choice(phrases, len(so_far["place"])),
    )


def _questions(counts):
    return {
        entity: asked + [_filler(entity, n) for n in range(counts[entity] - len(asked))]
        for entity, asked in QUESTIONS.items()
    }


def generate(folder, scale, shape="national"):
    """`scale` is the share of a national census of 66,422 radios."""
    questions = _questions(VARIABLE_COUNTS | ({"PERSONA": 157} if shape == "wide" else {}))
    if shape == "text":
        questions["PERSONA"] += [_text(number, 200) for number in range(3)]
    census = generate_census(folder, round(NATIONAL_RADIOS * scale), seed=1, questions=questions)
    if shape == "skewed":
        _skew(folder / "demo_vivienda.ptr")
    return census


def _skew(pointers):
    """Share the dwellings among the radios by a power law: a few hold most of them."""
    offsets = np.fromfile(pointers, "<u4")
    sizes = np.random.default_rng(1).permutation(1 / np.arange(1, len(offsets)) ** 1.2)
    offsets[1:] = np.round(np.cumsum(sizes) / sizes.sum() * offsets[-1])
    offsets.tofile(pointers)
