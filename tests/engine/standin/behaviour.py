"""How the stand-in behaves or misbehaves, as set by the JSON in the variable STANDIN.

version      the engine's version
root         whether the root is among the entities
real_numbers whether whole numbers come as reals
restarts     whether NUMBER restarts in each area
weights      whether a declared weight is applied unasked, as it is by default
exclusive    a lock file: only one process at a time can open a dictionary
waits        whether a process waits for that lock, or fails at once
labels       whether the bridge sends value labels, which the R bridge does not
no_output    whether an empty table is no table at all
fault        a key of TABLE_FAULTS, or a fault of the process, which bridge.py and library.c act out
when         the fault strikes the programs that hold this text
unless       and not this text
journal      a file that gets a line for each process and each program
"""

import json
import os
from functools import cache

from filelock import FileLock, Timeout
from interpreter import NOT_APPLICABLE, CompileError, Database, Program, with_margins

from rxdb_extractor.support.errors import RxdbError

OPTIONS = json.loads(os.environ.get("STANDIN", "{}"))
VERSION = OPTIONS.get("version", "1.3.0")
HAS_CMPCODE = VERSION >= "1.2"

# Read once and early: an orphan's parent is process 1, which a test must not wait for.
_PARENT = os.getppid()


@cache
def open_database(path):
    database = Database(path)
    if "exclusive" in OPTIONS:
        database.lock = FileLock(OPTIONS["exclusive"])
        try:
            database.lock.acquire(blocking=bool(OPTIONS.get("waits")))
        except Timeout:
            raise RxdbError("the dictionary cannot be opened") from None
    return database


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
            print(json.dumps({"pid": os.getpid(), "parent": _PARENT, **entry}), file=journal)


def fault_for(spc):
    strikes = OPTIONS.get("when", "FREQ") in spc and OPTIONS.get("unless", "\0") not in spc
    return OPTIONS.get("fault") if strikes else None


def entities(path):
    return open_database(path).dictionary.entities[0 if OPTIONS.get("root") else 1 :]


def run(path, spc):
    """The labels of each dimension, and the rows of the program's table."""
    note(spc=spc)
    fault = fault_for(spc)
    if fault == "compile_error":
        raise CompileError("the stand-in refuses this program", 2)
    habits = {name: OPTIONS.get(name, True) for name in ("restarts", "weights")}
    program = Program(open_database(path), spc, cmpcode=HAS_CMPCODE, **habits)
    cells = program.cells()
    if fault in TABLE_FAULTS:
        TABLE_FAULTS[fault](cells)
    rows = with_margins(cells, program.width)
    if OPTIONS.get("real_numbers"):
        rows = [(tuple(map(_as_reals, key)), float(count)) for key, count in rows]
    categories = ({key[place] for key, _ in rows} for place in range(program.width))
    return list(map(program.labels, range(program.width), categories)), rows


def _as_reals(category):
    return tuple(float(part) if isinstance(part, int) else part for part in category)
