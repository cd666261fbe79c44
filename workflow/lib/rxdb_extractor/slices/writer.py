"""Write one area's slice into a staging folder."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.slices.assemble import arrow_schema, assemble
from rxdb_extractor.slices.checks import checked_fields, validate_slice
from rxdb_extractor.slices.folder import MANIFEST, REPORT, VALUE_LABELS
from rxdb_extractor.slices.keys import Column, FileColumn, HeldColumn
from rxdb_extractor.slices.parquet import Written, layout_for, one_ahead, schema_hash, write_parquet
from rxdb_extractor.slices.provenance import checkpoint_identity
from rxdb_extractor.source.interface import SMALL_ROWS, Block
from rxdb_extractor.support.documents import Document, semantic_hash, to_json

MANIFEST_VERSION = "1"

# The keys of a table up to this size are checked in memory. Larger ones are read back.
_MAX_KEPT_ROWS = 1 << 20


class AreaRecords(NamedTuple):
    """An area whose small tables are in memory. Its others stream from the block."""

    code: str
    block: Block
    source_counts: dict[str, int]
    held: dict[str, pa.RecordBatch]


class Slice(NamedTuple):
    """`file_hashes` has each file by name; `scope_codes` are those that the keys begin with."""

    manifest: Document
    report: Document
    file_hashes: dict[str, str]
    scope_codes: list[str]

    @property
    def data_files(self) -> list[str]:
        return [name for name in self.file_hashes if name not in (MANIFEST, REPORT)]


class _WrittenTable(NamedTuple):
    """`kept` has the columns that are checked, unless the table is too large to keep them."""

    file: Written
    scope_codes: set[str]
    kept: dict[str, pa.ChunkedArray]


class SliceWriter:
    def __init__(
        self,
        contract: Contract,
        provenance: Document,
        count_records: Callable[[int], None] = lambda records: None,
        threads: int = 1,
    ) -> None:
        """With two threads, a large area's records are decoded while its files are written."""
        self._threads = threads
        self._contract = contract
        self._count_records = count_records
        self._provenance = provenance
        self._provenance_hash = semantic_hash(provenance)
        tables = contract.tables
        self._small = {table: layout_for(table, small=True) for table in tables}
        self._large = {table: layout_for(table, small=False) for table in tables}
        self._columns = {table: [field.name for field in table.fields] for table in tables}
        self._checked = {table: checked_fields(contract, table) for table in tables}
        self._schema_hashes = {table: schema_hash(arrow_schema(table)) for table in tables}

    def read(self, block: Block) -> list[AreaRecords]:
        """Decode a block's small tables once, and cut them by area without copying."""
        areas = [AreaRecords(area.code, block, {}, {}) for area in block.areas]
        for table in self._contract.tables:
            counts = block.counts(table)
            for area, count in zip(areas, counts, strict=True):
                area.source_counts[table.entity] = count
            if max(counts) < min(SMALL_ROWS, table.batch_rows + 1):
                schema = self._small[table].schema
                batches = list(self._assembled(block, table, schema)) or [_empty(schema)]
                whole = batches[0] if len(batches) == 1 else pa.concat_batches(batches)
                # The last area takes all that is left, so that a surplus fails its count.
                edges = pairwise([0, *accumulate(counts[:-1]), None])
                for area, (start, stop) in zip(areas, edges, strict=True):
                    area.held[table.entity] = whole[start:stop]
        return areas

    def write(self, area: AreaRecords, expected_counts: Mapping[str, int], staging: Path) -> Slice:
        tables = {table.entity: table for table in self._contract.tables}
        outcomes = {
            entity: self._write_table(area, table, staging / table.file_name)
            for entity, table in tables.items()
        }
        written = {entity: outcome.file for entity, outcome in outcomes.items()}

        def written_column(entity: str, name: str) -> Column:
            if name in outcomes[entity].kept:
                return HeldColumn(outcomes[entity].kept[name])
            return FileColumn(staging / tables[entity].file_name, name)

        rows = {entity: file.rows for entity, file in written.items()}
        threads = self._threads if len(area.held) < len(tables) else 1
        report = validate_slice(
            self._contract, written_column, rows, area.source_counts, expected_counts, threads
        )
        hashes = {tables[entity].file_name: file.sha256 for entity, file in written.items()}
        manifest = self._manifest(area, written, expected_counts, report["status"])
        if labels := area.block.value_labels():
            hashes[VALUE_LABELS] = _write_json(staging / VALUE_LABELS, labels)
            manifest["value_labels_sha256"] = hashes[VALUE_LABELS]
        manifest["semantic_hash"] = semantic_hash(manifest)
        for name, document in ((MANIFEST, manifest), (REPORT, report)):
            hashes[name] = _write_json(staging / name, document)
        scopes = {code for outcome in outcomes.values() for code in outcome.scope_codes}
        return Slice(manifest, report, hashes, sorted(scopes))

    def _assembled(self, block: Block, table: Table, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for records in block.batches(table):
            yield assemble(records, table, self._contract.scope_field, schema)
            self._count_records(records.num_rows)

    def _write_table(self, area: AreaRecords, table: Table, path: Path) -> _WrittenTable:
        held = area.held.get(table.entity)
        layout = (self._large if held is None else self._small)[table]
        keeps = area.source_counts[table.entity] <= _MAX_KEPT_ROWS
        chunks: dict[str, list[pa.Array]] = {name: [] for name in self._checked[table] if keeps}
        scopes: set[str] = set()

        def batches() -> Iterator[pa.RecordBatch]:
            streamed = self._assembled(area.block, table, layout.schema)
            for batch in streamed if held is None else [held]:
                scopes.update(pc.unique(batch.column(self._contract.scope_field)).to_pylist())
                for name, kept in chunks.items():
                    kept.append(_decoded(batch.column(name)))
                yield batch

        in_parallel = self._threads > 1 and held is None
        file = write_parquet(path, layout, one_ahead(batches()) if in_parallel else batches())
        return _WrittenTable(file, scopes, {n: pa.chunked_array(c) for n, c in chunks.items() if c})

    def _manifest(
        self,
        area: AreaRecords,
        written: dict[str, Written],
        expected_counts: Mapping[str, int],
        status: str,
    ) -> Document:
        contract = self._contract
        identity = checkpoint_identity(self._provenance_hash, area.code, expected_counts)
        return {
            "manifest_version": MANIFEST_VERSION,
            "selection": {"entity": contract.selection_entity, "code": area.code},
            "identity_scope": contract.identity_scope,
            "scope_field": contract.scope_field,
            "scope_source": self._provenance["geography_key_mode"],
            "geography_left_out": list(contract.geography_left_out),
            "batch_width": contract.batch_width,
            "entities": {
                table.entity: {
                    "artifact": {
                        "path": table.file_name,
                        "rows": written[table.entity].rows,
                        "columns": self._columns[table],
                        "sha256": written[table.entity].sha256,
                        "schema_hash": self._schema_hashes[table],
                    },
                    "blocked_variables": list(table.blocked_variables),
                    "query_hashes": area.block.query_hashes(table),
                    "expected_count": expected_counts.get(table.entity),
                }
                for table in contract.tables
            },
            "validation_status": status,
            "provenance": self._provenance | {"checkpoint_identity": identity},
        }


def _write_json(path: Path, document: Document) -> str:
    """Gives the file's hash."""
    content = to_json(document)
    path.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
