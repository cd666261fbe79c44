"""The vendor's C interface, through ctypes. Only the library server imports this."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_void_p
from typing import Any

from rxdb_extractor.source.engine.row_collector import RowCollector
from rxdb_extractor.support.errors import RxdbError

_INTS, _TEXTS = POINTER(c_int), POINTER(c_char_p)
_ON_ENTITY = CFUNCTYPE(
    None, c_void_p, c_char_p, c_char_p, c_int, c_int, c_char_p, c_char_p, c_void_p
)
_ON_VARIABLE = CFUNCTYPE(None, c_void_p, c_char_p, c_char_p, c_char_p, c_int, c_char_p, c_void_p)
_ON_MESSAGE = CFUNCTYPE(None, c_int, c_int, c_char_p, c_char_p, c_int, c_int)
_ON_PROGRESS = CFUNCTYPE(c_bool, c_void_p, c_int, c_int, c_int, c_void_p)
# The types and the cells come as addresses, which cost less than ctypes' pointers.
_ON_ROW = CFUNCTYPE(None, c_int, c_int, c_void_p, c_void_p, c_void_p)

# Each function's result, then its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "redc_init": (None,),
    "redc_destroy": (None,),
    "redc_version": (c_char_p,),
    "redc_dictionary_open": (c_void_p, c_char_p, c_void_p, c_void_p),
    "redc_dictionary_close": (None, c_void_p),
    "redc_dictionary_list_entitites": (None, c_void_p, _ON_ENTITY, c_void_p),
    "redc_dictionary_list_variables": (None, c_void_p, c_char_p, _ON_VARIABLE, c_void_p),
    "redc_run_program": (c_void_p, c_void_p, c_char_p, _ON_MESSAGE, _ON_PROGRESS),
    "redc_session_output_count": (c_int, c_void_p),
    "redc_session_output_data": (None, c_void_p, c_int, _INTS, _INTS, _INTS, _INTS, _TEXTS),
    "redc_session_output_fields_type": (None, c_void_p, c_int, _INTS, _TEXTS),
    "redc_session_output_iterate": (None, c_void_p, c_int, _ON_ROW, c_void_p),
}

_TABLE = 0
_NAME_SLOTS = 10
_SEVERITIES = {0: "exception", 1: "error"}


class Binding:
    def __init__(self, path: str, encoding: str) -> None:
        try:
            self._c = ctypes.CDLL(path)
            for name, (result, *arguments) in _SIGNATURES.items():
                function = getattr(self._c, name)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError) as error:
            raise RxdbError(
                f"{error}. Set `engine_library` to a RedEngine library for this system."
            ) from None
        self._encoding = encoding
        self._dictionaries: dict[str, int] = {}
        self._c.redc_init()

    def close(self) -> None:
        for dictionary in self._dictionaries.values():
            self._c.redc_dictionary_close(dictionary)
        self._c.redc_destroy()

    def banner(self) -> str:
        return self._text(self._c.redc_version())

    def entities(self, database: str) -> list[dict[str, Any]]:
        dictionary = self._open(database)
        listed: list[tuple[Any, ...]] = []
        on_entity = _ON_ENTITY(lambda _, *details: listed.append(details))
        self._c.redc_dictionary_list_entitites(dictionary, on_entity, None)
        return [
            {
                "name": self._text(name),
                "label": self._text(label),
                "selectable": bool(selectable),
                "code_variable": self._text(code_variable),
                "label_variable": self._text(label_variable),
                "variables": self._variables(dictionary, name),
            }
            for name, label, selectable, _, code_variable, label_variable, _ in listed
        ]

    def _variables(self, dictionary: int, entity: bytes) -> list[dict[str, str]]:
        listed: list[tuple[Any, ...]] = []
        on_variable = _ON_VARIABLE(lambda _, *details: listed.append(details))
        self._c.redc_dictionary_list_variables(dictionary, entity, on_variable, None)
        keys = ("name", "label", "alias", "type_name")
        return [
            dict(zip(keys, map(self._text, (name, label, alias, type_name)), strict=True))
            for name, label, alias, _, type_name, _ in listed
        ]

    def freq(self, database: str, spc: str, dimensions: int, labelled: list[int]) -> dict[str, Any]:
        """The program's one table as columns, with the labels of the `labelled` dimensions."""
        session = self._run(self._open(database), spc)
        collector = RowCollector(dimensions, labelled)
        rows = self._table_rows(session, collector.width)
        if rows:
            self._iterate(session, collector)
        return collector.table(rows, self._encoding) | {"cells": rows * collector.width}

    def _open(self, database: str) -> int:
        if database not in self._dictionaries:
            dictionary = self._c.redc_dictionary_open(os.fsencode(database), None, None)
            if not dictionary:
                raise RxdbError(
                    "it cannot open the dictionary, and gives no reason. Check that the database "
                    "is whole, and that the engine is as new as the database."
                )
            self._dictionaries[database] = dictionary
        return self._dictionaries[database]

    def _run(self, dictionary: int, spc: str) -> int:
        messages: list[tuple[Any, ...]] = []
        on_message = _ON_MESSAGE(lambda *details: messages.append(details))
        on_progress = _ON_PROGRESS(lambda *_: False)
        # The session may call them for as long as it lives.
        self._callbacks = (on_message, on_progress)
        session: int | None = self._c.redc_run_program(
            dictionary, spc.encode(self._encoding), on_message, on_progress
        )
        if messages or not session:
            lines = dict(enumerate(spc.splitlines(), 1))
            described = (
                f"{_SEVERITIES.get(severity, 'warning')} {self._text(code)} at line {line}, "
                f"column {column} ({lines.get(line, 'outside the program')}): {self._text(text)}"
                for severity, _, code, text, line, column in messages
            )
            raise RxdbError("; ".join(described) or "it refused the program, with no message.")
        return session

    def _table_rows(self, session: int, width: int) -> int:
        outputs = self._c.redc_session_output_count(session)
        if outputs == 0:
            return 0
        kind, dimensions, columns, rows = c_int(), c_int(), c_int(), c_int()
        facts = map(byref, (kind, dimensions, columns, rows))
        self._c.redc_session_output_data(session, 0, *facts, (c_char_p * _NAME_SLOTS)())
        if outputs != 1 or kind.value != _TABLE or (rows.value and columns.value != width):
            raise RxdbError(
                f"garbled output: {outputs} of kind {kind.value} with {columns.value} columns, "
                f"where one table of {width} columns is expected."
            )
        # The vendor's own wrapper asks for these before it iterates, so we do too.
        types, names = (c_int * columns.value)(), (c_char_p * columns.value)()
        self._c.redc_session_output_fields_type(session, 0, types, names)
        return rows.value

    def _iterate(self, session: int, collector: RowCollector) -> None:
        iterate = self._c.redc_session_output_iterate
        collector.collect(lambda on_row: iterate(session, 0, _ON_ROW(on_row), None))

    def _text(self, text: bytes | None) -> str:
        return (text or b"").decode(self._encoding, "replace")
