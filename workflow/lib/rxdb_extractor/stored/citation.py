"""How to cite a run and make it again, for CITATION.md and the report."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rxdb_extractor.stored import layout
from rxdb_extractor.stored.manifest import RunManifest
from rxdb_extractor.stored.run import StoredRun

_COMMAND = (
    f"snakemake --cores 2 --configfile ROOT/{layout.RECIPE_CONFIG} "
    "--config database=DATABASE output_root=rerun"
)
_MAX_LISTED = 50
# What Markdown would act on: a sign anywhere, the start of a list, or a _ at a word's edge.
_MARKDOWN_SIGNS = re.compile(r"(^[0-9]+(?=[.)])|^(?=[-+#])|(?=[\\`*\[\]<>&~$]|\b_|_\b))(.)")


class Citation(NamedTuple):
    """`references` and `terms` are plain text. In the others, names stand between backticks."""

    references: list[str]
    terms: dict[str, str]
    methods: str
    # A run of release 0.1.0 has no recipe, and so neither of these.
    command: str | None
    notes: list[str]


def cite(run: StoredRun, minimum: int = 0) -> Citation:
    """No count of records under `minimum` is given."""
    manifest, study = run.manifest, run.manifest.study
    software = f"rxdb-extractor, version {manifest.extractor_version} [software]"
    references = [_reference("The rxdb-extractor contributors", software, study.software_url)]
    if study.title or study.producer or study.country or study.year:
        title = study.title or run.contract.dictionary.label or manifest.database_name
        issued = ", ".join(filter(None, (study.country, study.year)))
        references.insert(0, _reference(study.producer, f"{title} [data set]", issued))
    terms = {"Universe": study.universe, "Access terms": study.access_terms}
    has_recipe = manifest.differences is not None
    return Citation(
        references,
        {name: text for name, text in terms.items() if text},
        " ".join(_methods(run, minimum)),
        _COMMAND if has_recipe else None,
        _notes(manifest) if has_recipe else [],
    )


def citation_markdown(run: StoredRun) -> str:
    citation, manifest = cite(run), run.manifest
    blocks = [
        "# How to cite these data",
        "Cite the census and the software:"
        if len(citation.references) > 1
        else "Cite the office that published the census, and the software:",
        *(f"> {_as_text(reference)}" for reference in citation.references),
        *(f"**{name}:** {_as_text(text)}" for name, text in citation.terms.items()),
        *("## Methods", citation.methods),
        *("## Making these data again", f"    {citation.command}", " ".join(citation.notes)),
    ]
    if _lacks_areas(manifest) and len(run.partitions) > _MAX_LISTED:
        blocks += ["## Areas", ", ".join(as_code(partition.code) for partition in run.partitions)]
    return "\n\n".join(blocks) + "\n"


def as_code(text: str) -> str:
    """Markdown code, inside which a name stays text."""
    printable = "".join(char if char.isprintable() and char != "`" else "_" for char in text)
    return f"`{printable or ' '}`"


def listing(items: Sequence[str]) -> str:
    shown = [*items[:_MAX_LISTED]]
    if len(items) > _MAX_LISTED:
        shown.append(f"{len(items) - _MAX_LISTED:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def _as_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\1\\\2", text)


def _reference(*parts: str) -> str:
    """Each part ends in one full stop, but for an address."""
    return " ".join(p if p.endswith(".") or "://" in p else f"{p}." for p in parts if p)


def _methods(run: StoredRun, minimum: int) -> list[str]:
    manifest, contract = run.manifest, run.contract
    areas = manifest.coverage.areas
    total = "" if areas.in_source is None else f" of the {areas.in_source:,}"
    extent = "all of these entities' records" if manifest.complete else "a partial extraction"
    counts = [
        (f"fewer than {minimum}" if 0 < records.extracted < minimum else f"{records.extracted:,}")
        + f" of {as_code(entity)}"
        for entity, records in sorted(manifest.coverage.records.items())
    ]
    checks = ["row counts against the source"]
    if any(table.primary_key for table in contract.tables):
        checks.append("unique primary keys")
    if contract.foreign_keys:
        checks.append("resolving foreign keys")
    sentences = [
        f"We converted the REDATAM database {as_code(manifest.database_name)} (source hash "
        f"`{manifest.source_hash}`) to Parquet with rxdb-extractor {manifest.extractor_version}.",
        *(manifest.differences or ()),
        *(["The extraction used the default settings."] if manifest.differences == [] else ()),
        f"The data cover {areas.extracted:,}{total} areas of "
        f"{as_code(contract.selection_entity)}, which is {extent}.",
    ]
    if _lacks_areas(manifest):
        sentences.append(f"The run took {listing([as_code(p.code) for p in run.partitions])}.")
    sentences += [
        f"The records are {listing(counts)}.",
        f"Every partition passed checks of {listing(checks)}.",
        *_left_out(manifest),
    ]
    if controls := manifest.controls:
        sentences.append(
            f"Of {controls['passed'] + controls['not_judged']} control totals, "
            f"{controls['passed']} were met and {controls['not_judged']} could not be judged."
        )
    return [*sentences, f"The data's fingerprint is `{manifest.fingerprint}`."]


def _lacks_areas(manifest: RunManifest) -> bool:
    areas = manifest.coverage.areas
    return not manifest.complete and areas.extracted != areas.in_source


def _left_out(manifest: RunManifest) -> list[str]:
    entities, variables = manifest.left_out["entities"], manifest.left_out["variables"]
    names = [as_code(item.get("entity") or item["variable"]) for item in entities + variables]
    sentences = [f"The data leave out {listing(names)}."] if names else []
    if unreadable := [as_code(item["variable"]) for item in variables if "file" in item]:
        sentences.append(f"Of these, the files of {listing(unreadable)} were absent or short.")
    return sentences


def _notes(manifest: RunManifest) -> list[str]:
    notes = [
        "`ROOT` is a copy of this output root, and `DATABASE` is the path of "
        f"{as_code(manifest.database_name)}, or of a folder or ZIP that holds it.",
        f"Run the command in a copy of rxdb-extractor {manifest.extractor_version}, or name its "
        "Snakefile with `--snakefile`. It refuses a database with another source hash, and ends "
        "by printing the fingerprint.",
    ]
    if manifest.database_name.lower().endswith(".rxdb"):
        notes.append("Add your own `engine_library` or `bridge`, which the recipe does not hold.")
    return notes
