"""Compare two slices or runs by key and value. Only counts leave this module."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rxdb_extractor.slices.evidence import SliceManifest
from rxdb_extractor.slices.folder import MANIFEST
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.parallel import parallel_map
from rxdb_extractor.support.records import read_record
from rxdb_extractor.verify.matching import Comparison, Tally, compare_window
from rxdb_extractor.verify.windows import KeyedFiles, survey, windows

# With more windows than this, each core gets a process, so that memory does not add up in one.
_MAX_THREADED_WINDOWS = 8
_ROW_DIFFERENCES = ("only_in_a", "only_in_b", "repeated_keys_a", "repeated_keys_b")


class _Side(NamedTuple):
    scope: str
    records: dict[str, KeyedFiles]
    areas: dict[str, KeyedFiles]


def compare(a: Path, b: Path, cores: int = 1) -> Document:
    one, other = _open(a), _open(b)
    if one.scope.upper() != other.scope.upper():
        raise RxdbError(
            f"{a} numbers its records within {one.scope} and {b} within {other.scope}, so their "
            "keys cannot be matched. Extract both with the same identity scope."
        )
    ours, theirs = one.records | one.areas, other.records | other.areas
    entities = _compare_entities({n: (ours[n], theirs[n]) for n in ours if n in theirs}, cores)
    only_in_a = [name for name in one.records if name not in theirs]
    only_in_b = [name for name in other.records if name not in ours]
    equal = not only_in_a and not only_in_b and all(e["equal"] for e in entities.values())
    return {
        "status": "pass" if equal else "fail",
        "a": str(a),
        "b": str(b),
        "entities": entities,
        "entities_only_in_a": only_in_a,
        "entities_only_in_b": only_in_b,
        # A slice has no area tables, and not every source can give them.
        "areas_not_compared": sorted(one.areas.keys() ^ other.areas.keys()),
    }


def list_differences(report: Document) -> Iterator[tuple[str, str, str, int | None]]:
    """Each difference as its entity, column, kind and number of rows."""
    for side in "ab":
        for entity in report[f"entities_only_in_{side}"]:
            yield entity, "", f"entity only in {side.upper()}", None
    for entity, found in report["entities"].items():
        for side in "ab":
            if rows := found[f"only_in_{side}"]:
                yield entity, "", f"rows only in {side.upper()}", rows
            if rows := found[f"repeated_keys_{side}"]:
                yield entity, "", f"repeated keys in {side.upper()}", rows
            for column in found[f"columns_only_in_{side}"]:
                yield entity, column, f"column only in {side.upper()}", None
        for column, rows in found["differing_values"].items():
            yield entity, column, "values differ", rows


def _open(path: Path) -> _Side:
    if (path / MANIFEST).is_file():
        return _open_slice(path)
    if (path / layout.RUN_MANIFEST).is_file():
        return _open_run(path)
    raise RxdbError(
        f"{path} has neither {MANIFEST} nor {layout.RUN_MANIFEST}. "
        "Give a slice's folder, or the output root of a finished run."
    )


def _open_slice(folder: Path) -> _Side:
    manifest = read_record(folder / MANIFEST, SliceManifest)
    scope = manifest.scope_field.upper()
    records = {
        name.upper(): KeyedFiles((scope, artifact.columns[0].upper()), [folder / artifact.path])
        for name, artifact in manifest.artifacts.items()
    }
    return _Side(manifest.identity_scope, records, {})


def _open_run(root: Path) -> _Side:
    run = open_stored_run(root)
    contract, records, areas = run.contract, {}, {}
    for table in contract.tables:
        key = (contract.scope_field.upper(), next(iter(table.sequences)).upper())
        records[table.entity.upper()] = KeyedFiles(key, run.files(table))
    for table in contract.area_tables:
        own_code = list(table.geography)[-1].upper()
        areas[table.entity.upper()] = KeyedFiles((own_code,), run.files(table))
    return _Side(contract.identity_scope, records, areas)


def _compare_entities(pairs: dict[str, tuple[KeyedFiles, KeyedFiles]], cores: int) -> Document:
    comparisons, columns = [], {}
    surveys = survey([files for pair in pairs.values() for files in pair], cores)
    for (entity, (a, b)), ours, theirs in zip(
        pairs.items(), surveys[::2], surveys[1::2], strict=True
    ):
        columns[entity] = (ours.columns, theirs.columns)
        # Rows that are paired by key have the same code.
        paired = {a.key[0]} & {b.key[0]}
        shared = [name for name in ours.columns if name in theirs.columns and name not in paired]
        for window in windows(ours, theirs):
            comparisons.append(Comparison(entity, (a.key, b.key), shared, window))
    many = len(comparisons) > _MAX_THREADED_WINDOWS
    found = parallel_map(compare_window, comparisons, cores, processes=many)
    totals = {entity: Tally(Counter(), Counter()) for entity in pairs}
    for comparison, tally in zip(comparisons, found, strict=True):
        totals[comparison.entity].rows.update(tally.rows)
        totals[comparison.entity].differing.update(tally.differing)
    return {e: _describe(totals[e], *columns[e], pairs[e]) for e in pairs}


def _describe(
    tally: Tally, ours: dict[str, str], theirs: dict[str, str], files: tuple[KeyedFiles, KeyedFiles]
) -> Document:
    """`ours` and `theirs` have each side's columns by upper-case name."""
    shared = ours.keys() & theirs.keys()
    only: dict[str, list[str]] = {"columns_only_in_a": [], "columns_only_in_b": []}
    masks: list[str] = []
    for lone, columns, side in zip(only.values(), (ours, theirs), files, strict=True):
        for upper, name in columns.items():
            if upper not in shared and upper not in side.key:
                # Sources differ in which variables they give a mask, and nulls are compared anyway.
                (masks if upper.rpartition("__MASK")[0] in shared else lone).append(name)
    counts = {key: tally.rows[key] for key in ("rows_a", "rows_b", *_ROW_DIFFERENCES)}
    differing = {ours[upper]: rows for upper, rows in tally.differing.items() if rows}
    equal = not (differing or any(only.values()) or any(map(counts.get, _ROW_DIFFERENCES)))
    return (
        counts | only | {"differing_values": differing, "masks_not_compared": masks, "equal": equal}
    )
