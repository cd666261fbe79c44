"""Parse either kind of classic dictionary."""

from functools import partial
from pathlib import Path

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.dic import parse_dic
from rxdb_extractor.source.native.dicx import parse_dicx
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.text import choose_encoding


def parse_dictionary(
    data: bytes, path: Path, encoding: str | None, files: DataFiles | None = None
) -> Dictionary:
    """Without `files`, an encoding is detected from the dictionary alone."""
    parse = parse_dic if path.suffix.lower() == ".dic" else parse_dicx
    return parse(data, path, partial(choose_encoding, encoding, files))


def declared_files(dictionary: Dictionary) -> list[str]:
    """The paths of the pointer files, the root's first, and then those of the variables."""
    entities = dictionary.entities
    return [entity.pointer_path for entity in entities] + [
        layout.storage_of(variable).path for entity in entities for variable in entity.variables
    ]
