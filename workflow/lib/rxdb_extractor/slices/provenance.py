"""What a slice was made from, and by what. It holds no time, host or path."""

from collections.abc import Mapping

from rxdb_extractor import __version__
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.fingerprint import source_hash
from rxdb_extractor.source.interface import Source
from rxdb_extractor.support.bundle import slice_code_hash
from rxdb_extractor.support.documents import Document, semantic_hash
from rxdb_extractor.support.errors import RxdbError


def gather_provenance(
    source: Source, contract: Contract, settings: Settings, cores: int
) -> Document:
    """Hash the source, and refuse it if the settings ask for another."""
    actual = source_hash(source.files(), cores)
    if settings.source_hash and settings.source_hash.lower() != actual:
        raise RxdbError(
            f"{settings.database}: the source hash is {actual}, and `source_hash` asks for "
            f"{settings.source_hash}. Use that database, or correct the setting."
        )
    schema = {table.entity: table.fields for table in contract.tables}
    return {
        "source_hash": actual,
        "schema_hash": semantic_hash(schema),
        "profile_hash": semantic_hash(contract.profile),
        "runtime_hash": runtime_hash(source),
        "extractor_version": __version__,
        "capabilities": source.capabilities(),
        "database_metadata": source.metadata(),
        "encoding": source.dictionary.encoding,
        "geography_key_mode": source.geography_key_mode,
        "bridge_transport": source.transport,
    }


def runtime_hash(source: Source) -> str:
    import pyarrow

    versions = {"pyarrow": pyarrow.__version__, "code": slice_code_hash()}
    return semantic_hash({"capabilities": source.capabilities(), **versions})


def checkpoint_identity(provenance_hash: str, code: str, expected_counts: Mapping[str, int]) -> str:
    """Changes with everything that a partition's bytes depend on."""
    return semantic_hash(
        {"provenance": provenance_hash, "selection_code": code, "expected_counts": expected_counts}
    )
