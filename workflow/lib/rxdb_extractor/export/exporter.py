"""Export a run: check everything, write aside, then move into place."""

from collections.abc import Callable
from pathlib import Path

from rxdb_extractor.export import statistical
from rxdb_extractor.export.choose import choose_queries
from rxdb_extractor.export.destination import files_of, staging_for
from rxdb_extractor.export.request import STREAMED_FORMATS, Request
from rxdb_extractor.export.streaming import write_streamed
from rxdb_extractor.query.store import Store
from rxdb_extractor.support.documents import Document


def export_run(
    store: Store, request: Request, cores: int, is_ours: Callable[[Path], bool] = lambda _: False
) -> Document:
    """`is_ours` says which existing files may be replaced without `overwrite`."""
    queries, left_out = choose_queries(store, request, cores)
    streamed = request.format in STREAMED_FORMATS
    for query in [] if streamed else queries:
        statistical.check_memory(query, request)
    output = Path(request.output)
    targets = [output / request.target_name(query.table.entity) for query in queries]
    with staging_for(targets, lambda file: request.overwrite or is_ours(file)) as staging:
        written: list[tuple[int, dict[str, str]]]
        if streamed:
            written = [(rows, {}) for rows in write_streamed(queries, request, staging)]
        else:
            written = [
                statistical.write_statistical(query, request.format, staging / target.name)
                for query, target in zip(queries, targets, strict=True)
            ]
    return {
        "status": "pass",
        "format": request.format,
        "output": str(output),
        "fingerprint": store.fingerprint,
        "complete": store.complete,
        "left_out": left_out,
        "notes": list(dict.fromkeys(note for query in queries for note in query.notes)),
        "entities": {
            query.table.entity: {
                "rows": rows,
                "files": [file.relative_to(output).as_posix() for file in files_of(target)],
                "renamed": renamed,
            }
            for query, target, (rows, renamed) in zip(queries, targets, written, strict=True)
        },
    }
