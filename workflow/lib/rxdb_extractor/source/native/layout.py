"""What a variable's storage implies, without reading it."""

from rxdb_extractor.model.dictionary import Storage, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.source.interface import ColumnType
from rxdb_extractor.source.native.declarations import bit_width


def storage_of(variable: Variable) -> Storage:
    assert variable.storage, "a classic dictionary declares the storage of every variable"
    return variable.storage


def is_signed(variable: Variable) -> bool:
    """INT and LNG are signed where something negative is declared, and so is an LNG with no range.

    A declared number too large for a signed value shows that the variable is not.
    """
    storage = storage_of(variable)
    if storage.format not in ("INT", "LNG"):
        return False
    if _declares_negative(variable):
        return True
    declared = [variable.not_applicable, variable.missing, *(high for _, high in variable.ranges)]
    if any((number or 0) >= 2 ** (bit_width(storage) - 1) for number in declared):
        return False
    labels_negative = any(code.startswith("-") for code, _ in variable.categories)
    return labels_negative or (storage.format == "LNG" and not variable.ranges)


def _declares_negative(variable: Variable) -> bool:
    declared = [variable.not_applicable, variable.missing, *(low for low, _ in variable.ranges)]
    return any((number or 0) < 0 for number in declared)


def value_type(variable: Variable) -> str:
    storage = storage_of(variable)
    if variable.kind == "string":
        return "string"
    if variable.kind == "real" or storage.format == "DBL":
        return "double"
    if storage.format == "CHR":
        return "int32" if storage.size <= 9 else "int64"
    is_narrow = bit_width(storage) < 32 or (
        storage.format == "LNG" and _declares_negative(variable)
    )
    return "int32" if is_narrow else "int64"


def column_type(variable: Variable, states: States) -> ColumnType:
    has_states = bool(states.codes_by_mask)
    may_be_blank = variable.kind != "string" and storage_of(variable).format == "CHR"
    return ColumnType(value_type(variable), has_states or may_be_blank, has_states)


def bytes_needed(storage: Storage, rows: int) -> int:
    bits = rows * bit_width(storage)
    # PCK keeps a word's first value in its last byte, so it needs whole words.
    return -(-bits // 32) * 4 if storage.format == "PCK" else -(-bits // 8)
