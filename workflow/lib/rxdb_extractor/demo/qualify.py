"""Test a user's engine: extract the synthetic demo through it and natively, and compare."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.demo.census import generate_census
from rxdb_extractor.demo.geography import MIN_RADIOS
from rxdb_extractor.demo.questions import QUESTIONS, question, weighted
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.folder import describe_failures
from rxdb_extractor.slices.single import extract_slice
from rxdb_extractor.source.engine.freq_table import WEIGHT
from rxdb_extractor.source.engine.library import find_library
from rxdb_extractor.source.engine.process import ONE_CORE
from rxdb_extractor.source.engine.requirements import REQUIRED
from rxdb_extractor.source.engine.source import EngineSource
from rxdb_extractor.source.interface import Area, Source
from rxdb_extractor.source.native.source import NativeSource
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.verify.diff import compare, list_differences

# Gives the differences that it finds, or None if the engine has no such ability to test.
Trial = Callable[[], list[str] | None]

_OTHER_WIDTHS = (1, 3)
_WEIGHT = question("FACTOR", "Sampling weight", range(2, 6), weighted(2, [1, 1, 1, 1]))


class _NotSupportedError(RxdbError):
    """The engine cannot do this, and we notice and refuse. No record comes out wrong."""


def qualify(settings: Settings, folder: Path, announce: Callable[[str], None]) -> Document:
    """`settings` say how to reach the engine. All files go into `folder`."""
    if not settings.bridge:
        settings = settings._replace(engine_library=str(find_library(settings)))
    database = generate_census(folder / "demo", MIN_RADIOS).path
    settings = settings._replace(database=str(database))
    # Each trial opens the engine for itself, as two processes may block each other.
    with closing(EngineSource(settings)) as engine:
        capabilities = engine.capabilities()
    checks = []
    for name, trial in _trials(settings, capabilities, folder):
        announce(name)
        checks.append({"name": name, **_outcome(trial)})
    return {
        "status": "fail" if any(check["status"] == "fail" for check in checks) else "pass",
        "capabilities": capabilities,
        "geography_key_mode": engine.geography_key_mode,
        "bridge_transport": engine.transport,
        "checks": checks,
    }


def _outcome(trial: Trial) -> Document:
    try:
        differences = trial()
    except _NotSupportedError as error:
        return {"status": "unavailable", "differences": [str(error)]}
    except RxdbError as error:
        differences = [str(error)]
    status = "unavailable" if differences is None else "fail" if differences else "pass"
    return {"status": status, "differences": differences or []}


def _trials(
    settings: Settings, capabilities: Document, folder: Path
) -> Iterator[tuple[str, Trial]]:
    lacking = [f"the engine lacks {name}" for name in REQUIRED if not capabilities[name]]
    yield "required capabilities", lambda: lacking
    if lacking:
        return
    native = NativeSource(Path(settings.database))
    contract = contract_for(native, settings)
    scope = contract.identity_scope

    def comparison(compare: Callable[[Source, Source, Contract], list[str] | None]) -> Trial:
        def trial() -> list[str] | None:
            with closing(EngineSource(settings)) as engine:
                engine.overview(contract)
                differences = compare(native, engine, contract)
                return engine.failed_queries() or differences

        return trial

    def extraction(code: str, **changes: Any) -> Trial:
        changed = settings._replace(**changes)
        name = "-".join(map(str, (code, *changes.values())))
        return partial(_compare_slices, changed, code, folder / name)

    yield "dictionary", comparison(_compare_dictionaries)
    yield "list of areas", comparison(_compare_areas)
    yield "counts with no selection", comparison(_compare_totals)
    sizes = native.area_counts(scope, contract.tables[-1].entity)
    areas = dict(zip(native.area_codes(scope), sizes, strict=True))
    for code, records in areas.items():
        yield f"{scope} {code}{'' if records else ', which is empty'}", extraction(code)
    smallest = min(filter(areas.__getitem__, areas), key=areas.__getitem__)
    for width in _OTHER_WIDTHS:
        yield f"{scope} {smallest} at batch width {width}", extraction(smallest, batch_width=width)
    coarser, code = _smallest_with_several(native, scope, [c for c in areas if areas[c]])
    trial = extraction(code, selection_entity=coarser) if capabilities["cmpcode"] else lambda: None
    yield f"numbers restart in each {scope} of {coarser} {code}", trial
    yield (
        "a database with a weight",
        partial(_try_weighted, settings, smallest, folder / "weighted"),
    )
    yield "two processes at once", partial(_try_two_processes, settings, contract, smallest)


def _try_weighted(settings: Settings, code: str, folder: Path) -> list[str]:
    questions = QUESTIONS | {"PERSONA": [*QUESTIONS["PERSONA"], _WEIGHT]}
    weights = {"PERSONA": _WEIGHT.variable.name}
    database = generate_census(folder / "demo", MIN_RADIOS, questions=questions, weights=weights)
    try:
        return _compare_slices(settings._replace(database=str(database.path)), code, folder)
    except RxdbError as error:
        if WEIGHT not in str(error):
            raise
        raise _NotSupportedError(
            "the engine applies a declared weight unasked, so a database that has one is refused"
        ) from None


def _try_two_processes(settings: Settings, contract: Contract, code: str) -> list[str]:
    """As two jobs would, both keep the dictionary open, and query it at the same time."""

    def count(engine: Source) -> list[int]:
        (block,) = engine.blocks(contract, [Area(code)])
        return [block.counts(table)[0] for table in contract.tables]

    with closing(EngineSource(settings)) as first:
        alone = count(first)
        try:
            with closing(EngineSource(settings)) as second, ThreadPoolExecutor(2) as threads:
                together = list(threads.map(count, (first, second)))
        except RxdbError as error:
            return [str(error) if ONE_CORE in str(error) else f"{error} {ONE_CORE}"]
    return [] if together == [alone, alone] else [f"the counts differ. {ONE_CORE}"]


def _smallest_with_several(native: NativeSource, scope: str, codes: list[str]) -> tuple[str, str]:
    """The lowest area that holds more than one of these."""
    return next(
        (entity, code)
        for entity in reversed(native.dictionary.lineage(scope)[1:-1])
        for code in native.area_codes(entity)
        if sum(inner.startswith(code) for inner in codes) > 1
    )


def _compare_dictionaries(native: Source, engine: Source, _: Contract) -> list[str]:
    ours, theirs = (
        {
            f"{entity.name}.{variable.name} ({variable.kind})".upper()
            for entity in source.dictionary.entities
            for variable in entity.variables
        }
        for source in (native, engine)
    )
    return [f"the engine does not list {name}" for name in sorted(ours - theirs)] + [
        f"only the engine lists {name}" for name in sorted(theirs - ours)
    ]


def _compare_areas(native: Source, engine: Source, contract: Contract) -> list[str] | None:
    scope = contract.identity_scope
    codes = engine.area_codes(scope)
    if codes is None:
        return None
    if codes != native.area_codes(scope):
        return [f"the engine lists the codes {codes}, not {native.area_codes(scope)}"]
    differences = [
        f"the counts of {table.entity} by {scope} differ"
        for table in contract.tables
        if engine.area_counts(scope, table.entity) != native.area_counts(scope, table.entity)
    ]
    # Not every engine lists the root.
    for table in contract.area_tables[1:]:
        ours, theirs = native.area_records(table), engine.area_records(table)
        if ours and theirs:
            rows = [[row for b in batches for row in b.to_pylist()] for batches in (ours, theirs)]
            differences += [f"the table of {table.entity} areas differs"] * (rows[0] != rows[1])
    return differences


def _compare_totals(native: Source, engine: Source, contract: Contract) -> list[str]:
    totals = (
        (t.entity, native.row_count(t.entity), engine.row_count(t.entity)) for t in contract.tables
    )
    return [
        f"{entity}: {theirs} records, not {ours}"
        for entity, ours, theirs in totals
        if ours != theirs
    ]


def _compare_slices(settings: Settings, code: str, folder: Path) -> list[str]:
    extract_slice(settings._replace(bridge=None, engine_library=None), code, folder / "native")
    written = extract_slice(settings, code, folder / "engine")
    report = compare(folder / "native", folder / "engine")
    left_out = written.manifest["geography_left_out"]
    differences = [
        f"{entity}{column and '.'}{column}: {kind}{f' ({rows:,})' if rows else ''}"
        for entity, column, kind, rows in list_differences(report)
        if column not in left_out
    ]
    return list(filter(None, [describe_failures(written.report), *differences]))
