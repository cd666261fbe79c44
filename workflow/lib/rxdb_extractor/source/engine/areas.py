"""List the areas of an entity, and count the records in each."""

from collections import Counter

import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.source.engine import spc
from rxdb_extractor.source.engine.records import Ask
from rxdb_extractor.source.engine.spc import Dimension, Planner
from rxdb_extractor.support import arrays


def count_by_area(
    ask: Ask, dictionary: Dictionary, entity: str, counted: str, has_cmpcode: bool
) -> dict[str, int] | None:
    """The records of `counted` by full code, for the areas that have any.

    None where the engine does not name the code variables.
    """
    planner = Planner(dictionary, entity)
    codes = _code_dimensions(planner, dictionary, entity, has_cmpcode)
    if codes is None:
        return None
    constant = [] if counted == entity else [planner.constant(counted)]
    cells = ask(planner.query(counted, None, *codes, *constant))
    parts = [cells.code(place) for place in range(len(codes))]
    full_codes = pc.binary_join_element_wise(*parts, arrays.text_scalar("")).to_pylist()
    counts = dict(zip(full_codes, cells.counts.tolist(), strict=True))
    if len(counts) < len(cells) or (counted == entity and (cells.counts != 1).any()):
        code = max(Counter(full_codes).items(), key=lambda item: (item[1], counts[item[0]]))[0]
        raise cells.broken(
            "each area has its own code",
            f"several have the code {code!r}",
            "Check the profile's `parent_map`, or choose a coarser `identity_scope`.",
        )
    return counts


def _code_dimensions(
    planner: Planner, dictionary: Dictionary, entity: str, has_cmpcode: bool
) -> list[Dimension] | None:
    levels = [
        level for level in map(dictionary.entity, dictionary.lineage(entity)) if level.selectable
    ]
    variables = [variable for level in levels if (variable := level.find(level.code_variable))]
    if len(variables) < len(levels):
        return None
    if all(variable.kind == "string" and not spc.obstacle(variable) for variable in variables):
        return [spc.stored(e.name, v.name) for e, v in zip(levels, variables, strict=True)]
    # Only the engine knows to how many digits it pads a numeric code.
    return [planner.full_code(entity, f"X{entity}", entity)] if has_cmpcode else None
