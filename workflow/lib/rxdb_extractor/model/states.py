"""Which declared codes really mean "not applicable" or "missing".

Dictionaries declare these carelessly: most codes inside a variable's range are ordinary values.
"""

from decimal import Decimal
from typing import NamedTuple

from rxdb_extractor.model.dictionary import Variable, json_number
from rxdb_extractor.support.documents import Document

VALID = 0
# Only in the engine's tables, where it marks a total.
MARGIN = 1
NOT_APPLICABLE = 2
MISSING = 3


class States(NamedTuple):
    """The codes that become null."""

    not_applicable: Decimal | None = None
    missing: Decimal | None = None

    @property
    def codes_by_mask(self) -> dict[int, Decimal]:
        codes = {NOT_APPLICABLE: self.not_applicable, MISSING: self.missing}
        return {mask: code for mask, code in codes.items() if code is not None}


def declared_states(variable: Variable) -> States:
    not_applicable, missing = variable.not_applicable, variable.missing
    if variable.kind == "string":
        return States()
    if not_applicable == missing:
        outside = missing is not None and variable.ranges and not in_range(variable, missing)
        return States(not_applicable) if outside else States()
    return States(
        not_applicable if _is_state(variable, not_applicable, missing) else None,
        missing if _is_state(variable, missing, not_applicable) else None,
    )


def in_range(variable: Variable, code: Decimal) -> bool:
    return any(low <= code <= high for low, high in variable.ranges)


def _is_state(variable: Variable, code: Decimal | None, other: Decimal | None) -> bool:
    if code is None or not in_range(variable, code):
        return True
    top = max(high for _, high in variable.ranges)
    steps = (1, Decimal(1).scaleb(-variable.decimals))
    return code == top or (other == top and top - code in steps)


def in_range_codes(entity: str, variable: Variable, states: States) -> list[Document]:
    """Each declared code inside the range, and what it is treated as."""
    if variable.kind == "string" or variable.not_applicable == variable.missing:
        return []
    treatments = {states.missing: "missing", states.not_applicable: "not_applicable"}
    declared = {"not_applicable": variable.not_applicable, "missing": variable.missing}
    return [
        {
            "variable": f"{entity}.{variable.name}",
            "code": json_number(code),
            "declared_as": meaning,
            "treated_as": treatments.get(code, "value"),
        }
        for meaning, code in declared.items()
        if code is not None and in_range(variable, code)
    ]
