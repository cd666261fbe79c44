"""What a user should know about a source, as `inspect`, a run's summary and the report say it."""

from collections.abc import Iterable, Mapping, Sequence

from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.states import in_range_codes
from rxdb_extractor.model.tables import StoredColumn
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.records import Record

ColumnsByEntity = Mapping[str, Sequence[StoredColumn]]

_TITLES = {
    "unreadable_files": "Files that cannot be read",
    "shared_files": "Variables that name one file, so that one is probably wrong",
    "repeated_codes": "Areas that repeat the code of another",
    "no_answer_codes": "No-answer codes, which are kept apart from the amounts",
    "in_range_codes": "Declared codes that lie inside the range",
}
_TREATMENTS = {
    "value": "stays a value",
    "missing": "is missing",
    "not_applicable": "does not apply",
}
_MAX_SHOWN = 6


class Finding(Record, frozen=True):
    kind: str
    title: str
    items: list[str]


def findings(**items_by_kind: Iterable[str]) -> list[Finding]:
    listed = {kind: list(items) for kind, items in items_by_kind.items()}
    return [Finding(kind, _TITLES[kind], items) for kind, items in listed.items() if items]


def codes_in_range(columns: ColumnsByEntity) -> list[Document]:
    return [
        note
        for entity, stored in columns.items()
        for column in stored
        for note in in_range_codes(entity, column.variable, column.states)
    ]


def code_findings(columns: ColumnsByEntity, in_range: Iterable[Document]) -> list[Finding]:
    return findings(
        no_answer_codes=(
            f"{entity}.{column.variable.name}: "
            + ", ".join(str(json_number(code)) for code in column.no_answer_codes)
            for entity, stored in columns.items()
            for column in stored
            if column.no_answer_codes
        ),
        in_range_codes=(
            f"{note['variable']}: {note['code']} {_TREATMENTS[note['treated_as']]}"
            for note in in_range
        ),
    )


def summarize_findings(found: Iterable[Document]) -> list[str]:
    """Lines for a terminal. Each unreadable file is named, and a few of each other kind."""
    lines = []
    for finding in found:
        items = finding["items"]
        shown = items if finding["kind"] == "unreadable_files" else items[:_MAX_SHOWN]
        lines += [f"{finding['title']}:", *(f"  {item}" for item in shown)]
        if len(items) > len(shown):
            lines.append(f"  and {len(items) - len(shown):,} more, under `findings` in the JSON")
    return lines
