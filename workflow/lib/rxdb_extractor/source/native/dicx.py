"""The XML .dicx dictionary."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from rxdb_extractor.model.dictionary import Dictionary, Entity, Variable
from rxdb_extractor.source.native import declarations
from rxdb_extractor.source.native.declarations import DeclarationError
from rxdb_extractor.source.native.text import EncodingChooser
from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError

# Entities nest, and the deepest one's variables have a few levels of their own.
_MAX_XML_DEPTH = limits.MAX_NESTING + 8
# The format is younger than DOS, and a few short names could be mistaken for its CP850.
_ENCODINGS = ["utf-8", "cp1252"]


class _ShallowTree(TreeBuilder):
    """Stops at too deep a level, before the rest is built."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._depth = 0

    def start(self, tag: Any, attributes: Any, /) -> Element:
        self._depth += 1
        if self._depth > _MAX_XML_DEPTH:
            raise limits.past_limit(self._path, limits.MAX_NESTING, "levels of nesting")
        return super().start(tag, attributes)

    def end(self, tag: Any, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def parse_dicx(data: bytes, path: Path, choose_encoding: EncodingChooser) -> Dictionary:
    markup = data.count(b"<") + data.count(b"=")
    limits.check_limit(path, markup, limits.MAX_XML_TAGS, "XML tags and attributes")
    parser = XMLParser(target=_ShallowTree(path), forbid_dtd=True)
    try:
        parser.feed(data)
        document = parser.close()
    except DefusedXmlException:
        raise RxdbError(
            f"{path}: a dictionary may not declare a DTD or XML entities. Remove its DOCTYPE."
        ) from None
    except (ParseError, LookupError, ValueError) as error:
        raise RxdbError(f"{path}: not valid XML ({error}). Get a fresh copy.") from None
    root = document.find("root")
    if document.tag != "redDictionary_XML" or root is None:
        raise RxdbError(f"{path}: not a REDATAM dictionary: it has no redDictionary_XML/root.")
    entities: list[Entity] = []
    _read_entity(root, [], path, entities)
    storages = (variable.storage for entity in entities for variable in entity.variables)
    texts = (storage for storage in storages if storage and storage.format == "CHR")
    return Dictionary(
        file_name=path.name,
        entities=tuple(entities),
        label=_text(document, "general/label"),
        # The XML's own encoding says nothing about the text in the data files.
        encoding=choose_encoding(_ENCODINGS, b"", texts),
    )


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _read_entity(element: Element, ancestors: list[str], path: Path, found: list[Entity]) -> None:
    name = _text(element, "name")
    declared = element.findall("variable")
    variables_so_far = len(declared) + sum(len(entity.variables) for entity in found)
    declarations.check_size(str(path), len(ancestors) + 1, len(found) + 1, variables_so_far)
    variables = []
    for variable in declared:
        try:
            variables.append(_variable(variable))
        except DeclarationError as error:
            place = f"{name}.{_text(variable, 'name')}"
            raise RxdbError(f"{path}: variable {place[:80]!r}: {error}.") from None
    entity = Entity(
        name=name,
        parent=ancestors[-1] if ancestors else None,
        variables=tuple(variables),
        label=_text(element, "label"),
        alias=_text(element, "alias"),
        documentation=_text(element, "documentation"),
        selectable=_text(element, "selectable").lower() in ("true", "1"),
        code_variable=_text(element, "refCode"),
        label_variable=_text(element, "refLabel"),
        weight_variable=_text(element, "weightVar"),
        pointer_path=_text(element, "filename"),
    )
    found.append(declarations.declare_entity(entity))
    for child in element.findall("entity"):
        _read_entity(child, [*ancestors, name], path, found)


def _variable(element: Element) -> Variable:
    described = Variable(
        name=_text(element, "name"),
        kind="string",
        label=_text(element, "label"),
        alias=_text(element, "alias"),
        group=_text(element, "group"),
        documentation=_text(element, "documentation"),
        categories=tuple(
            (_text(category, "value"), _text(category, "label"))
            for category in element.iter("valueLabelElement")
        ),
        storage=declarations.declare_storage(
            _text(element, "varDicChoice/datasetType"),
            _text(element, "varDicChoice/datasetSize"),
            _text(element, "filename"),
        ),
    )
    return declarations.declare_variable(
        described,
        _text(element, "varType"),
        _text(element, "decimals"),
        [(_text(span, "rangeMin"), _text(span, "rangeMax")) for span in element.findall("range")],
        _text(element, "notappl"),
        _text(element, "missing"),
    )
