"""The columns that join exported tables to each other."""

from collections.abc import Iterator, Sequence

from rxdb_extractor.model.tables import Table
from rxdb_extractor.query.catalog import Catalog
from rxdb_extractor.query.columns import Column


def joining_columns(catalog: Catalog, table: Table, tables: Sequence[Table]) -> Iterator[Column]:
    """Two tables join on what identifies the lower one's ancestor, or their nearest common one."""
    lineage = catalog.dictionary.lineage
    for other in tables:
        if other is table:
            continue
        theirs = lineage(other.entity)
        for entity in reversed([name for name in lineage(table.entity) if name in theirs]):
            ways = zip(_ways(catalog, table, entity), _ways(catalog, other, entity), strict=True)
            if own := next((own for own, others in ways if own and others), None):
                yield from own
                break


def _ways(catalog: Catalog, table: Table, entity: str) -> list[list[Column]]:
    """Columns that identify each row's `entity`, best first. A way that is not open is empty."""
    columns = catalog.columns(table)
    numbers = [name for name, of in table.sequences.items() if of == entity]
    keys = [key.output_field for key in table.keys if key.sequence_field in numbers]
    is_area = catalog.is_of_areas(table)
    numbered = [catalog.contract.scope_field, *numbers[:1]] if numbers and not is_area else []
    code = catalog.geography(table, entity)
    return [
        [columns[name.upper()] for name in keys[:1]],
        [columns[name.upper()] for name in numbered],
        [code] if code else [],
    ]
