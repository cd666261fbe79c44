"""Every variable of a database, with what its codes mean, whether or not a run would take it."""

from contextlib import closing
from pathlib import Path

from rxdb_extractor.contract.codes import ColumnTyper, stored_column
from rxdb_extractor.contract.compile import contract_for
from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.model.findings import ColumnsByEntity
from rxdb_extractor.settings import Settings
from rxdb_extractor.source.locate import choose_dictionary, split_zip
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.opening import open_source


def all_columns(
    dictionary: Dictionary, column_type: ColumnTyper, known: ColumnsByEntity
) -> ColumnsByEntity:
    """A column for each variable: a contract's, if it is `known`, and else the default one."""
    columns = {}
    for entity in dictionary.entities:
        by_name = {column.variable.name: column for column in known.get(entity.name, ())}
        columns[entity.name] = [
            by_name.get(variable.name) or stored_column(column_type, variable, {})
            for variable in entity.variables
        ]
    return columns


def read_variables(settings: Settings) -> tuple[Dictionary, ColumnsByEntity]:
    """No data file is needed, and a ZIP is unpacked only for a profile or an engine."""
    if not settings.profile and (dictionary := _zipped_dictionary(settings)):
        return dictionary, all_columns(dictionary, layout.column_type, {})
    with closing(open_source(settings)) as source:
        known = contract_for(source, settings).columns if settings.profile else {}
        return source.dictionary, all_columns(source.dictionary, source.column_type, known)


def _zipped_dictionary(settings: Settings) -> Dictionary | None:
    zipped = split_zip(Path(settings.database))
    if zipped is None:
        return None
    from rxdb_extractor.source.archive import Archive

    with Archive(zipped[0]) as archive:
        name = choose_dictionary(archive.path, archive.members, zipped[1])
        is_classic = not name.lower().endswith(".rxdb")
        return archive.dictionary(name, settings.encoding) if is_classic else None
