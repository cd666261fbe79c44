"""Write a classic database: a .dicx, with pointers and values appended piece by piece."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from rxdb_extractor.model.dictionary import Dictionary, Entity, Variable
from rxdb_extractor.source.native.layout import storage_of
from rxdb_extractor.support.arrays import Numbers

_LANES = 32


def _append(path: Path, data: Numbers) -> None:
    with open(path, "ab") as file:
        file.write(data.tobytes())


class PointerWriter:
    def __init__(self, folder: Path, entity: Entity) -> None:
        self._path = folder / entity.pointer_path
        self.rows = 0
        _append(self._path, np.zeros(1, "<u4"))

    def append(self, children_per_parent: Numbers) -> None:
        _append(self._path, (self.rows + np.cumsum(children_per_parent)).astype("<u4"))
        self.rows += int(children_per_parent.sum())


class ValueWriter:
    """Writes CHR or PCK. Packed values wait until they fill whole words."""

    def __init__(self, folder: Path, variable: Variable) -> None:
        self._storage = storage_of(variable)
        self._path = folder / self._storage.path
        self._waiting: Numbers = np.zeros(0, np.uint32)

    def append(self, values: Numbers) -> None:
        size = self._storage.size
        if self._storage.format == "CHR":
            padded = np.char.ljust(np.char.encode(values, "cp1252"), size)
            _append(self._path, padded.astype(f"S{size}"))
            return
        values = np.concatenate([self._waiting, values.astype(np.uint32)])
        whole = len(values) - len(values) % _LANES
        _append(self._path, _pack(values[:whole], size))
        self._waiting = values[whole:]

    def close(self) -> None:
        if len(self._waiting):
            self.append(np.zeros(_LANES - len(self._waiting), np.uint32))


def _pack(values: Numbers, width: int) -> Numbers:
    lanes = np.ascontiguousarray(values.reshape(-1, _LANES).T) << (32 - width)
    words = np.zeros((width, lanes.shape[1]), "<u4")
    for lane in range(_LANES):
        word, offset = divmod(lane * width, 32)
        words[word] |= lanes[lane] >> offset
        if offset + width > 32:
            words[word + 1] |= lanes[lane] << (32 - offset)
    return words.T


def write_dicx(path: Path, dictionary: Dictionary) -> None:
    document = Element("redDictionary_XML")
    general = SubElement(document, "general")
    _fill(general, typeType="DICX", name=dictionary.file_name, label=dictionary.label)
    _fill(SubElement(general, "version"), major=7, minor=0, revision=0, construction=0)
    elements: dict[str | None, Element] = {None: document}
    for number, entity in enumerate(dictionary.entities):
        element = SubElement(elements[entity.parent], "entity" if entity.parent else "root")
        elements[entity.name] = element
        _fill(
            element,
            name=entity.name,
            label=entity.label,
            selectable="true" if entity.selectable else None,
            refCode=entity.code_variable,
            refLabel=entity.label_variable,
            weightVar=entity.weight_variable,
            filename=f".\\{entity.pointer_path}",
            tag=100 + number,
        )
        for variable in entity.variables:
            _describe(SubElement(element, "variable"), variable)
    ElementTree.indent(document)
    path.write_bytes(ElementTree.tostring(document, encoding="UTF-8", xml_declaration=True))


def _describe(element: Element, variable: Variable) -> None:
    storage = storage_of(variable)
    _fill(
        element,
        name=variable.name,
        alias=variable.alias,
        label=variable.label,
        varType=None if variable.kind == "integer" else variable.kind.upper(),
        decimals=variable.decimals or None,
    )
    for low, high in variable.ranges:
        _fill(SubElement(element, "range"), rangeItemType=4, rangeMin=low, rangeMax=high)
    _fill(element, notappl=variable.not_applicable, missing=variable.missing)
    if variable.categories:
        labels = SubElement(element, "valueLabels")
        for code, label in variable.categories:
            _fill(SubElement(labels, "valueLabelElement"), value=code, label=label)
    _fill(element, filename=f".\\{storage.path}")
    _fill(SubElement(element, "varDicChoice"), datasetType=storage.format, datasetSize=storage.size)


def _fill(element: Element, **children: object) -> None:
    for tag, value in children.items():
        if value not in (None, ""):
            SubElement(element, tag).text = str(value)
