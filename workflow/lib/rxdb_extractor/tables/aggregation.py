"""The one streaming aggregation, behind controls, quality, risk and tabulate.

DuckDB counts a group of partitions at a time, as a record and its ancestors share a partition.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb

from rxdb_extractor.model.columns import ColumnRef, link
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, VALID
from rxdb_extractor.model.tables import Table
from rxdb_extractor.stored.manifest import StoredPartition
from rxdb_extractor.stored.run import StoredRun
from rxdb_extractor.support import sql
from rxdb_extractor.support.duck import connecting

# The state of a null that may be not applicable or missing, as the profile turned masks off.
UNEXPLAINED = 4
STATE_LABELS = {
    NOT_APPLICABLE: "Not applicable",
    MISSING: "Missing",
    UNEXPLAINED: "Missing or not applicable",
}

_GROUP_PARTITIONS = 1000
_GROUP_BYTES = 96 << 20
_FETCHED_ROWS = 10_000


class Query(NamedTuple):
    """Count the records by some columns.

    That gives `cells`: `value0` and `state0` for the first column and so on, `records`, and
    `weighted`. `where` is SQL on those values and states. `keep` is SQL that takes from `cells`
    what is worth keeping.
    """

    by: Sequence[ColumnRef]
    weight: ColumnRef | None = None
    where: str = "true"
    keep: str = "FROM cells"


class Aggregator:
    def __init__(self, run: StoredRun, connection: duckdb.DuckDBPyConnection) -> None:
        self.run = run
        self._connection = connection
        self._table_names = (f"table{number}" for number in itertools.count())

    def count(self, table: Table, queries: Sequence[Query]) -> list[str]:
        """For each query, a table of what it kept from every group. The caller adds these up."""
        if not queries:
            return []
        used = (column for query in queries for column in (*query.by, query.weight) if column)
        numbers = {column: number for number, column in enumerate(dict.fromkeys(used))}
        statements = {next(self._table_names): _counting(query, numbers) for query in queries}
        row_bytes = 1 + sum(32 if is_text(column) else 8 for column in numbers)
        for group_number, group in enumerate(self._groups(table, row_bytes)):
            fits = _rows(table, group) * row_bytes <= _GROUP_BYTES
            # Small files are costly to open twice; of a large one, a query reads its own columns.
            kind = "TABLE" if fits and len(queries) > 1 else "VIEW"
            self._connection.execute(
                f"CREATE {kind} source AS {self._records(table, list(numbers), group)}"
            )
            for name, statement in statements.items():
                start = f"INSERT INTO {name}" if group_number else f"CREATE TABLE {name} AS"
                self._connection.execute(f"{start} {statement}")
            self._connection.execute(f"DROP {kind} source")
        return list(statements)

    def store(self, rows: Sequence[Sequence[sql.Scalar]]) -> str:
        """A table of the rows, with the columns `col0`, `col1` and so on."""
        name = next(self._table_names)
        values = ", ".join(f"({sql.literals(row)})" for row in rows)
        self._connection.execute(f"CREATE TABLE {name} AS FROM (VALUES {values})")
        return name

    def fetch(self, statement: str) -> Iterator[tuple[Any, ...]]:
        """Run the statement now, and stream its rows. The next statement ends the stream."""
        result = self._connection.execute(statement)
        return itertools.chain.from_iterable(iter(lambda: result.fetchmany(_FETCHED_ROWS), []))

    def _groups(self, table: Table, row_bytes: int) -> Iterator[list[StoredPartition]]:
        group: list[StoredPartition] = []
        size = 0
        for partition in [] if table in self.run.contract.area_tables else self.run.partitions:
            added = _rows(table, [partition]) * row_bytes
            if group and (size + added > _GROUP_BYTES or len(group) == _GROUP_PARTITIONS):
                yield group
                group, size = [], 0
            group.append(partition)
            size += added
        yield group

    def _records(self, table: Table, columns: list[ColumnRef], group: list[StoredPartition]) -> str:
        selected = [
            f"{_value(column)} AS v{number}, {_state(column)} AS s{number}"
            for number, column in enumerate(columns)
        ]
        joined = self._scan(table, group)
        for ancestor in dict.fromkeys(c.table for c in columns if c.table is not table):
            pairs = [
                f"{_qualified(table, own)} = {_qualified(ancestor, theirs)}"
                for own, theirs in link(self.run.contract, table, ancestor)
            ]
            joined += f" JOIN {self._scan(ancestor, group)} ON {' AND '.join(pairs) or 'true'}"
        return f"SELECT {', '.join(selected) or 'true'} FROM {joined}"

    def _scan(self, table: Table, group: list[StoredPartition]) -> str:
        return f"{sql.read_parquet(self.run.files(table, group))} {sql.identifier(table.entity)}"


@contextmanager
def aggregating(run: StoredRun, cores: int) -> Iterator[Aggregator]:
    with connecting(str(run.root), cores) as connection:
        yield Aggregator(run, connection)


def is_text(column: ColumnRef) -> bool:
    return any(f.name == column.name and f.type == "string" for f in column.table.fields)


def cell_columns(count: int) -> list[str]:
    """The columns of `cells` that tell its first `count` variables, each state before its value."""
    return [f"{part}{number}" for number in range(count) for part in ("state", "value")]


def _counting(query: Query, numbers: dict[ColumnRef, int]) -> str:
    keys = [
        f"v{numbers[column]} AS value{place}, s{numbers[column]} AS state{place}"
        for place, column in enumerate(query.by)
    ]
    # Decimals add up alike in any order, which doubles do not.
    weight = f"try_cast(v{numbers[query.weight]} AS DECIMAL(38, 12))" if query.weight else None
    sums = ["count(*) AS records", f"{f'sum({weight})' if weight else 'NULL'} AS weighted"]
    return (
        f"WITH cells AS (SELECT {', '.join(keys + sums)} FROM source "
        f"WHERE {query.where} GROUP BY ALL) {query.keep}"
    )


def _rows(table: Table, group: Sequence[StoredPartition]) -> int:
    return sum(partition.row_counts.get(table.entity, 0) for partition in group)


def _qualified(table: Table, name: str) -> str:
    return f"{sql.identifier(table.entity)}.{sql.identifier(name)}"


def _value(column: ColumnRef) -> str:
    return _qualified(column.table, column.name)


def possible_states(column: ColumnRef) -> list[int]:
    """The states that a null of this column can have."""
    if column.stored is None or not column.stored.nullable:
        return []
    if column.stored.mask:
        return [NOT_APPLICABLE, MISSING]
    declared = list(column.stored.states.codes_by_mask)
    return [UNEXPLAINED] if len(declared) > 1 else declared or [MISSING]


def _state(column: ColumnRef) -> str:
    if column.stored and column.stored.mask:
        return _qualified(column.table, column.stored.mask)
    if states := possible_states(column):
        return f"if({_value(column)} IS NULL, {states[0]}, {VALID})::TINYINT"
    return f"{VALID}::TINYINT"
