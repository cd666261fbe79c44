"""A column that can be read, with what its values mean."""

from dataclasses import dataclass, field
from functools import cached_property

from rxdb_extractor.model.meanings import Value, category_labels
from rxdb_extractor.model.states import MISSING, NOT_APPLICABLE, States
from rxdb_extractor.model.tables import StoredColumn, Table

# Two states that no mask stores, beside valid, not applicable and missing.
NO_ANSWER = 1
UNEXPLAINED = 4

STATE_LABELS = {
    NOT_APPLICABLE: "Not applicable",
    MISSING: "Missing",
    UNEXPLAINED: "Missing or not applicable",
}
# Assumed where a codebook does not give a text's width.
_UNKNOWN_TEXT_BYTES = 500


@dataclass(frozen=True)
class Column:
    """`stored` is None for a sequence, a geography column, a mask or a key."""

    table: Table
    name: str
    type: str
    nullable: bool = False
    stored: StoredColumn | None = field(default=None, compare=False)
    mask: "Column | None" = field(default=None, compare=False)
    # Whether it is an area table's count of records.
    is_count: bool = False
    # Its position among the table's columns.
    place: int = 0

    @property
    def full_name(self) -> str:
        return f"{self.table.entity}.{self.name}"

    @property
    def is_text(self) -> bool:
        return self.type == "string"

    @property
    def is_categorical(self) -> bool:
        return bool(self.stored and self.stored.categorical)

    @property
    def is_quantity(self) -> bool:
        is_identifier = self.stored is None and self.type != "double"
        return not (self.is_text or self.is_categorical or is_identifier)

    @property
    def level(self) -> str | None:
        """The entity whose full codes the column holds, if it is geography."""
        return self.table.geography.get(self.name)

    @property
    def value_bytes(self) -> int:
        """About how much memory a value takes."""
        if not self.is_text or self.stored is None:
            return 16 if self.is_text else 4
        storage = self.stored.variable.storage
        return 4 + (storage.size if storage else _UNKNOWN_TEXT_BYTES)

    @cached_property
    def labels(self) -> dict[Value, str]:
        return category_labels(self.stored) if self.stored else {}

    @cached_property
    def no_answer_codes(self) -> list[float]:
        return [float(code) for code in self.stored.no_answer_codes] if self.stored else []

    @cached_property
    def null_state(self) -> int:
        """What a null means where there is no mask to tell."""
        declared = list(self.stored.states.codes_by_mask) if self.stored else []
        return UNEXPLAINED if len(declared) > 1 else declared[0] if declared else MISSING

    @cached_property
    def state_labels(self) -> dict[int, str]:
        """The dictionary's own label for each state's code, or else our words."""
        if self.stored is None:
            return STATE_LABELS
        labels = category_labels(self.stored._replace(states=States()))
        own = {s: labels.get(float(n)) for s, n in self.stored.states.codes_by_mask.items()}
        return {state: own.get(state) or label for state, label in STATE_LABELS.items()}


# By the name that each has in a result.
Columns = dict[str, Column]
