"""Verify a slice or a run: that its files are the ones reported, and hold the source's values."""

from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.contract.compile import compile_contract, contract_for
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.evidence import SliceManifest
from rxdb_extractor.slices.folder import FAILED_REPORT, MANIFEST, REPORT
from rxdb_extractor.source.fingerprint import source_hash
from rxdb_extractor.source.interface import Area, Source
from rxdb_extractor.source.native.text import canonical_encoding
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.codebook import read_codebook
from rxdb_extractor.stored.export_folder import is_export_folder
from rxdb_extractor.support.documents import Document, semantic_hash
from rxdb_extractor.support.errors import REPORTED_ERRORS, RxdbError
from rxdb_extractor.verify.export import check_export
from rxdb_extractor.verify.findings import Findings, Problem
from rxdb_extractor.verify.run import check_run
from rxdb_extractor.verify.slice import check_slice
from rxdb_extractor.verify.values import compare_area_tables, compare_slices

_SIGNS_OF_A_SLICE = (MANIFEST, REPORT, FAILED_REPORT)


class _Origin(NamedTuple):
    """What the files say that they were made from. `folders` has each code's folder."""

    selection_entity: str
    folders: dict[str, str]
    records: int
    source_hash: str
    encoding: str
    profile_hash: str
    profile: Document | None
    batch_width: int
    area_entities: list[str]


class _Checked(NamedTuple):
    summary: Document
    problems: list[Problem]
    origin: _Origin | None


def verify(path: Path, source: Settings | None, cores: int) -> Document:
    """With `source`, also compare every value with that database."""
    if is_export_folder(path):
        summary, problems = check_export(path, source and _hash_of(source, cores))
        origin = source = None
    elif layout.is_root(path):
        summary, problems, origin = _check_run(path, cores)
    elif any((path / name).exists() for name in _SIGNS_OF_A_SLICE):
        summary, problems, origin = _check_slice(path)
    else:
        raise RxdbError(
            f"{path} has no {layout.RUN_MANIFEST} or {MANIFEST}. "
            "Give a run's output root or a slice's folder, or an export's folder."
        )
    compared = None
    if source is not None and origin is not None:
        compared, differences = _compare(path, origin, source, cores)
        # A file that cannot be read has been named already.
        named = {problem.file for problem in problems}
        problems += [
            problem
            for problem in differences
            if problem.kind == "differs" or not named & {problem.file, problem.partition}
        ]
    elif source is not None:
        compared = {"database": source.database, "compared": False}
    return summary | {
        "status": "fail" if problems else "pass",
        "path": str(path.resolve()),
        "problems": [problem._asdict() for problem in problems],
        "source": compared,
    }


def _hash_of(settings: Settings, cores: int) -> str:
    with closing(open_source(settings)) as source:
        return source_hash(source.files(), cores)


def _check_run(root: Path, cores: int) -> _Checked:
    problems, files, manifest, contract = check_run(root, cores)
    partitions = manifest.partitions if manifest else []
    summary = {
        "kind": "run",
        "partition_count": len(partitions),
        "files_checked": files,
        "complete": manifest and manifest.complete,
        "fingerprint": manifest and manifest.fingerprint,
    }
    if manifest is None or contract is None:
        return _Checked(summary, problems, None)
    origin = _Origin(
        selection_entity=contract.selection_entity,
        folders={partition.code: partition.folder for partition in partitions},
        records=sum(sum(partition.row_counts.values()) for partition in partitions),
        source_hash=manifest.source_hash,
        encoding=contract.dictionary.encoding,
        profile_hash=manifest.profile_hash,
        profile=contract.profile,
        batch_width=contract.batch_width,
        area_entities=[table.entity for table in contract.area_tables],
    )
    return _Checked(summary, problems, origin)


def _check_slice(folder: Path) -> _Checked:
    found, origin = Findings(folder), None
    manifest = check_slice(found)
    if manifest is not None:
        with found.reading(MANIFEST):
            origin = _slice_origin(folder.resolve(), manifest)
    summary = {"kind": "slice", "partition_count": 1, "files_checked": len(found.hashes)}
    return _Checked(summary, found.problems, origin)


def _slice_origin(folder: Path, manifest: SliceManifest) -> _Origin:
    """A slice that lies in a run also has that run's profile."""
    entity, code, provenance = (
        manifest.selection.entity,
        manifest.selection.code,
        manifest.provenance,
    )
    profile = None
    with suppress(*REPORTED_ERRORS):
        profile = read_codebook(folder.parent / layout.CODEBOOK).profile
    return _Origin(
        selection_entity=entity,
        folders={code: ""},
        records=0,
        source_hash=provenance.source_hash,
        encoding=canonical_encoding(provenance.encoding) if provenance.encoding else "",
        profile_hash=provenance.profile_hash,
        profile=profile,
        batch_width=manifest.batch_width,
        area_entities=[],
    )


def _compare(
    root: Path, origin: _Origin, settings: Settings, cores: int
) -> tuple[Document, list[Problem]]:
    settings = settings._replace(encoding=settings.encoding or origin.encoding or None)
    with closing(open_source(settings)) as source:
        contract = _original_contract(root, origin, source, settings)
        source.check(contract)
        folders, problems = _find_areas(origin, source)
        comparison = compare_slices(
            root, folders, source, settings, contract, records=origin.records, cores=cores
        )
        compare_area_tables(root, origin.area_entities, source, contract, comparison)
        described = {
            "database": settings.database,
            "compared": True,
            "same_source_hash": source_hash(source.files(), cores) == origin.source_hash,
            "entities": {entity: tally.describe() for entity, tally in comparison.tallies.items()},
        }
    return described, problems + comparison.problems


def _original_contract(root: Path, origin: _Origin, source: Source, settings: Settings) -> Contract:
    """The profile's hash tells which profile it was, so that no other's columns are compared."""
    if origin.profile is not None and semantic_hash(origin.profile) == origin.profile_hash:
        try:
            return compile_contract(source, origin.profile)
        except RxdbError as error:
            raise RxdbError(
                f"{settings.database} is not the database that {root} was made from: {error}"
            ) from None
    for width in (None, origin.batch_width):
        chosen = settings._replace(selection_entity=origin.selection_entity, batch_width=width)
        contract = contract_for(source, chosen)
        if semantic_hash(contract.profile) == origin.profile_hash:
            return contract
    tried = settings.profile or f"the one derived from {settings.database}"
    raise RxdbError(
        f"{root} was made with another profile than {tried}. Give its profile with --profile."
    )


def _find_areas(origin: _Origin, source: Source) -> tuple[dict[Area, str], list[Problem]]:
    known = source.area_codes(origin.selection_entity)
    rows = {code: row for row, code in enumerate(known or [])}
    folders, problems = {}, []
    for code, folder in origin.folders.items():
        if known is None or code in rows:
            folders[Area(code, rows.get(code))] = folder
        else:
            detail = f"the source has no {origin.selection_entity} with the code {code!r}"
            problems.append(Problem("differs", folder or None, folder or MANIFEST, detail))
    return folders, problems
