"""Find variables by their names and labels, whatever the accents and letter case."""

from collections.abc import Iterator
from typing import NamedTuple

from rxdb_extractor.model.dictionary import Dictionary, Entity, Variable, json_number
from rxdb_extractor.model.findings import ColumnsByEntity
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.model.wording import unaccented
from rxdb_extractor.support.documents import Document

# How well a variable fits, best first.
EXACT, NAME, LABEL, CATEGORY, ENTITY = range(5)


class Match(NamedTuple):
    """`categories` are those by which the variable was found."""

    entity: Entity
    column: StoredColumn
    rank: int
    categories: tuple[tuple[str, str], ...] = ()

    def describe(self) -> Document:
        column, variable = self.column, self.column.variable
        categories = variable.categories if self.rank == EXACT else self.categories
        return {
            "entity": self.entity.name,
            "entity_label": self.entity.label,
            "name": variable.name,
            "alias": variable.alias or None,
            "label": variable.label,
            "documentation": variable.documentation,
            "type": column.type,
            "categorical": column.categorical,
            "ranges": [[json_number(low), json_number(high)] for low, high in variable.ranges],
            "not_applicable": json_number(column.states.not_applicable),
            "missing": json_number(column.states.missing),
            "no_answer_codes": list(map(json_number, column.no_answer_codes)),
            "category_count": len(variable.categories),
            "categories": [{"code": code, "label": label} for code, label in categories],
            "exact": self.rank == EXACT,
        }


def search_variables(dictionary: Dictionary, columns: ColumnsByEntity, text: str) -> list[Match]:
    """The variables that have every word of the text: best first, then in the dictionary's order.

    A word may be part of a longer one. With no text, all variables match.
    """
    words = unaccented(text).split()
    matches = [
        match
        for name, stored in columns.items()
        for column in stored
        for match in _match(dictionary.entity(name), column, words)
    ]
    return sorted(matches, key=lambda match: match.rank)


def _match(entity: Entity, column: StoredColumn, words: list[str]) -> Iterator[Match]:
    variable = column.variable
    names = unaccented(f"{variable.name} {variable.alias}").split()
    owners = unaccented(f"{entity.name} {entity.alias}").split()
    qualified = (f"{owner}.{name}" for owner in owners for name in names)
    own = " ".join([*names, unaccented(variable.label)])
    context = " ".join([own, *owners, unaccented(entity.label)])
    if len(words) == 1 and words[0] in (*names, *qualified):
        yield Match(entity, column, EXACT)
    elif not _lacking(words, " ".join(names)):
        yield Match(entity, column, NAME)
    elif not _lacking(words, own):
        yield Match(entity, column, LABEL)
    elif found := _categories_with(variable, _lacking(words, context) or _lacking(words, own)):
        yield Match(entity, column, CATEGORY, found)
    elif not _lacking(words, context):
        yield Match(entity, column, ENTITY)


def _lacking(words: list[str], text: str) -> list[str]:
    return [word for word in words if word not in text]


def _categories_with(variable: Variable, words: list[str]) -> tuple[tuple[str, str], ...]:
    # One look at all the labels together rules out most variables.
    if _lacking(words, unaccented(" ".join(label for _, label in variable.categories))):
        return ()
    return tuple(item for item in variable.categories if not _lacking(words, unaccented(item[1])))
