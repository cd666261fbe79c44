"""What a variable's storage implies, without reading it."""

from rxdb_extractor.model.dictionary import Storage, Variable
from rxdb_extractor.source.native.declarations import bit_width


def storage_of(variable: Variable) -> Storage:
    assert variable.storage, "a classic dictionary declares the storage of every variable"
    return variable.storage


def is_signed(variable: Variable) -> bool:
    """INT and LNG are signed only where the dictionary declares something negative."""
    declared = [variable.not_applicable, variable.missing, *(low for low, _ in variable.ranges)]
    return storage_of(variable).format in ("INT", "LNG") and any((n or 0) < 0 for n in declared)


def value_type(variable: Variable) -> str:
    storage = storage_of(variable)
    if variable.kind == "string":
        return "string"
    if variable.kind == "real" or storage.format == "DBL":
        return "double"
    if storage.format == "CHR":
        return "int32" if storage.size <= 9 else "int64"
    return "int32" if bit_width(storage) < 32 or is_signed(variable) else "int64"


def bytes_needed(storage: Storage, rows: int) -> int:
    bits = rows * bit_width(storage)
    # PCK keeps a word's first value in its last byte, so it needs whole words.
    return -(-bits // 32) * 4 if storage.format == "PCK" else -(-bits // 8)
