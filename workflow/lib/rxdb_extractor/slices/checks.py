"""The checks in validation.json."""

from collections.abc import Callable, Mapping
from functools import partial

from rxdb_extractor.model.tables import Contract, ForeignKey, Table
from rxdb_extractor.slices.keys import Column, count_missing_and_distinct, count_unresolved
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.parallel import parallel_map

# Gives a written column, from its entity and its name.
Columns = Callable[[str, str], Column]


def validate_slice(
    contract: Contract,
    columns: Columns,
    written_counts: Mapping[str, int],
    source_counts: Mapping[str, int],
    expected_counts: Mapping[str, int],
    threads: int = 1,
) -> Document:
    checks = key_checks(contract, columns, threads)
    for kind, counts in (("count", expected_counts), ("source_count", source_counts)):
        checks += [
            _count_check(kind, entity, rows, counts[entity])
            for entity, rows in written_counts.items()
            if entity in counts
        ]
    passed = all(check["passed"] for check in checks)
    return {"status": "pass" if passed else "fail", "checks": checks}


def checked_fields(contract: Contract, table: Table) -> set[str]:
    """The table's columns that `key_checks` asks for."""
    fields = {table.primary_key} if table.primary_key else set()
    for key in contract.foreign_keys:
        ends = (key.child_entity, key.child_field), (key.parent_entity, key.parent_field)
        fields |= {field for entity, field in ends if entity == table.entity}
    return fields


def key_checks(contract: Contract, columns: Columns, threads: int = 1) -> list[Document]:
    checks = [
        *(partial(_unique, t.entity, t.primary_key) for t in contract.tables if t.primary_key),
        *(partial(_resolves, key) for key in contract.foreign_keys),
    ]
    return parallel_map(lambda check: check(columns), checks, threads)


def _unique(entity: str, field: str, columns: Columns) -> Document:
    keys = columns(entity, field)
    missing, distinct = count_missing_and_distinct(keys)
    detail = f"missing={missing} duplicates={len(keys) - missing - distinct}"
    return _check(f"unique:{field}", entity, len(keys), distinct, detail)


def _resolves(key: ForeignKey, columns: Columns) -> Document:
    children = columns(key.child_entity, key.child_field)
    invalid = count_unresolved(children, columns(key.parent_entity, key.parent_field))
    name, rows = f"fk:{key.child_field}->{key.parent_field}", len(children)
    return _check(name, key.child_entity, rows - invalid, rows, f"invalid={invalid}")


def _count_check(kind: str, entity: str, observed: int, expected: int) -> Document:
    detail = None if observed == expected else f"delta={observed - expected}"
    return _check(f"{kind}:{entity}", entity, observed, expected, detail)


def _check(name: str, entity: str, observed: int, expected: int, detail: str | None) -> Document:
    return {
        "name": name,
        "entity": entity,
        "passed": observed == expected,
        "observed": observed,
        "expected": expected,
        "detail": detail,
    }
