"""The files by which a run explains itself: codebook tables, checksums and the citation."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rxdb_extractor import arrays
from rxdb_extractor.documents import Document, semantic_hash
from rxdb_extractor.model.tables import Contract

_CODEBOOK_COLUMNS = {
    "entities": {
        **dict.fromkeys(("entity", "parent", "label", "alias", "stored_as"), "string"),
        **dict.fromkeys(("primary_key", "code_variable", "weight_variable"), "string"),
        "selectable": "bool",
    },
    "variables": {
        **dict.fromkeys(("entity", "variable", "label", "alias", "group", "type"), "string"),
        **dict.fromkeys(("mask", "documentation"), "string"),
        "decimals": "int32",
        **dict.fromkeys(("not_applicable", "missing"), "double"),
    },
    "ranges": {"entity": "string", "variable": "string", "low": "double", "high": "double"},
    "categories": dict.fromkeys(("entity", "variable", "code", "label"), "string"),
}


def codebook_tables(codebook: Document) -> dict[str, bytes]:
    """The codebook as flat Parquet tables, by name."""
    rows: dict[str, list[Document]] = {name: [] for name in _CODEBOOK_COLUMNS}
    for entity in codebook["entities"]:
        rows["entities"].append(entity | {"entity": entity["name"]})
        for variable in entity["variables"]:
            of = {"entity": entity["name"], "variable": variable["name"]}
            rows["variables"].append(variable | of)
            rows["ranges"] += [of | {"low": low, "high": high} for low, high in variable["ranges"]]
            rows["categories"] += [of | category for category in variable["categories"]]
    return {name: _parquet(rows[name], types) for name, types in _CODEBOOK_COLUMNS.items()}


def _parquet(rows: list[Document], types: dict[str, str]) -> bytes:
    columns = []
    for name, kind in types.items():
        cells = [row[name] for row in rows]
        present = np.array([cell not in (None, "") for cell in cells], np.bool_)
        # A null position gives a null cell.
        positions = arrays.from_numbers(np.arange(len(cells)), present)
        columns.append(arrays.from_texts([str(cell) for cell in cells]).take(positions).cast(kind))
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_arrays(columns, list(types)), sink)
    return bytes(sink.getvalue())


def fingerprint(checkpoints: Sequence[Document], area_hashes: Mapping[str, str]) -> str:
    """One hash over all the data files. Folders, times and the inventory's order play no part."""
    partitions = {c["selection_code"]: c["output_hashes"] for c in checkpoints}
    return semantic_hash({"partitions": partitions, "areas": area_hashes})


def checksums(
    folders: Sequence[str], checkpoints: Sequence[Document], root_hashes: Mapping[str, str]
) -> bytes:
    """SHA256SUMS, from hashes that are already known."""
    hashes = dict(root_hashes)
    for folder, checkpoint in zip(folders, checkpoints, strict=True):
        for entity, digest in checkpoint["output_hashes"].items():
            hashes[f"{folder}/{entity.lower()}.parquet"] = digest
        for name, digest in checkpoint["evidence_hashes"].items():
            hashes[f"{folder}/{name}"] = digest
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()


def citation(contract: Contract, manifest: Document) -> str:
    areas, records = manifest["coverage"]["areas"], manifest["coverage"]["records"]
    counts = ", ".join(f"{n['extracted']:,} of {_code(entity)}" for entity, n in records.items())
    total = "" if areas["in_source"] is None else f" of the {areas['in_source']:,}"
    extent = "all of these entities' records" if manifest["complete"] else "a partial extraction"
    checks = ["row counts against the source"]
    if any(table.primary_key for table in contract.tables):
        checks.append("unique primary keys")
    if contract.foreign_keys:
        checks.append("resolving foreign keys")
    sentences = [
        f"We converted the REDATAM database {_code(manifest['database_name'])} (source hash "
        f"`{manifest['source_hash']}`) to Parquet with rxdb-extractor "
        f"{manifest['extractor_version']}.",
        f"The data cover {areas['extracted']:,}{total} areas of "
        f"{_code(contract.selection_entity)}, which is {extent}.",
        f"The records are {counts}.",
        f"Every partition passed checks of {', '.join(checks)}.",
    ]
    omitted = {kind: len(items) for kind, items in manifest["left_out"].items()}
    if any(omitted.values()):
        sentences.append(
            f"Left out, and named in the run manifest, are {omitted['entities']} entities and "
            f"{omitted['variables']} variables of the other entities."
        )
    if controls := manifest["controls"]:
        sentences.append(
            f"Of {controls['passed'] + controls['not_judged']} control totals, "
            f"{controls['passed']} were met and {controls['not_judged']} could not be judged."
        )
    sentences.append(f"The data's fingerprint is `{manifest['fingerprint']}`.")
    return (
        "# How to cite these data\n\n"
        "Cite the office that published the census, and the software:\n\n"
        f"> The rxdb-extractor contributors. rxdb-extractor, version "
        f"{manifest['extractor_version']} [software].\n\n"
        f"## Methods\n\n{' '.join(sentences)}\n"
    )


def _code(text: str) -> str:
    """Markdown code, inside which a name stays text."""
    printable = "".join(char if char.isprintable() and char != "`" else "_" for char in text)
    return f"`{printable}`"
