"""Export a run or a database: check everything, write aside, then move into place."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock

from tqdm import tqdm

from rxdb_extractor import __version__
from rxdb_extractor.export import manifest
from rxdb_extractor.export.choose import choose_queries
from rxdb_extractor.export.codebook import describe_table
from rxdb_extractor.export.csv_file import write_csv
from rxdb_extractor.export.ddi import write_ddi
from rxdb_extractor.export.destination import check_output, files_of, staging_for
from rxdb_extractor.export.parquet_files import Folder, write_parquet
from rxdb_extractor.export.request import MAX_THREADS, Request, Written
from rxdb_extractor.query.labels import Labeller
from rxdb_extractor.query.scan import Query, rows_in
from rxdb_extractor.query.store import Store
from rxdb_extractor.stored.export_folder import Export, ExportedTable
from rxdb_extractor.support.documents import Document, file_hash
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.parallel import parallel_map

_START_UP_MB = 250
_THREAD_MB = 250
# Text is copied several times on its way out, and may be thrice as long in UTF-8.
_WIDE_TEXT_BYTES = 16 << 20


def export_run(
    store: Store, request: Request, cores: int, is_ours: Callable[[Path], bool] = lambda _: False
) -> tuple[Document, dict[str, str]]:
    """Gives the result, and the hash of each file that was written.

    `is_ours` says which existing files may be replaced without `overwrite`.
    """
    output, cores = Path(request.output), _threads(request, cores)
    check_output(output, request.format)
    manifest.check_replaceable(output, request.overwrite)
    queries, left_out = choose_queries(store, request, cores)
    entities = [query.table.entity for query in queries]
    names = [request.target_name(entity) for entity in entities]
    targets = [output / name for name in dict.fromkeys(names)]
    source_hash = store.source_hash
    with staging_for(targets, lambda file: request.overwrite or is_ours(file)) as staging:
        paths = [staging / name for name in names]
        written = _write_with_progress(queries, request, paths)
        files = [[file.relative_to(staging).as_posix() for file in files_of(p)] for p in paths]
        hashes = {own[0]: w.sha256 for own, w in zip(files, written, strict=True) if w.sha256}
        unhashed = sorted({name for own in files for name in own} - hashes.keys())
        digests = parallel_map(file_hash, [staging / name for name in unhashed], cores)
        hashes |= zip(unhashed, digests, strict=True)
        manifest.check_replaceable(output, request.overwrite)
    tables = list(zip(queries, written, files, strict=True))
    export = Export(
        format=request.format,
        version=__version__,
        database=store.contract.dictionary.file_name,
        source_hash=source_hash,
        fingerprint=store.fingerprint,
        complete=store.complete,
        choices=request.choices,
        sample=_describe_sample(queries, request),
        left_out=left_out,
        notes=list(dict.fromkeys(note for q, w, _ in tables for note in (*q.notes, *w.notes))),
        entities={q.table.entity: ExportedTable(w.rows, own) for q, w, own in tables},
    )
    described = [describe_table(q, request, w, own) for q, w, own in tables]
    deleted = manifest.add_export(output, export, hashes, described)
    result: Document = export.to_document()
    result |= {"status": "pass", "output": str(output)}
    for entity, table in zip(entities, written, strict=True):
        result["entities"][entity]["renamed"] = dict(table.renamed)
    if deleted:
        result["notes"].append(f"No longer in the manifest, as deleted: {', '.join(deleted)}.")
    return result, hashes


def _threads(request: Request, cores: int) -> int:
    if request.max_memory_mb < _START_UP_MB and request.format in ("dta", "sav"):
        raise RxdbError(
            f"max_memory_mb is {request.max_memory_mb}, and an export needs {_START_UP_MB} MB to "
            "start. Raise it, or leave it out."
        )
    return max(1, min(cores, MAX_THREADS, (request.max_memory_mb - _START_UP_MB) // _THREAD_MB))


def _write_with_progress(
    queries: Sequence[Query], request: Request, paths: Sequence[Path]
) -> list[Written]:
    """The bar is shown only on a terminal."""
    total = sum(rows_in(query.spans) * _passes(query, request) for query in queries)
    layout = "Exporting {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    lock = Lock()
    with tqdm(total=total, bar_format=layout, disable=None, leave=False) as bar:

        def advance(rows: int) -> None:
            with lock:
                bar.update(rows)

        return _write(
            [replace(q, on_read=advance, cores=_readers(q)) for q in queries], request, paths
        )


def _readers(query: Query) -> int:
    """Only one batch of wide text at a time fits in the memory."""
    width = sum(
        column.value_bytes for column in query.columns.values() if column.is_text and column.stored
    )
    rows = max((stop - start for start, stop in query.spans), default=0)
    return 1 if width * rows > _WIDE_TEXT_BYTES else query.cores


def _passes(query: Query, request: Request) -> int:
    if request.format in ("parquet", "csv"):
        return 1 + (request.labels and any(c.is_categorical for c in query.columns.values()))
    return 1 if request.format == "ddi" else 2


def _write(queries: Sequence[Query], request: Request, paths: Sequence[Path]) -> list[Written]:
    tables = list(zip(queries, paths, strict=True))

    def labeller(query: Query) -> Labeller | None:
        return Labeller(query, ordered=True) if request.labels else None

    if request.format == "csv":
        return [write_csv(query, labeller(query), path) for query, path in tables]
    if request.format in ("dta", "sav"):
        # Imported late, as its library loads pandas.
        from rxdb_extractor.export.statistical import write_statistical

        return [write_statistical(query, request.format, path) for query, path in tables]
    if request.format == "ddi":
        rows = write_ddi(queries, request, queries[0].store.study, paths[0])
    else:
        folders = [Folder(query, labeller(query), path) for query, path in tables]
        rows = write_parquet(folders, min(query.cores for query in queries))
    return [Written(count, query.columns) for count, query in zip(rows, queries, strict=True)]


def _describe_sample(queries: Sequence[Query], request: Request) -> Document | None:
    """`drawn_by` has, for each sampled entity, the entity whose records were drawn."""
    if request.sample is None:
        return None
    units = {query.table.entity: query.sample and query.sample.unit for query in queries}
    return {
        "share": request.sample,
        "seed": request.seed or 0,
        "within": queries[0].store.contract.identity_scope,
        "drawn_by": {entity: unit.entity for entity, unit in units.items() if unit},
        "kept_whole": [entity for entity, unit in units.items() if not unit],
    }
