"""Compare every stored value with the source's, row by row and a batch at a time."""

import dataclasses
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rxdb_extractor.contract.compile import compile_contract
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices.assemble import arrow_schema, assemble
from rxdb_extractor.slices.writer import SliceWriter
from rxdb_extractor.source.interface import Area, Source
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.areas import write_area_table
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.parallel import parallel_map
from rxdb_extractor.verify.findings import Findings, Problem

# Several tasks a core even out their sizes; each opens the source anew.
_TASKS_PER_CORE = 8
_PROCESSES_PAY_FROM_RECORDS = 2_000_000


@dataclass
class Tally:
    """Counts only. `columns` has the number of cells that differ in each."""

    source_rows: int = 0
    compared_rows: int = 0
    surplus_rows: int = 0
    columns: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.source_rows += other.source_rows
        self.compared_rows += other.compared_rows
        self.surplus_rows += other.surplus_rows
        self.columns += other.columns

    def describe(self) -> Document:
        return {
            "rows_compared": self.compared_rows,
            "rows_absent": self.source_rows - self.compared_rows,
            "rows_surplus": self.surplus_rows,
            "differing_values": dict(self.columns),
        }


class Comparison(NamedTuple):
    tallies: dict[str, Tally]
    problems: list[Problem]

    def record(self, entity: str, tally: Tally, found: Findings, file: str) -> None:
        self.tallies.setdefault(entity, Tally()).add(tally)
        differences = [f"{count:,} in {name}" for name, count in tally.columns.items()]
        if absent := tally.source_rows - tally.compared_rows:
            differences.append(f"{absent:,} rows are absent")
        if tally.surplus_rows:
            differences.append(f"{tally.surplus_rows:,} rows are surplus")
        if differences:
            found.add("differs", file, f"it differs from the source: {', '.join(differences)}")


def compare_slices(
    root: Path,
    folders: dict[Area, str],
    source: Source,
    settings: Settings,
    contract: Contract,
    *,
    records: int,
    cores: int,
) -> Comparison:
    """`folders` has each area's folder below the root. `records` is about how many they hold."""
    if not folders:
        return Comparison({}, [])
    # An engine is costly to start, and is not ours to call from several threads.
    if cores == 1 or source.transport != "native":
        return _compare_folders(root, source, contract, folders)
    # Neighbours in the source are decoded together.
    items = sorted(folders.items(), key=lambda item: item[0].row or 0)
    size = len(items) // (_TASKS_PER_CORE * cores) + 1
    tasks = [dict(items[start : start + size]) for start in range(0, len(items), size)]
    task = partial(_open_and_compare, root, settings, contract.profile)
    total = Comparison({}, [])
    for part in parallel_map(task, tasks, cores, processes=records > _PROCESSES_PAY_FROM_RECORDS):
        total.problems.extend(part.problems)
        for entity, tally in part.tallies.items():
            total.tallies.setdefault(entity, Tally()).add(tally)
    return total


def _open_and_compare(
    root: Path, settings: Settings, profile: Document, folders: dict[Area, str]
) -> Comparison:
    with closing(open_source(settings)) as source:
        return _compare_folders(root, source, compile_contract(source, profile), folders)


def _compare_folders(
    root: Path, source: Source, contract: Contract, folders: dict[Area, str]
) -> Comparison:
    comparison = Comparison({}, [])
    reader = SliceWriter(contract, {})
    schemas = {table: arrow_schema(table) for table in contract.tables}
    by_code = {area.code: folder for area, folder in folders.items()}
    for block in source.blocks(contract, list(folders)):
        for area in reader.read(block):
            found = Findings(root, by_code[area.code] or None)
            for table, schema in schemas.items():
                due: Iterable[pa.RecordBatch] = (
                    [area.held[table.entity]]
                    if table.entity in area.held
                    else (
                        assemble(b, table, contract.scope_field, schema)
                        for b in block.batches(table)
                    )
                )
                file = _as_stored(table, root / by_code[area.code]).file_name
                tally = _compare(due, _stored_batches(found, file, table))
                comparison.record(table.entity, tally, found, file)
            comparison.problems.extend(found.problems)
    return comparison


def _as_stored(table: Table, folder: Path) -> Table:
    """The table under the name that its file has in this folder."""
    if (folder / table.file_name).exists():
        return table
    return dataclasses.replace(table, has_plain_file_name=True)


def compare_area_tables(
    root: Path, entities: Sequence[str], source: Source, contract: Contract, into: Comparison
) -> None:
    found = Findings(root)
    for table in contract.area_tables:
        records = source.area_records(table) if table.entity in entities else None
        if records is None:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, table.file_name)
            file = layout.area_path(_as_stored(table, root / layout.AREAS))
            write_area_table(source, contract, table, records, path)
            tally = _compare(_read_batches(path, table), _stored_batches(found, file, table))
        into.record(table.entity, tally, found, file)
    into.problems.extend(found.problems)


def _read_batches(path: Path, table: Table) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18) as file:
        yield from file.iter_batches(table.batch_rows, use_threads=False)


def _stored_batches(found: Findings, file: str, table: Table) -> Iterator[pa.RecordBatch]:
    """As many rows as can be read. The file's own fault is a problem, and not an error."""
    with found.reading(file):
        path = Path(found.path(file))
        if not path.is_file():
            raise FileNotFoundError
        try:
            yield from _read_batches(path, table)
        except (pa.ArrowException, UnicodeError):
            # Arrow's own message could quote a value.
            found.add("damaged", file, "it is not readable Parquet")


def _compare(due: Iterable[pa.RecordBatch], stored: Iterator[pa.RecordBatch]) -> Tally:
    """Walk both in step, however each is cut into batches."""
    tally = Tally()
    have = next(stored, None)
    for want in due:
        tally.source_rows += want.num_rows
        while have is not None and want.num_rows:
            rows = min(want.num_rows, have.num_rows)
            tally.compared_rows += rows
            tally.columns += _differences(want.slice(0, rows), have.slice(0, rows))
            want = want.slice(rows)
            have = have.slice(rows) if rows < have.num_rows else next(stored, None)
    if have is not None:
        tally.surplus_rows = have.num_rows + sum(batch.num_rows for batch in stored)
    return tally


def _differences(want: pa.RecordBatch, have: pa.RecordBatch) -> Counter[str]:
    if want.equals(have):
        return Counter()
    wanted, held = (dict(zip(b.schema.names, b.columns, strict=True)) for b in (want, have))
    return Counter(
        {
            name: _count_unequal(wanted[name], held[name])
            if name in wanted and name in held and wanted[name].type == held[name].type
            else want.num_rows
            for name in wanted | held
        }
    )


def _count_unequal(want: pa.Array, have: pa.Array) -> int:
    if want.type == pa.float64():
        # By their bits, as NaN is unequal even to itself.
        want, have = want.view(pa.int64()), have.view(pa.int64())
    one_is_null = pc.xor(want.is_null(), have.is_null())
    return int(pc.not_equal(want, have).true_count + one_is_null.true_count)
