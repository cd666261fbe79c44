"""Read YAML, and refuse what would be silently changed or would not fit in memory."""

import re
from pathlib import Path
from typing import Any

import yaml

from rxdb_extractor.support import limits
from rxdb_extractor.support.errors import RxdbError

_PLAIN_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,39})(\.[0-9]*)?|\.[0-9]+)")

# PyYAML lets Python's own errors through, as for a date that does not exist.
_UNREADABLE = (
    yaml.YAMLError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


class _Loader(yaml.CSafeLoader):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        # YAML takes 010 for 8, and 1:30 for 90.
        if node.tag.endswith((":int", ":float")) and not _PLAIN_NUMBER.fullmatch(node.value):
            raise _fault(
                node,
                f"YAML would turn {node.value[:40]} into a number that is written otherwise. "
                "Put a code in quotes, and write a number in plain digits, with no leading zero",
            )
        return super().construct_object(node, deep)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _fault(key, f"the key {str(key.value)[:60]!r} is repeated. Keep one")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _fault(node: Any, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def parse_yaml(text: str, path: Path) -> Any:
    try:
        _check_expansion(text, path)
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "".join(text.split("\n", line)[line - 1 : line]).lstrip(" ").startswith("\t"):
            problem = "it is indented with a tab. Use blanks"
        raise RxdbError(f"{path}, line {line}: not usable YAML: {problem}.") from None
    except _UNREADABLE as error:
        raise RxdbError(f"{path}: not usable YAML: {' '.join(str(error).split())}.") from None
    limits.check_nesting(document, path)
    return document


def _check_expansion(text: str, path: Path) -> None:
    """Count the values as if each alias were written out, before any is built."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
            # An alias inside its own anchor would never end.
            sizes[event.anchor] = limits.MAX_YAML_VALUES
            limits.check_limit(path, len(opened), limits.MAX_NESTING, "levels of nesting")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            # A long text weighs more, as each use of it is hashed and stored in full.
            sizes[event.anchor] = 1 + len(event.value) // 64
            values += sizes[event.anchor]
        limits.check_limit(path, values, limits.MAX_YAML_VALUES, "values, with aliases written out")
