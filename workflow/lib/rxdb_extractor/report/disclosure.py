"""Hide small counts, and enough others that no total gives one away."""

from collections.abc import Sequence

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.support.documents import Document
from rxdb_extractor.tables.quality import CLASSES

_MIN_CELL = 10


def minimum_cell(dictionary: Dictionary) -> int:
    return max(_MIN_CELL, *(entity.disclosure_threshold for entity in dictionary.entities))


def is_small(count: int, minimum: int) -> bool:
    return 0 < count < minimum


def protect(counts: Sequence[int], minimum: int) -> list[int | None]:
    """The parts of a known total, with None for the hidden ones."""
    hidden = {place for place, count in enumerate(counts) if is_small(count, minimum)}
    large = sorted((count, place) for place, count in enumerate(counts) if count >= minimum)
    # The total tells what the hidden parts add up to, and that must leave each of them open.
    too_few = sum(counts[place] - 1 for place in hidden) < minimum
    if hidden and large and too_few:
        hidden.add(large[0][1])
    return [None if place in hidden else count for place, count in enumerate(counts)]


def protect_variable(measured: Document, minimum: int) -> Document:
    """A variable of quality.json. Its bars and its classes but `valid` add up to its records."""
    bars = measured["distribution"] or []
    others = CLASSES[1:]
    parts = [bar["count"] for bar in bars] or [measured["valid"]]
    shown = protect([*parts, *(measured[name] for name in others)], minimum)
    of_valid, of_others = shown[: len(parts)], shown[len(parts) :]
    # Shown, it would split the hidden sum in two, and either half may be one small count.
    hides_valid = None in of_valid and (None in of_others or is_small(measured["valid"], minimum))
    return {
        "kind": measured["kind"],
        "counts": {"valid": None if hides_valid else measured["valid"]}
        | dict(zip(others, of_others, strict=True)),
        "bars": [bar | {"count": count} for bar, count in zip(bars, of_valid, strict=False)],
    }
