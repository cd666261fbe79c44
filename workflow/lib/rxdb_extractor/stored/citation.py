"""CITATION.md: how to cite a run, with a methods paragraph."""

from rxdb_extractor.model.tables import Contract
from rxdb_extractor.support.documents import Document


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
    sentences += _left_out(manifest)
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


def _left_out(manifest: Document) -> list[str]:
    entities, variables = manifest["left_out"]["entities"], manifest["left_out"]["variables"]
    if not (entities or variables):
        return []
    sentences = [
        f"Left out, and named in the run manifest, are {len(entities)} entities and "
        f"{len(variables)} variables of the other entities."
    ]
    if unreadable := [_code(item["variable"]) for item in variables if "file" in item]:
        sentences.append(f"Of these, the files of {', '.join(unreadable)} were absent or short.")
    return sentences


def _code(text: str) -> str:
    """Markdown code, inside which a name stays text."""
    printable = "".join(char if char.isprintable() and char != "`" else "_" for char in text)
    return f"`{printable}`"
