"""Extract one area into a folder of the user's choice."""

import os
from contextlib import closing
from pathlib import Path

from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.contract.inventory import InventoryRow
from rxdb_extractor.contract.partitions import find_areas
from rxdb_extractor.settings import Settings
from rxdb_extractor.slices import folder
from rxdb_extractor.slices.provenance import gather_provenance
from rxdb_extractor.slices.writer import Slice, SliceWriter
from rxdb_extractor.source.fingerprint import check_stamps, take_stamps
from rxdb_extractor.source.interface import QueriedSource
from rxdb_extractor.source.opening import open_source
from rxdb_extractor.support.errors import RxdbError
from rxdb_extractor.support.scratch import scratch_folder


def extract_slice(settings: Settings, code: str, output: Path) -> Slice:
    """A slice that fails its checks is written too, with a report that says so."""
    with closing(open_source(settings)) as source:
        stamps = take_stamps(source.files())
        contract = contract_for(source, settings)
        source.check(contract)
        entity = contract.selection_entity
        wanted = InventoryRow(code, {}, "--selection-code")
        areas = find_areas(source, entity, [wanted])
        tables = [table.file_name for table in contract.tables]
        labels = [folder.VALUE_LABELS] if isinstance(source, QueriedSource) else []
        _refuse_foreign_files(output, tables + labels)
        cores = os.cpu_count() or 1
        provenance = gather_provenance(source, contract, settings, cores)
        threads = 1 if isinstance(source, QueriedSource) else min(cores, 2)
        writer = SliceWriter(contract, provenance, threads=threads)
        output.mkdir(parents=True, exist_ok=True)
        with scratch_folder(output, ".rxdb-extract-") as staging:
            (block,) = source.blocks(contract, areas)
            result = writer.write(writer.read(block)[0], {}, staging)
            check_stamps(stamps)
            folder.publish(output, result.data_files, staging)
    return result


def _refuse_foreign_files(output: Path, tables: list[str]) -> None:
    ours = folder.listed_tables(output)
    for name in tables if ours else [*tables, folder.MANIFEST, folder.REPORT]:
        if name not in ours and (output / name).exists():
            raise RxdbError(
                f"{output / name} exists, and no {folder.MANIFEST} beside it shows that it is "
                "ours to replace. Move it, or choose another --output."
            )
