"""What library.c asks of the stand-in. A request is a line; a reply is lines, then an empty one.

Fields are separated by tabs, and the newlines of a program travel as tabs too.
"""

import os
import sys

import behaviour
from interpreter import LABELS, CompileError

from rxdb_extractor.support.errors import RxdbError


def open_dictionary(path):
    try:
        database = behaviour.open_database(path)
    except (RxdbError, OSError):
        return
    # On Linux the engine finds a classic database's files only in this way.
    wanted = [entity.pointer_path.split("\\")[-1] for entity in database.dictionary.entities[1:]]
    if path.endswith(".rxdb") or all(os.path.exists(name.lower()) for name in wanted):
        yield ["opened"]


def entities(path):
    for e in behaviour.entities(path):
        yield e.name, e.label, int(e.selectable), e.code_variable, e.label_variable


def variables(path, entity):
    for v in behaviour.open_database(path).dictionary.entity(entity).variables:
        yield v.name, v.label, v.alias, v.kind.upper()


def run(path, *lines):
    """A line with the fault, a line with the table's size or the error, then the rows."""
    spc = "\n".join(lines)
    yield [behaviour.fault_for(spc) or "none"]
    try:
        width, rows = behaviour.run(path, spc)
    except CompileError as error:
        yield "error", error.line, error
        return
    yield "table", width, int(bool(rows) or not behaviour.OPTIONS.get("no_output"))
    texts = {
        category: f"{_cell(category[0])}\t3{LABELS.get(category[1], '?')}\t{_cell(category[1])}"
        for category in {category for key, _ in rows for category in key}
    }
    for key, count in rows:
        yield *map(texts.get, key), _cell(count)


def _cell(value):
    """The cell's type as a digit, then its value. Type 0 is a null."""
    return "0" if value is None else f"{ {int: 1, float: 2, str: 3}[type(value)] }{value}"


if __name__ == "__main__":
    behaviour.note()
    sys.stdout.reconfigure(encoding=behaviour.OPTIONS.get("encoding", "utf-8"))
    actions = {action.__name__: action for action in (open_dictionary, entities, variables, run)}
    actions["version"] = lambda _: [[f"Stand-in for RedEngine {behaviour.VERSION} (build 9.9.9)"]]
    for request in sys.stdin:
        name, *arguments = request.rstrip("\n").split("\t")
        lines = ("\t".join(map(str, fields)) + "\n" for fields in actions[name](*arguments))
        print("".join(lines), flush=True)
