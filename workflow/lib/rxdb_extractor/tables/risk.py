"""How many records some variables single out, at each level of geography."""

from collections.abc import Sequence

from rxdb_extractor.model.columns import resolve_column
from rxdb_extractor.model.tables import Table
from rxdb_extractor.support.documents import Document
from rxdb_extractor.tables.aggregation import Aggregator, cell_columns
from rxdb_extractor.tables.tabulation import filtered, resolve_columns

_MEASURES = ("records", "groups", "unique", "under_k")


def assess_risk(
    aggregator: Aggregator, table: Table, by: Sequence[str], where: str, k: int
) -> Document:
    """A group is the records of one area that agree on all the variables, states included."""
    contract = aggregator.run.contract
    dictionary = contract.dictionary
    variables = resolve_columns(contract, table, by)
    fields = {level: name for name, level in table.geography.items()}
    root, *below = dictionary.lineage(table.entity)
    levels = [level for level in below if level in fields]
    areas = [resolve_column(contract, table.entity, fields[level]) for level in levels]
    query = filtered(aggregator, table, [*variables, *areas], where)
    keys = cell_columns(len(variables))
    codes = {level: f"value{place}" for place, level in enumerate(levels, len(variables))}

    # An area within a partition is settled by its own group. A wider one has to wait for the rest.
    wide = [level for level in levels if dictionary.is_below(contract.selection_entity, level)]
    narrow = [level for level in levels if level not in wide]
    waiting = ", ".join([*keys, *(codes[level] for level in wide)])
    keeps = [f"SELECT {waiting}, sum(records) AS records FROM cells GROUP BY ALL"]
    keeps += [_measures("cells", [*keys, codes[level]], k) for level in narrow]
    gathered, *settled = aggregator.count(table, [query._replace(keep=keep) for keep in keeps])
    statements = [
        _measures(gathered, keys, k),
        *(_measures(gathered, [*keys, codes[level]], k) for level in wide),
        *(f"SELECT sum(COLUMNS(*)) FROM {kept}" for kept in settled),
    ]
    return {
        "entity": table.entity,
        "by": [f"{variable.table.entity}.{variable.name}" for variable in variables],
        "where": where,
        "k": k,
        "complete": aggregator.run.manifest.complete,
        "levels": [
            {"level": level}
            | {name: n or 0 for name, n in zip(_MEASURES, *aggregator.fetch(counts), strict=True)}
            for level, counts in zip([root, *wide, *narrow], statements, strict=True)
        ],
    }


def _measures(cells: str, keys: Sequence[str], k: int) -> str:
    return (
        f"SELECT sum(size), count(*), count_if(size = 1), sum(size) FILTER (size < {k}) "
        f"FROM (SELECT sum(records) AS size FROM {cells} GROUP BY {', '.join(keys)})"
    )
