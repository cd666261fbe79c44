"""What a variable's codes mean: as declared or inferred, unless a profile says otherwise."""

from collections.abc import Callable
from decimal import Decimal

from rxdb_extractor.model.dictionary import Variable
from rxdb_extractor.model.meanings import is_categorical, no_answer_codes
from rxdb_extractor.model.states import States, declared_states
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.source.interface import ColumnType
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

# The keys of a profile's entity that map a variable to what overrides its codes.
OVERRIDES = ("missing_codes", "categorical", "no_answer_codes")

ColumnTyper = Callable[[Variable, States], ColumnType]


def stored_column(
    column_type: ColumnTyper, variable: Variable, overrides: Document
) -> StoredColumn:
    """The variable's column, as yet without a mask."""
    states = _states(variable, overrides.get("missing_codes", {}))
    arrow_type, nullable, _ = column_type(variable, states)
    listed = overrides.get("no_answer_codes")
    if listed and variable.kind == "string":
        raise RxdbError(f"no_answer_codes: {variable.name} is text, and only numbers have them.")
    categorical = (
        overrides["categorical"] if "categorical" in overrides else is_categorical(variable)
    )
    if listed is not None:
        codes = tuple(sorted({Decimal(str(code)) for code in listed}.difference(states)))
    else:
        codes = () if categorical else no_answer_codes(variable, states)
    return StoredColumn(variable, arrow_type, nullable, states, None, categorical, codes)


def _states(variable: Variable, override: Document) -> States:
    if override and variable.kind == "string":
        raise RxdbError(f"missing_codes: {variable.name} is text, and only numbers have states.")
    codes = {
        state: None if code is None else Decimal(str(code)) for state, code in override.items()
    }
    states = declared_states(variable)._replace(**codes)
    if states.missing is not None and states.missing == states.not_applicable:
        raise RxdbError(f"missing_codes: the two codes of {variable.name} must differ.")
    return states
