"""The value labels that come with the engine's tables."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress, repeat
from operator import eq
from typing import Any

from rxdb_extractor.model.dictionary import Entity, Variable
from rxdb_extractor.model.states import VALID

# Pairs of a value and its label.
Labels = list[tuple[Any, Any]]

_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*(e[-+]?\d+)?|[-+]?(nan|inf\w*)", re.IGNORECASE)
_LARGEST_CODE_WITH_A_NUMBER_AS_LABEL = 99
# A label may repeat a code, as "06147 Carlos Casares" does. Longer values could be identifiers.
_LONGEST_REPEATED_NUMBER = 6
_LONGEST_REPEATED_TEXT = 3


def distinct_labels(values: list[Any], labels: list[Any], masks: list[Any]) -> Labels:
    """Each valid value of a dimension with its label. There are none if `labels` is empty."""
    pairs = zip(values, labels, strict=False)
    return list(dict(compress(pairs, map(eq, masks, repeat(VALID)))).items())


def dictionary_labels(variable: Variable, labels: Labels) -> dict[str, str]:
    """By code, the labels that a dictionary declares.

    An engine may give a value with no label as its own label. That would put names, identifiers and
    incomes into the codebook, so a label that only repeats its value is dropped, with the value.
    """
    kept = {}
    for value, label in labels:
        if isinstance(label, str) and label.strip() not in ("", str(value)):
            code = _code(variable, value)
            if not _repeats(code, label.strip()):
                kept[code] = label.strip()
    return kept


def with_labels(entity: Entity, labels: Mapping[str, Mapping[str, str]]) -> Entity:
    """The entity with these labels, by variable, as its categories in the order of their codes."""

    def labelled(variable: Variable) -> Variable:
        own = labels.get(variable.name, {})
        codes = sorted(own) if variable.kind == "string" else sorted(own, key=float)
        return replace(variable, categories=tuple((code, own[code]) for code in codes))

    return replace(entity, variables=tuple(map(labelled, entity.variables)))


def _code(variable: Variable, value: Any) -> str:
    if variable.kind == "string":
        return str(value).rstrip(" ")
    return str(int(value)) if float(value).is_integer() else repr(float(value))


def _repeats(code: str, label: str) -> bool:
    """Whether the label is the value, perhaps padded, rounded, cut short or in a sentence."""
    if _NUMBER.fullmatch(label):
        is_small = code.isdecimal() and float(code) <= _LARGEST_CODE_WITH_A_NUMBER_AS_LABEL
        return not (is_small and label.isdecimal() and float(label) != float(code))
    value, text = (re.sub(r"\W", "", part).casefold() for part in (code, label))
    longest = _LONGEST_REPEATED_NUMBER if value.isdecimal() else _LONGEST_REPEATED_TEXT
    return text in value or (len(value) > longest and value in text)
