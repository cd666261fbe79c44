"""Commands to try on a run that has just passed."""

import re
from pathlib import Path

from rxdb_extractor.stored import layout
from rxdb_extractor.support.documents import read_json

# Words that mean the same, unquoted, to every shell.
_PLAIN_WORD = re.compile(r"[\w./:=-]+")
# Between double quotes, these are still special to some shell.
_UNQUOTABLE = re.compile(r'["$`!%\\]')


def next_steps(root: Path) -> str:
    path = root.as_posix()
    if not _PLAIN_WORD.fullmatch(path):
        path = "ROOT" if _UNQUOTABLE.search(path) else f'"{path}"'
    commands = [
        *(f"tabulate {path} {entity} --by {name}" for entity, name in _example_variables(root)[:1]),
        f"export {path} --format dta --output stata",
        f"verify {path}",
    ]
    return "\n  rxdb ".join(["Try next:", *commands])


def _example_variables(root: Path) -> list[tuple[str, str]]:
    """The labelled variables, those of the entity with the most records first."""
    records = read_json(root / layout.RUN_MANIFEST)["coverage"]["records"]
    entities = [e for e in read_json(root / layout.CODEBOOK)["entities"] if e["name"] in records]
    entities.sort(key=lambda entity: -records[entity["name"]]["extracted"])
    return [
        (entity["name"], variable["name"])
        for entity in entities
        for variable in entity["variables"]
        if variable["categories"] and _PLAIN_WORD.fullmatch(entity["name"] + variable["name"])
    ]
