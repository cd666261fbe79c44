"""What library.c asks of the stand-in. A request is a line; a reply is lines, then an empty one.

Fields are separated by tabs, and the newlines of a program travel as tabs too.
"""

import os
import sys

import behaviour
from interpreter import CompileError

from rxdb_extractor.support.errors import RxdbError


def open_dictionary(path):
    try:
        database = behaviour.open_database(path)
    except (RxdbError, OSError):
        return
    # On Linux the engine finds a classic database's files only in this way.
    wanted = [entity.pointer_path.split("\\")[-1] for entity in database.dictionary.entities[1:]]
    is_found = all(os.path.exists(name.lower()) for name in wanted)
    if is_found or path.endswith(".rxdb") or sys.platform != "linux":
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
        labels, rows = behaviour.run(path, spc)
    except CompileError as error:
        yield "error", error.line, error
        return
    yield "table", len(labels), int(bool(rows) or not behaviour.OPTIONS.get("no_output"))
    # One mapping a dimension, as the 2 of one and the 2.0 of another are equal keys.
    texts = list(map(_cells_by_category, labels))
    for key, count in rows:
        yield *map(dict.get, texts, key), _cell(count)


def _cells_by_category(labels):
    example = next((value for value, _ in labels if value is not None), 0)
    return {
        (value, mask): f"{_cell(value, example)}\t{_cell(label)}\t{_cell(mask)}"
        for (value, mask), label in labels.items()
    }


def _cell(value, example=0):
    """The type as a digit, then `=` and the value. A null has the type of its column's example."""
    kind = {int: 1, float: 2, str: 3}[type(example if value is None else value)]
    return str(kind) if value is None else f"{kind}={value}"


if __name__ == "__main__":
    behaviour.note()
    sys.stdin.reconfigure(encoding="utf-8")
    sys.stdout.reconfigure(encoding=behaviour.OPTIONS.get("encoding", "utf-8"), newline="\n")
    actions = {action.__name__: action for action in (open_dictionary, entities, variables, run)}
    actions["version"] = lambda _: [[f"Stand-in for RedEngine {behaviour.VERSION} (build 9.9.9)"]]
    for request in sys.stdin:
        name, *arguments = request.rstrip("\n").split("\t")
        lines = ("\t".join(map(str, fields)) + "\n" for fields in actions[name](*arguments))
        print("".join(lines), flush=True)
