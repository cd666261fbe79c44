"""The variable that a record counts for, in a sample."""

from decimal import Decimal

from rxdb_extractor.model.columns import ColumnRef, resolve_column
from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.tables.aggregation import is_text


def resolve_weight(contract: Contract, table: Table, name: str | None) -> ColumnRef | None:
    weight = resolve_column(contract, table.entity, name) if name else None
    if weight and is_text(weight):
        raise RxdbError(f"{weight.name} holds text, so it cannot be a weight. Name a number.")
    return weight


def declared_weight(contract: Contract, table: Table) -> str | None:
    """The weight of the entity, or else of its nearest ancestor that has one."""
    dictionary = contract.dictionary
    for entity in map(dictionary.entity, reversed(dictionary.lineage(table.entity))):
        if variable := entity.find(entity.weight_variable.rpartition(".")[2]):
            return f"{entity.name}.{variable.name}"
    return None


def weighted_total(amount: Decimal | None) -> int | float | None:
    """Without the last digits, which are the noise of weights stored as doubles."""
    return json_number(Decimal(f"{amount or 0:.6f}"))
