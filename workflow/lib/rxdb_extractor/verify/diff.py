"""Compare two slices or runs by key and value. Only counts leave this module."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import duckdb

from rxdb_extractor.slices.evidence import SliceManifest
from rxdb_extractor.slices.folder import MANIFEST
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.duck import connecting
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.records import read_record
from rxdb_extractor.support.sql import identifier
from rxdb_extractor.verify.windows import KeyedFiles, windows

# No column of ours has a space in its name.
_PRESENT = '"is present"'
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
    with connecting(f"{a} and {b}", cores) as database:
        entities = {
            name: _compare_entity(database, ours[name], theirs[name])
            for name in ours
            if name in theirs
        }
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


@dataclass
class _Tally:
    rows: Counter[str] = field(default_factory=Counter)
    differing: Counter[str] = field(default_factory=Counter)
    # Each side's columns, by upper-case name.
    columns: tuple[dict[str, str], dict[str, str]] = field(default_factory=lambda: ({}, {}))


def _compare_entity(database: duckdb.DuckDBPyConnection, a: KeyedFiles, b: KeyedFiles) -> Document:
    tally = _Tally()
    for window in windows(database, (a, b)):
        _compare_window(database, (a, b), window, tally)
    ours, theirs = tally.columns
    lone = {"a": _lone_columns(ours, theirs, a.key), "b": _lone_columns(theirs, ours, b.key)}
    shared = ours.keys() & theirs.keys()
    # Sources differ in which variables they give a mask, and the nulls are compared anyway.
    masks = [
        c for side in lone.values() for c in side if c.upper().rpartition("__MASK")[0] in shared
    ]
    only = {f"columns_only_in_{s}": [c for c in lone[s] if c not in masks] for s in lone}
    counts = {key: tally.rows[key] for key in ("rows_a", "rows_b", *_ROW_DIFFERENCES)}
    differing = dict(+tally.differing)
    equal = not (differing or any(only.values()) or any(map(counts.get, _ROW_DIFFERENCES)))
    return (
        counts | only | {"differing_values": differing, "masks_not_compared": masks, "equal": equal}
    )


def _lone_columns(ours: dict[str, str], theirs: dict[str, str], key: Sequence[str]) -> list[str]:
    return [name for upper, name in ours.items() if upper not in theirs and upper not in key]


def _compare_window(
    database: duckdb.DuckDBPyConnection,
    entities: tuple[KeyedFiles, KeyedFiles],
    window: list[duckdb.DuckDBPyRelation],
    tally: _Tally,
) -> None:
    types: list[dict[str, str]] = []
    for view, entity, records, columns in zip("ab", entities, window, tally.columns, strict=True):
        records.create_view(view)
        columns |= {name.upper(): name for name in records.columns}
        types.append({n.upper(): t.id for n, t in zip(records.columns, records.types, strict=True)})
        key = ", ".join(map(identifier, entity.key))
        ((rows, distinct),) = database.sql(
            f"SELECT count(*), count(DISTINCT row({key})) FROM {view}"
        ).fetchall()
        tally.rows.update({f"rows_{view}": rows, f"repeated_keys_{view}": rows - distinct})

    def same(ours: str, theirs: str) -> str:
        return _same(
            f"a.{identifier(ours)}", types[0][ours], f"b.{identifier(theirs)}", types[1][theirs]
        )

    shared = [name for name in types[0] if name in types[1]]
    matched = " AND ".join(map(same, entities[0].key, entities[1].key))
    in_a, in_b = (f"{view}.{_PRESENT}" for view in "ab")
    conditions = [f"{in_b} IS NULL", f"{in_a} IS NULL"]
    conditions += [f"{in_a} AND {in_b} AND NOT ({same(name, name)})" for name in shared]
    counts = ", ".join(f"coalesce(count_if({condition}), 0)" for condition in conditions)
    sides = " FULL JOIN ".join(f"(SELECT *, true AS {_PRESENT} FROM {v}) {v}" for v in "ab")
    ((only_in_a, only_in_b, *differing),) = database.sql(
        f"SELECT {counts} FROM {sides} ON {matched}"
    ).fetchall()
    tally.rows.update(only_in_a=only_in_a, only_in_b=only_in_b)
    for name, rows in zip(shared, differing, strict=True):
        tally.differing[tally.columns[0][name]] += rows


def _same(ours: str, our_type: str, theirs: str, their_type: str) -> str:
    """SQL for two cells that mean the same. Text equals a number when it spells it."""
    if (our_type == "varchar") == (their_type == "varchar"):
        return f"{ours} IS NOT DISTINCT FROM {theirs}"
    return (
        f"TRY_CAST({ours} AS DOUBLE) IS NOT DISTINCT FROM TRY_CAST({theirs} AS DOUBLE) "
        f"AND ({ours} IS NULL) = ({theirs} IS NULL)"
    )
