"""The full code of an area: the codes of the selectable levels, joined from the top."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import ROOT_CODE, Dictionary, Entity
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.decode import decode_text
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.pointers import Hierarchy, Owners, Rows
from rxdb_extractor.support import arrays
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.stretches import stretches_of

# Where persons are selectable, their codes are read this many at a time.
_WINDOW = 1 << 21
# A level whose own code is any longer may hold identity numbers.
_MAX_SHOWN_WIDTH = 5


class AreaCodes:
    def __init__(self, dictionary: Dictionary, files: DataFiles, hierarchy: Hierarchy) -> None:
        self._dictionary = dictionary
        self._files = files
        self._hierarchy = hierarchy
        self._prefix_widths: dict[str, int] = {}
        self._own_lengths: dict[str, set[int]] = {}

    def unique(self, entity: str) -> list[str]:
        """The full code of each of the entity's areas, in source order. None may be repeated."""
        codes: list[str] = self._all(entity).to_pylist()
        if len(set(codes)) < len(codes):
            raise self._repeat_error(entity, codes)
        return codes

    def count_repeats(self, entity: str) -> int:
        """The areas whose code an earlier one has. Of millions, only near ones are compared."""
        windows = (self._between(entity, start, stop) for start, stop in self._windows(entity))
        return sum(len(codes) - len(codes.unique()) for codes in windows)

    def of_owners(self, deepest: str, owners: dict[str, Owners]) -> dict[str, pa.Array]:
        """The full codes of the owners at each selectable level, down to `deepest`."""
        codes = {self._dictionary.root.name: arrays.from_texts([ROOT_CODE])}
        above = None
        for entity in self._levels(deepest):
            code = self._own_codes(entity, owners[entity.name].rows)
            if above:
                parents = stretches_of(owners[entity.name].starts, owners[above].starts)
                code = _join(arrays.take(codes[above], parents), code, self._prefix_width(entity))
            codes[entity.name], above = code, entity.name
        return codes

    def _levels(self, deepest: str) -> list[Entity]:
        lineage = map(self._dictionary.entity, self._dictionary.lineage(deepest))
        return [entity for entity in lineage if entity.selectable]

    def _windows(self, entity: str) -> Iterator[tuple[int, int]]:
        rows = self._hierarchy.row_count(entity)
        return ((start, min(start + _WINDOW, rows)) for start in range(0, rows, _WINDOW))

    def _all(self, entity: str) -> pa.Array:
        rows = self._hierarchy.row_count(entity)
        return self._between(entity, 0, rows) if rows else arrays.from_texts([])

    def _between(self, entity: str, start: int, stop: int) -> pa.Array:
        return self.of_owners(entity, self._hierarchy.owners(entity, start, stop))[entity]

    def _prefix_width(self, entity: Entity) -> int:
        """The width to which blanks fill the parent's code, or 0 for none.

        Only a level whose codes would otherwise collide has them: "1 " + "11" and "11" + "1 ".
        """
        if entity.name not in self._prefix_widths:
            *ancestors, _ = self._levels(entity.name)
            even = all(len(self._lengths(level)) <= 1 for level in ancestors)
            width = 0 if even else self._width_that_parts(ancestors[-1].name, entity)
            self._prefix_widths[entity.name] = width
        return self._prefix_widths[entity.name]

    def _lengths(self, entity: Entity) -> set[int]:
        if entity.name not in self._own_lengths:
            windows = (self._own_codes(entity, np.arange(*w)) for w in self._windows(entity.name))
            self._own_lengths[entity.name] = {
                length for codes in windows for length in pc.utf8_length(codes).unique().to_pylist()
            }
        return self._own_lengths[entity.name]

    def _width_that_parts(self, parent: str, entity: Entity) -> int:
        owners = self._hierarchy.owners(entity.name, 0, self._hierarchy.row_count(entity.name))
        parent_codes = self.of_owners(parent, owners)[parent]
        width: int = pc.max(pc.utf8_length(parent_codes)).as_py()
        own = owners[entity.name]
        prefixes = arrays.take(parent_codes, stretches_of(own.starts, owners[parent].starts))
        codes = self._own_codes(entity, own.rows)
        plain, filled = (len(_join(prefixes, codes, to).unique()) for to in (0, width))
        return width if filled > plain else 0

    def _own_codes(self, entity: Entity, rows: Rows) -> pa.Array:
        variable = entity.variable(entity.code_variable)
        storage = layout.storage_of(variable)
        path = self._files.require(storage.path, f"{entity.name}.{variable.name}")
        first, last = int(rows[0]), int(rows[-1])
        codes = decode_text(path, variable, self._dictionary.encoding, first, last + 1)
        if storage.format != "CHR":
            # Without leading zeros, 1 + 11 and 11 + 1 would be the same code.
            highest = max((int(high) for _, high in variable.ranges), default=2**storage.size)
            codes = pc.ascii_lpad(codes, width=len(str(highest)), padding="0")
        return arrays.take(codes, rows - first)

    def _repeat_error(self, name: str, codes: list[str]) -> RxdbError:
        first_rows: dict[str, int] = {}
        second = next(row for row, c in enumerate(codes) if first_rows.setdefault(c, row) != row)
        code = codes[second]
        is_place = self._dictionary.below(name) and all(
            max(self._lengths(level)) <= _MAX_SHOWN_WIDTH for level in self._levels(name)
        )
        entity = self._dictionary.entity(name)
        path = self._files.find(layout.storage_of(entity.variable(entity.code_variable)).path)
        return RxdbError(
            f"{path}: {codes.count(code):,} areas of {name} have "
            f"{f'the code {code!r}' if is_place else 'the same code'}, first at rows "
            f"{first_rows[code] + 1:,} and {second + 1:,}. Get a fresh copy, or use a profile "
            f"whose `identity_scope` and `selection_entity` are above {name}."
        )


def _join(prefixes: pa.Array, codes: pa.Array, width: int) -> pa.Array:
    if not width:
        return pc.binary_join_element_wise(prefixes, codes, arrays.text_scalar(""))
    filled = pc.utf8_rpad(prefixes, width=width, padding=" ")
    return pc.ascii_rtrim(_join(filled, codes, 0), characters=" ")
