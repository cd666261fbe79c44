"""Which of a classic database's files cannot be read, and which are read twice."""

from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

from rxdb_extractor.model.dictionary import Dictionary, Entity
from rxdb_extractor.source.interface import Unreadable
from rxdb_extractor.source.native import layout
from rxdb_extractor.source.native.paths import WHERE_FILES_GO, DataFiles, fold
from rxdb_extractor.source.native.pointers import Hierarchy
from rxdb_extractor.support.errors import RxdbError

# An entity and one of its variables, or None for its pointers.
Part = tuple[str, str | None]

_ABSENT = "is absent"


def find_unreadable(
    dictionary: Dictionary,
    files: DataFiles,
    hierarchy: Hierarchy,
    wanted: Container[Part] | None = None,
) -> Iterator[Unreadable]:
    """Among all the files, or those of the `wanted` parts."""
    # Below damaged pointers, the rows cannot be counted.
    rows: dict[str | None, int] = {dictionary.root.name: 1}
    for entity in dictionary.entities:
        if entity.parent is not None and (wanted is None or (entity.name, None) in wanted):
            path = files.find(entity.pointer_path)
            if path is None:
                yield _absent(entity, None, entity.pointer_path)
            elif entity.parent in rows:
                try:
                    rows[entity.name] = hierarchy.row_count(entity.name)
                except RxdbError as error:
                    problem = str(error).removeprefix(f"{path}: ").partition(". ")[0]
                    yield Unreadable(entity.name, None, path.name, f"is damaged: {problem}", True)
        for variable in entity.variables:
            if wanted is not None and (entity.name, variable.name) not in wanted:
                continue
            storage = layout.storage_of(variable)
            path = files.find(storage.path)
            needed = layout.bytes_needed(storage, rows.get(entity.name, 0))
            if path is None:
                yield _absent(entity, variable.name, storage.path)
            elif (size := path.stat().st_size) < needed:
                problem = f"is too short: it has {size:,} of {needed:,} bytes"
                essential = _is_code(entity, variable.name)
                yield Unreadable(entity.name, variable.name, path.name, problem, essential)


def _absent(entity: Entity, variable: str | None, declared: str) -> Unreadable:
    essential = variable is None or _is_code(entity, variable)
    return Unreadable(entity.name, variable, declared or "(unnamed)", _ABSENT, essential)


def _is_code(entity: Entity, variable: str) -> bool:
    return entity.selectable and entity.code_variable.upper() == variable.upper()


def refusal(dictionary: Path, unreadable: list[Unreadable]) -> RxdbError:
    listed = "; ".join(f"the file of {u.name} {u.problem} ({u.file})" for u in unreadable)
    remedies = []
    if any(file.problem == _ABSENT for file in unreadable):
        remedies.append(WHERE_FILES_GO)
    if any(file.essential for file in unreadable):
        remedies.append(
            "Get a fresh copy: not even `skip_unreadable` can do without pointers or area codes."
        )
    else:
        remedies.append(
            "Get a fresh copy, or set `skip_unreadable=true` (--skip-unreadable) to take "
            "everything else."
        )
    count = "1 file" if len(unreadable) == 1 else f"{len(unreadable):,} files"
    return RxdbError(f"{dictionary}: {count} cannot be read: {listed}. {' '.join(remedies)}")


def find_shared_files(dictionary: Dictionary, files: DataFiles) -> dict[str, list[str]]:
    """The variables that name one file, by the file's name. All but one are probably wrong."""
    users: dict[Path | str, list[tuple[str, str]]] = defaultdict(list)
    for entity in dictionary.entities:
        for variable in entity.variables:
            if declared := layout.storage_of(variable).path:
                file = files.find(declared) or fold(declared)
                users[file].append((declared, f"{entity.name}.{variable.name}"))
    return {uses[0][0]: [name for _, name in uses] for uses in users.values() if len(uses) > 1}
