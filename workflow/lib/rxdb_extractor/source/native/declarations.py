"""Turn what either kind of dictionary declares into a checked variable."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

from rxdb_extractor.model.dictionary import Entity, Kind, Storage, Variable, with_line_breaks
from rxdb_extractor.support import limits

_KINDS: dict[str, Kind] = {"": "integer", "INTEGER": "integer", "REAL": "real", "STRING": "string"}
_FIXED_BITS = {"INT": 16, "LNG": 32, "DBL": 64}
_MAX_SIZES = {"PCK": 32, "BIN": 32, "CHR": limits.MAX_TEXT_WIDTH}
_MAX_DECIMALS = 22  # the last power of ten that a float holds exactly
_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][-+]?\d{1,2})?", re.ASCII)


class DeclarationError(ValueError):
    """A fault in one declaration; the parser adds the file and the place."""


def parse_number(text: str, what: str) -> Decimal:
    if not _NUMBER.fullmatch(text.strip()):
        raise DeclarationError(f"{what} is {text[:40]!r}, which is not a number")
    return Decimal(text.strip())


def bit_width(storage: Storage) -> int:
    """The bits that one value takes. INT, LNG and DBL ignore the declared size."""
    if storage.format == "CHR":
        return 8 * storage.size
    return _FIXED_BITS.get(storage.format, storage.size)


def implied_decimals(variable: Variable) -> int:
    """The power of ten that a stored integer is divided by."""
    packed = variable.storage is not None and variable.storage.format not in ("CHR", "DBL")
    return variable.decimals if packed and variable.kind == "real" else 0


def declare_storage(data_format: str, size: str, path: str) -> Storage:
    data_format = data_format.upper()
    if data_format in _FIXED_BITS:
        return Storage(data_format, _FIXED_BITS[data_format], path)
    if data_format not in _MAX_SIZES:
        raise DeclarationError(f"the storage type {data_format[:20]!r} is unknown")
    width = int(parse_number(size, "the size"))
    if not 1 <= width <= _MAX_SIZES[data_format]:
        raise DeclarationError(
            f"a {data_format} size must be from 1 to {_MAX_SIZES[data_format]}, not {width}"
        )
    return Storage(data_format, width, path)


def declare_variable(
    described: Variable,
    data_type: str,
    decimals: str,
    ranges: Iterable[tuple[str, str]],
    not_applicable: str,
    missing: str,
) -> Variable:
    """Complete a variable's description from the text of its type, ranges and codes."""
    kind = _KINDS.get(data_type.upper())
    if kind is None:
        raise DeclarationError(f"the data type {data_type[:20]!r} is unknown")
    described = replace(described, documentation=with_line_breaks(described.documentation))
    if kind == "string":
        return replace(described, kind=kind)
    places = int(parse_number(decimals or "0", "the number of decimals"))
    if not 0 <= places <= _MAX_DECIMALS:
        raise DeclarationError(f"decimals must be from 0 to {_MAX_DECIMALS}, not {places}")
    variable = replace(
        described,
        kind=kind,
        decimals=places if kind == "real" else 0,
        ranges=tuple(
            (parse_number(low, "a range's start"), parse_number(high, "a range's end"))
            for low, high in ranges
        ),
        not_applicable=_optional_number(not_applicable, "the not-applicable code"),
        missing=_optional_number(missing, "the missing code"),
    )
    return _in_value_units(variable)


def _optional_number(text: str, what: str) -> Decimal | None:
    return parse_number(text, what) if text else None


def _in_value_units(variable: Variable) -> Variable:
    """Ranges and codes too large to be scaled values are declared in stored units."""
    places = implied_decimals(variable)
    codes = [code for code in (variable.not_applicable, variable.missing) if code is not None]
    top = max([high for _, high in variable.ranges] or codes, default=Decimal(0))
    if not (places and variable.storage) or top.scaleb(places) < 2 ** bit_width(variable.storage):
        return variable

    def scaled(code: Decimal | None) -> Decimal | None:
        return None if code is None else code.scaleb(-places)

    return replace(
        variable,
        ranges=tuple((low.scaleb(-places), high.scaleb(-places)) for low, high in variable.ranges),
        not_applicable=scaled(variable.not_applicable),
        missing=scaled(variable.missing),
        categories=tuple(
            (f"{Decimal(code).scaleb(-places):f}" if _NUMBER.fullmatch(code) else code, label)
            for code, label in variable.categories
        ),
    )


def declare_entity(entity: Entity) -> Entity:
    """An area is selected by its code, so the root and an entity with no code are not areas."""
    has_code = entity.parent is not None and entity.find(entity.code_variable) is not None
    return replace(
        entity,
        selectable=entity.selectable and has_code,
        documentation=with_line_breaks(entity.documentation),
    )


def check_size(origin: str, depth: int, entities: int, variables: int) -> None:
    limits.check_limit(origin, depth, limits.MAX_NESTING, "levels of entities")
    limits.check_limit(origin, entities, limits.MAX_ENTITIES, "entities")
    limits.check_limit(origin, variables, limits.MAX_VARIABLES, "variables")
