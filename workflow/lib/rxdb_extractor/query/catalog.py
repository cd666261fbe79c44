"""From the names that users give to the tables and columns that they mean."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from rxdb_extractor.model.dictionary import Entity, Variable
from rxdb_extractor.model.states import States
from rxdb_extractor.model.tables import Contract, StoredColumn, Table
from rxdb_extractor.query.columns import Column, Columns
from rxdb_extractor.stored.areas import count_columns
from rxdb_extractor.support.errors import RxdbError, suggest

ALL_COLUMNS = "*"


class Catalog:
    """Names are accepted in any letter case, and a dictionary's aliases are names too."""

    def __init__(
        self, contract: Contract, count_names: Callable[[Table], Iterable[str]] | None = None
    ) -> None:
        """`count_names` gives an area table's counts of records, if it may lack some."""
        self.contract = contract
        self.dictionary = contract.dictionary
        self.tables = {table.entity: table for table in contract.area_tables + contract.tables}
        self._count_names = count_names or (lambda table: count_columns(contract, table))
        self._columns: dict[Table, Columns] = {}
        self._aliases: dict[Table, dict[str, list[Column]]] = {}

    def is_of_areas(self, table: Table) -> bool:
        """Whether the table lies at or above the identity scope, and so in no partition."""
        return table in self.contract.area_tables

    def table(self, entity: str) -> Table:
        by_alias = {e.alias.upper(): e for e in self.dictionary.entities if e.alias}
        by_name = {e.name.upper(): e for e in self.dictionary.entities}
        name = ((by_alias | by_name).get(entity.upper()) or self.dictionary.entity(entity)).name
        if name not in self.tables:
            raise RxdbError(f"{name} was not extracted. Choose from: {', '.join(self.tables)}.")
        return self.tables[name]

    def entity(self, table: Table) -> Entity:
        return self.dictionary.entity(table.entity)

    def lineage(self, table: Table) -> list[Table]:
        """The table and its extracted ancestors, nearest first."""
        names = reversed(self.dictionary.lineage(table.entity))
        return [self.tables[name] for name in names if name in self.tables]

    def columns(self, table: Table) -> Columns:
        """The table's own columns, in order, by their names in upper case."""
        if table not in self._columns:
            self._columns.setdefault(table, {c.name.upper(): c for c in self._list_columns(table)})
        return self._columns[table]

    def variables(self, table: Table) -> list[Column]:
        return [self.columns(table)[stored.variable.name.upper()] for stored in table.stored]

    def geography(self, table: Table, level: str) -> Column | None:
        """The column that tells in which area of a level each of the table's rows lies."""
        for own in self.lineage(table):
            for name, of in own.geography.items():
                if of == level:
                    return self.columns(own)[name.upper()]
        return None

    def listing(self, level: str) -> Column | None:
        """The column with a level's codes in the table of fewest rows, usually the level's own."""
        tables = (table for table in self.tables.values() if level in table.geography.values())
        highest = min(tables, key=lambda t: len(self.dictionary.lineage(t.entity)), default=None)
        return self.geography(highest, level) if highest else None

    def sequence(self, table: Table, of: Table) -> Column:
        """The column that numbers, within its scope area, each row's ancestor or the row itself."""
        for name, entity in table.sequences.items():
            if entity == of.entity:
                return self.columns(table)[name.upper()]
        raise no_way_to(table, of)

    def has(self, table: Table, name: str) -> bool:
        """Whether `choose` knows the name. A miss is quick, as it looks for no advice."""
        owner, _, wanted = name.rpartition(".")
        tables = self.lineage(table)
        tables = [own for own in tables if own is self.table(owner)] if owner else tables
        return bool(tables) and (wanted == ALL_COLUMNS or bool(self._look_up(tables, wanted)))

    def find(self, table: Table, name: str) -> Column:
        """`VAR` is the table's own, or else its nearest ancestor's; `ENTITY.VAR` is exact."""
        owner, _, wanted = name.rpartition(".")
        tables = [self._ancestor(table, owner, name)] if owner else self.lineage(table)
        found = self._look_up(tables, wanted)
        if len(found) > 1:
            names = " or ".join(column.name for column in found)
            raise RxdbError(f"{wanted} is the alias of several variables. Write {names}.")
        if not found:
            raise self._unknown(tables, wanted, exact=bool(owner))
        return found[0]

    def choose(self, table: Table, names: Iterable[str]) -> Columns:
        """Each keeps its entity in its name if it was asked for so. `ENTITY.*` is its variables."""
        columns: Columns = {}
        for name in names:
            owner, dot, wanted = name.rpartition(".")
            if wanted != ALL_COLUMNS:
                found = [self.find(table, name)]
            elif dot:
                found = self.variables(self._ancestor(table, owner, name))
            else:
                found = list(self.columns(table).values())
            columns |= {column.full_name if dot else column.name: column for column in found}
        return columns

    def _look_up(self, tables: list[Table], name: str) -> list[Column]:
        """Any name comes before an alias. An ancestor's count would pass for the row's own."""
        for own in tables:
            column = self.columns(own).get(name.upper())
            if column and (own is tables[0] or not column.is_count):
                return [column]
        aliased = (self._by_alias(own).get(name.upper()) for own in tables)
        return next(filter(None, aliased), [])

    def _list_columns(self, table: Table) -> list[Column]:
        columns = {own.name: Column(table, *own, place=n) for n, own in enumerate(table.fields)}
        for stored in table.stored:
            name, mask = stored.variable.name, columns[stored.mask] if stored.mask else None
            columns[name] = replace(columns[name], stored=stored, mask=mask)
        for name in self._count_names(table) if self.is_of_areas(table) else ():
            variable = Variable(name, "integer", "Records in the area")
            stored = StoredColumn(variable, "int64", False, States(), None)
            columns[name] = Column(table, name, stored.type, stored=stored, is_count=True)
        return list(columns.values())

    def _by_alias(self, table: Table) -> dict[str, list[Column]]:
        if table not in self._aliases:
            aliases = self._aliases[table] = {}
            for stored, column in zip(table.stored, self.variables(table), strict=True):
                if stored.variable.alias:
                    aliases.setdefault(stored.variable.alias.upper(), []).append(column)
        return self._aliases[table]

    def _ancestor(self, table: Table, entity: str, written: str) -> Table:
        ancestor = self.table(entity)
        if ancestor not in self.lineage(table):
            raise RxdbError(
                f"{written}: {ancestor.entity} is not {table.entity} or one of its ancestors. "
                + self._advice_on(ancestor, table)
            )
        return ancestor

    def _advice_on(self, other: Table, table: Table) -> str:
        if table in self.lineage(other):
            return (
                f"It lies below {table.entity}, so ask for the records of {other.entity}, or "
                f"count them up to each {table.entity} with `rxdb sql`."
            )
        return f"Choose a variable of {', '.join(own.entity for own in self.lineage(table))}."

    def _unknown(self, tables: list[Table], name: str, *, exact: bool) -> RxdbError:
        problem = f"{tables[0].entity} has no column {name[:100]!r}"
        for table in tables:
            if count := self.columns(table).get(name.upper()):
                return RxdbError(
                    f"{count.name} counts the records of a whole area, and not those of each "
                    f"{tables[0].entity}. Write {count.full_name} for the area's count."
                )
            if f"{table.entity}.{name}".upper() in map(str.upper, table.blocked_variables):
                return RxdbError(f"{problem}: {table.entity}.{name} was left out of these data.")
        owners = [
            table
            for table in self.tables.values()
            if name.upper() in self.columns(table) or name.upper() in self._by_alias(table)
        ]
        if owners and not exact:
            # A descendant is the likeliest to be meant.
            owner = max(owners, key=lambda table: tables[0] in self.lineage(table))
            advice = self._advice_on(owner, tables[0])
            return RxdbError(f"{problem}: it is a variable of {owner.entity}. {advice}")
        known = (column.name for table in tables for column in self.columns(table).values())
        ancestors = "" if exact else ", nor has an ancestor"
        return RxdbError(f"{problem}{ancestors}. {suggest(name, known)}")


def no_way_to(table: Table, ancestor: Table) -> RxdbError:
    return RxdbError(
        f"{table.entity} has no column that leads to {ancestor.entity}. List {ancestor.entity} "
        "under the profile's `geography_entities` or `id_fields`, and extract again."
    )
