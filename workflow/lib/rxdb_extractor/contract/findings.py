"""Gather the findings about a source."""

from rxdb_extractor.model.findings import (
    ColumnsByEntity,
    Finding,
    code_findings,
    codes_in_range,
    findings,
)
from rxdb_extractor.source.interface import FileSource, Source


def gather_findings(source: Source, columns: ColumnsByEntity) -> list[Finding]:
    """They hold names and counts, and no area's code: a person may be an area."""
    about_codes = code_findings(columns, codes_in_range(columns))
    if not isinstance(source, FileSource):
        absent = (f"{name} is absent" for name in source.absent_files())
        return findings(unreadable_files=absent) + about_codes
    about_files = findings(
        unreadable_files=(f"{u.name}: {u.file} {u.problem}" for u in source.unreadable()),
        shared_files=(f"{' and '.join(n)}: {file}" for file, n in source.shared_files().items()),
        repeated_codes=(f"{name}: {count:,}" for name, count in source.repeated_codes().items()),
    )
    return about_files + about_codes
