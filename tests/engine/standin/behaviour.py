"""How the stand-in behaves or misbehaves, as set by the JSON in the variable STANDIN.

version      the engine's version
root         whether the root is among the entities
real_numbers whether whole numbers come as reals
restarts     whether NUMBER restarts in each area
no_output    whether an empty table is no table at all
fault        a key of TABLE_FAULTS, or a fault of the process, which bridge.py and library.c act out
when         the fault strikes the programs that hold this text
journal      a file that gets a line for each process and each program
"""

import json
import os
from functools import cache

from interpreter import NOT_APPLICABLE, CompileError, Database, Program, with_margins

OPTIONS = json.loads(os.environ.get("STANDIN", "{}"))
VERSION = OPTIONS.get("version", "1.3.0")
HAS_CMPCODE = VERSION >= "1.2"

open_database = cache(Database)


def _last_becomes(change):
    """A fault that replaces the last record's cell with those that `change` makes of it."""

    def fault(cells):
        key = next(reversed(cells))
        del cells[key]
        for changed, count in change(key):
            cells[changed] += count

    return fault


def _own_id(category):
    return _last_becomes(lambda key: [((category, *key[1:]), 1)])


def _last_value(category):
    return _last_becomes(lambda key: [((*key[:-1], category), 1)])


TABLE_FAULTS = {
    "suppressed": _last_becomes(lambda key: []),
    "perturbed": _last_becomes(lambda key: [(key, 2)]),
    "duplicate": _last_becomes(lambda key: [(key, 1), ((*key[:-1], NOT_APPLICABLE), 1)]),
    "null_id": _own_id(NOT_APPLICABLE),
    "fractional_id": _own_id((1.5, 0)),
    "zero_id": _own_id((0, 0)),
    "other_id": _own_id((99_999, 0)),
    "null_mask": _last_value((None, None)),
    "unknown_mask": _last_value((None, 7)),
    "null_value": _last_value((None, 0)),
    "fractional_value": _last_value((987.25, 0)),
    "other_area": _last_value(("999999999", 0)),
}


def note(**entry):
    if "journal" in OPTIONS:
        with open(OPTIONS["journal"], "a") as journal:
            print(json.dumps({"pid": os.getpid(), "parent": os.getppid(), **entry}), file=journal)


def fault_for(spc):
    return OPTIONS.get("fault") if OPTIONS.get("when", "FREQ") in spc else None


def entities(path):
    return open_database(path).dictionary.entities[0 if OPTIONS.get("root") else 1 :]


def run(path, spc):
    """The number of dimensions, and the rows of the program's table."""
    note(spc=spc)
    fault = fault_for(spc)
    if fault == "compile_error":
        raise CompileError("the stand-in refuses this program", 2)
    restarts = OPTIONS.get("restarts", True)
    program = Program(open_database(path), spc, cmpcode=HAS_CMPCODE, restarts=restarts)
    cells = program.cells()
    if fault in TABLE_FAULTS:
        TABLE_FAULTS[fault](cells)
    rows = with_margins(cells, program.width)
    if OPTIONS.get("real_numbers"):
        rows = [(tuple(map(_as_reals, key)), float(count)) for key, count in rows]
    return program.width, rows


def _as_reals(category):
    return tuple(float(part) if isinstance(part, int) else part for part in category)
