"""Generate a synthetic census of any size, in bounded memory."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rxdb_extractor.demo.files import PointerWriter, ValueWriter, write_dicx
from rxdb_extractor.demo.geography import LEVELS, MIN_RADIOS, Areas, Level, draw_areas, places
from rxdb_extractor.demo.questions import QUESTIONS, Question
from rxdb_extractor.model.dictionary import Dictionary, Entity, Storage, Variable
from rxdb_extractor.source.native.layout import storage_of
from rxdb_extractor.support.arrays import Numbers
from rxdb_extractor.support.errors import RxdbError

DEMO_RADIOS = 20

_MAX_RADIOS = 250_000  # beyond this, area codes outgrow their digits
_FILE_NAME = "demo.dicx"
_LABEL = "Synthetic census from rxdb demo"
_RECORD_LABELS = {"VIVIENDA": "Dwelling", "HOGAR": "Household", "PERSONA": "Person"}
_EXAMPLE_DWELLINGS, _EXAMPLE_HOUSEHOLDS, _EXAMPLE_PERSONS = 73, 56, 137
_RADIOS_AT_ONCE = 400

Questions = Mapping[str, Sequence[Question]]


class Census(NamedTuple):
    path: Path
    rows: dict[str, int]


def generate_census(
    folder: Path,
    radios: int = DEMO_RADIOS,
    seed: int = 0,
    questions: Questions = QUESTIONS,
    weights: Mapping[str, str] | None = None,
) -> Census:
    """`weights` names the variable that an entity declares as its weight."""
    if radios > _MAX_RADIOS:
        raise RxdbError(f"--scale: the limit is {_MAX_RADIOS // DEMO_RADIOS:,}.")
    if seed < 0:
        raise RxdbError("--seed: give a whole number from 0.")
    dictionary = _dictionary(questions, weights or {})
    _refuse_foreign_files(folder, dictionary)
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".staging-") as name:
        staging = Path(name)
        pointers = {e.name: PointerWriter(staging, e) for e in dictionary.entities}
        values = {v.name: ValueWriter(staging, v) for e in dictionary.entities for v in e.variables}
        pointers[dictionary.root.name].append(np.ones(1, int))
        levels = draw_areas(random, max(radios, MIN_RADIOS))
        full_codes = np.array([""])
        for level, areas in zip(LEVELS, levels, strict=True):
            pointers[level.name].append(areas.per_parent)
            codes = np.char.zfill(areas.codes.astype(str), level.digits)
            values[f"ID{level.name}"].append(codes)
            values[f"NOM{level.name}"].append(np.char.add(f"{level.label} ", codes))
            full_codes = np.char.add(np.repeat(full_codes, areas.per_parent), codes)
            values[level.name].append(full_codes)
        _write_records(random, levels[-1], questions, pointers, values)
        for writer in values.values():
            writer.close()
        write_dicx(staging / _FILE_NAME, dictionary)
        for path in sorted(staging.iterdir()):
            os.replace(path, folder / path.name)
    return Census(folder / _FILE_NAME, {name: writer.rows for name, writer in pointers.items()})


def _dictionary(questions: Questions, weights: Mapping[str, str]) -> Dictionary:
    entities = [Entity("CENSO", None, label=_LABEL, pointer_path="demo_censo.ptr")]
    for level in LEVELS:
        entities.append(_area_entity(level, entities[-1].name))
    for name, label in _RECORD_LABELS.items():
        variables = tuple(question.variable for question in questions[name])
        path = f"demo_{name.lower()}.ptr"
        entity = Entity(name, entities[-1].name, variables, label, pointer_path=path)
        entities.append(replace(entity, weight_variable=weights.get(name, "")))
    return Dictionary(_FILE_NAME, tuple(entities), _LABEL)


def _area_entity(level: Level, parent: str) -> Entity:
    digits = sum(above.digits for above in LEVELS[: LEVELS.index(level) + 1])
    # As in Argentina's census, one variable has the name of its entity.
    code, name, full_code = (
        Variable(name, "string", label, storage=Storage("CHR", size, f"demo_{name.lower()}.rbf"))
        for name, label, size in (
            (f"ID{level.name}", f"Code of the {level.label}", level.digits),
            (f"NOM{level.name}", f"Name of the {level.label}", 20),
            (level.name, f"Full code of the {level.label}", digits),
        )
    )
    return Entity(
        name=level.name,
        parent=parent,
        variables=(code, name, full_code),
        label=level.label,
        selectable=True,
        code_variable=code.name,
        label_variable=name.name,
        pointer_path=f"demo_{level.name.lower()}.ptr",
    )


def _refuse_foreign_files(folder: Path, dictionary: Dictionary) -> None:
    if (folder / _FILE_NAME).is_file() and _LABEL.encode() in (folder / _FILE_NAME).read_bytes():
        return
    data = [storage_of(v).path for entity in dictionary.entities for v in entity.variables]
    for name in (_FILE_NAME, *data, *(entity.pointer_path for entity in dictionary.entities)):
        if (folder / name).exists():
            raise RxdbError(f"{folder / name} exists, and is no demo's. Choose another folder.")


def _write_records(
    random: np.random.Generator,
    radios: Areas,
    questions: Questions,
    pointers: Mapping[str, PointerWriter],
    values: Mapping[str, ValueWriter],
) -> None:
    dwellings = 1 + random.gamma(6, 267 / 6, len(radios.codes)).astype(int)
    dwellings[radios.example] = _EXAMPLE_DWELLINGS
    dwellings[radios.example + 1] = 0
    for start in range(0, len(dwellings), _RADIOS_AT_ONCE):
        some = dwellings[start : start + _RADIOS_AT_ONCE]
        households, persons = _draw_sizes(random, some, radios.example - start)
        sizes = (some, households, persons, np.zeros(0, int))
        for entity, per_parent, children in zip(_RECORD_LABELS, sizes, sizes[1:], strict=False):
            pointers[entity].append(per_parent)
            answers = {"place": places(per_parent), "children": children}
            for variable, draw in questions[entity]:
                answers[variable.name] = draw(random, answers)
                values[variable.name].append(answers[variable.name])


def _draw_sizes(
    random: np.random.Generator, dwellings: Numbers, example: int
) -> tuple[Numbers, Numbers]:
    """Households per dwelling and persons per household, exact in the example radio."""
    has_example = 0 <= example < len(dwellings)
    households = random.choice(4, dwellings.sum(), p=[0.122, 0.865, 0.011, 0.002])
    first = dwellings[:example].sum()
    if has_example:
        occupied = random.permutation(_EXAMPLE_DWELLINGS) < _EXAMPLE_HOUSEHOLDS
        households[first : first + _EXAMPLE_DWELLINGS] = occupied
    persons = np.minimum(1 + random.poisson(1.868, households.sum()), 31)
    if has_example:
        first = households[:first].sum()
        shares = np.full(_EXAMPLE_HOUSEHOLDS, 1 / _EXAMPLE_HOUSEHOLDS)
        others = random.multinomial(_EXAMPLE_PERSONS - _EXAMPLE_HOUSEHOLDS, shares)
        persons[first : first + _EXAMPLE_HOUSEHOLDS] = 1 + others
    return households, persons
