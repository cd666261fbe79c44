"""Find a column from the name that a user gives, and say what its codes mean."""

import re
from decimal import Decimal
from typing import NamedTuple

from rxdb_extractor.errors import RxdbError, suggest
from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.model.tables import Contract, StoredColumn, Table

Value = int | float | str

_NUMBER = re.compile(r"[+-]?[0-9]{1,19}(\.[0-9]*)?")
# Censuses keep 0, 9, 97 to 99, 997 to 999 and so on for "none" and "no answer".
_RESERVED_CODE = re.compile(r"0|9|9+[789]|-[0-9]+")
_ONE_DIGIT_CODES = 10


class ColumnRef(NamedTuple):
    """A column of a table. `stored` is None for a sequence, geography, mask or key."""

    table: Table
    name: str
    stored: StoredColumn | None


def find_table(contract: Contract, entity: str) -> Table:
    """The table of records or of areas of an entity, named in any letter case."""
    name = contract.dictionary.entity(entity).name
    tables = {table.entity: table for table in contract.tables + contract.area_tables}
    if name not in tables:
        raise RxdbError(f"{name} was not extracted. Choose from: {', '.join(tables)}.")
    return tables[name]


def table_columns(table: Table) -> list[ColumnRef]:
    stored = {column.variable.name: column for column in table.stored}
    return [ColumnRef(table, field.name, stored.get(field.name)) for field in table.fields]


def resolve_column(contract: Contract, entity: str, name: str) -> ColumnRef:
    """`VAR` is the entity's own column, or else its nearest ancestor's; `ENTITY.VAR` is exact."""
    own = find_table(contract, entity)
    lineage = contract.dictionary.lineage(own.entity)
    owner, _, wanted = name.rpartition(".")
    if owner:
        tables = [find_table(contract, owner)]
        if tables[0].entity not in lineage:
            raise RxdbError(
                f"{name}: {tables[0].entity} is not {own.entity} or one of its ancestors. "
                f"Choose a variable of {', '.join(reversed(lineage))}."
            )
    else:
        extracted = {table.entity: table for table in contract.tables + contract.area_tables}
        tables = [extracted[level] for level in reversed(lineage) if level in extracted]
    columns = [column for table in tables for column in table_columns(table)]
    for column in columns:
        if column.name.upper() == wanted.upper():
            return column
    raise RxdbError(
        f"{tables[0].entity} has no column {wanted!r}{'' if owner else ', nor has an ancestor'}. "
        + suggest(wanted, (column.name for column in columns))
    )


def link(contract: Contract, table: Table, ancestor_table: Table) -> list[tuple[str, str]]:
    """The (own, ancestor's) pairs of columns that are equal where a row belongs to an ancestor.

    There are none for the root, whose one row is every row's ancestor.
    """
    ancestor = ancestor_table.entity
    if ancestor == contract.dictionary.root.name:
        return []
    scope = contract.scope_field
    if ancestor_table in contract.tables:
        for name, of in table.sequences.items():
            if of == ancestor:
                return [(scope, scope), (name, name)]
    else:
        theirs = {of: name for name, of in ancestor_table.geography.items()}
        for name, of in table.geography.items():
            if of == ancestor and of in theirs:
                return [(name, theirs[of])]
    raise RxdbError(
        f"{table.entity} has no column that leads to {ancestor}. List {ancestor} under the "
        "profile's `geography_entities` or `id_fields`, and extract again."
    )


def category_labels(stored: StoredColumn) -> dict[Value, str]:
    """Labels by value, in the dictionary's order, without the codes that became null."""
    labels: dict[Value, str] = {}
    for code, label in stored.variable.categories:
        if stored.type == "string":
            labels.setdefault(code, label)
        elif (number := _number(code)) is not None and number not in stored.states:
            if not stored.type.startswith("int"):
                labels.setdefault(float(number), label)
            elif number % 1 == 0 and abs(number) < 2 ** (int(stored.type.removeprefix("int")) - 1):
                labels.setdefault(int(number), label)
    return labels


def is_categorical(variable: Variable) -> bool:
    """Whether the codes stand for names, rather than count or measure something.

    Dictionaries do not say, and they label quantities too: a few special values ("99 No answer"),
    or every value ("58 years"). So only the other labels are evidence of categories.
    """
    if variable.kind != "integer":
        return variable.kind == "string" and len(variable.categories) > 1
    numbers = ((_number(code), label) for code, label in variable.categories)
    labels = {int(number): label for number, label in numbers if number is not None}
    counting = _counting_codes(labels)
    naming = [c for c in labels if c not in counting and not _RESERVED_CODE.fullmatch(str(c))]
    if len(naming) < max(1, len(counting)):
        return False
    highest = max(labels)
    possible = sum(int(high - low) + 1 for low, high in variable.ranges) or highest
    return len(naming) > 1 or possible <= _ONE_DIGIT_CODES


def _counting_codes(labels: dict[int, str]) -> set[int]:
    """Codes whose labels repeat them with a unit, as "2 rooms" does and "2 Female" does not."""
    units = {
        code: re.sub(r"[\W\d]", "", label).lower()[:3]
        for code, label in labels.items()
        if [digits.lstrip("0") or "0" for digits in re.findall(r"[0-9]+", label)] == [str(code)]
    }
    return set(units) if 2 * len(set(units.values())) <= len(units) + 1 else set()


def _number(code: str) -> Decimal | None:
    return Decimal(code) if _NUMBER.fullmatch(code.strip()) else None
