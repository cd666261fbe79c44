"""The full code of an area: the codes of the selectable levels, joined from the top."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.dictionary import ROOT_CODE, Dictionary, Entity
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.decode import decode_text
from rxdb_extractor.source.native.paths import DataFiles
from rxdb_extractor.source.native.pointers import Hierarchy, Owners, Rows
from rxdb_extractor.support import arrays
from rxdb_extractor.support.stretches import stretches_of


@dataclass(frozen=True)
class AreaCodes:
    dictionary: Dictionary
    files: DataFiles
    hierarchy: Hierarchy

    def of_entity(self, entity: str) -> pa.Array:
        """The full code of each of the entity's areas, in source order."""
        rows = self.hierarchy.row_count(entity)
        if rows == 0:
            return arrays.from_texts([])
        return self.of_owners(entity, self.hierarchy.owners(entity, 0, rows))[entity]

    def of_owners(self, deepest: str, owners: dict[str, Owners]) -> dict[str, pa.Array]:
        """The full codes of the owners at each selectable level, down to `deepest`."""
        codes = {self.dictionary.root.name: arrays.from_texts([ROOT_CODE])}
        above = None
        for entity in map(self.dictionary.entity, self.dictionary.lineage(deepest)):
            if not entity.selectable:
                continue
            code = self._own_codes(entity, owners[entity.name].rows)
            if above:
                parents = stretches_of(owners[entity.name].starts, owners[above].starts)
                prefix = arrays.take(codes[above], parents)
                code = pc.binary_join_element_wise(prefix, code, arrays.text_scalar(""))
            codes[entity.name], above = code, entity.name
        return codes

    def _own_codes(self, entity: Entity, rows: Rows) -> pa.Array:
        variable = entity.variable(entity.code_variable)
        storage = layout.storage_of(variable)
        path = self.files.require(storage.path, f"{entity.name}.{variable.name}")
        first, last = int(rows[0]), int(rows[-1])
        codes = decode_text(path, variable, self.dictionary.encoding, first, last + 1)
        if storage.format != "CHR":
            # Without leading zeros, 1 + 11 and 11 + 1 would be the same code.
            highest = max((int(high) for _, high in variable.ranges), default=2**storage.size)
            codes = pc.ascii_lpad(codes, width=len(str(highest)), padding="0")
        return arrays.take(codes, rows - first)
