"""recipe/: what someone needs, beside the database, to make a run again."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rxdb_extractor.contract.derive import default_cut, derive_profile
from rxdb_extractor.contract.profile import read_profile
from rxdb_extractor.model.study import Study
from rxdb_extractor.model.tables import Contract
from rxdb_extractor.settings import CONFIG_FOLDER, Settings
from rxdb_extractor.source.interface import Source, quick_row_count
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.citation import as_code, listing
from rxdb_extractor.support.documents import Document, file_hash
from rxdb_extractor.support.errors import RxdbError

# The settings that name a file, and what its copy is called.
_COPIES = {"profile": "profile", "partitions": "inventory", "controls": "controls"}
_VALUES = ("limit", "encoding", "skip_unreadable", "batch_width")
_NOT_COMPARED = ("name", "description", "source_database", "entities", "areas", "variable_policy")
_HEADING = (
    f"# The settings of this run. {layout.CITATION} has the command that makes it again.\n"
    f"# {CONFIG_FOLDER} is the folder of this file, and null is a setting's default.\n"
)


def _copies(settings: Settings) -> dict[str, str]:
    """The name of each setting's copy. It keeps its suffix, which tells how to read it."""
    paths = {key: Path(path) for key in _COPIES if (path := getattr(settings, key))}
    return {
        key: _COPIES[key] + (path.suffix.lower() if re.fullmatch(r"\.\w+", path.suffix) else "")
        for key, path in paths.items()
    }


def recipe_names(settings: Settings) -> list[str]:
    return [layout.RECIPE_CONFIG, *(f"{layout.RECIPE}/{n}" for n in _copies(settings).values())]


def plan_recipe(settings: Settings, contract: Contract, source_hash: str, study: Study) -> Document:
    """Its config, and the hashes of the files to copy. Neither holds a path of this machine."""
    copies = _copies(settings)
    # Defaults are written too, so that they override a config/config.yaml that was filled in.
    config = {
        "database": contract.dictionary.file_name,
        "source_hash": source_hash,
        "selection_entity": contract.selection_entity,
        **{key: f"{CONFIG_FOLDER}/{copies[key]}" if key in copies else None for key in _COPIES},
        **{key: getattr(settings, key) or None for key in _VALUES},
        "study": study.to_document() or None,
    }
    return {"config": config, "sha256": {key: file_hash(getattr(settings, key)) for key in copies}}


def recipe_files(settings: Settings, recipe: Document) -> Iterator[tuple[str, bytes]]:
    import yaml

    config = yaml.safe_dump(recipe["config"], sort_keys=False, allow_unicode=True)
    yield layout.RECIPE_CONFIG, (_HEADING + config).encode()
    for key, name in _copies(settings).items():
        content = Path(getattr(settings, key)).read_bytes()
        if hashlib.sha256(content).hexdigest() != recipe["sha256"][key]:
            raise RxdbError(f"{getattr(settings, key)} changed during the run. Run again.")
        yield f"{layout.RECIPE}/{name}", content


def differences(source: Source, settings: Settings, config: Document) -> list[str]:
    """A sentence for each way in which the run differs from one with no settings."""
    copy = {key: as_code(f"{layout.RECIPE}/{name}") for key, name in _copies(settings).items()}
    count = partial(quick_row_count, source)
    try:
        derived = derive_profile(source.dictionary, count)
        cut = derived["selection_entity"] = default_cut(source.dictionary, count)
    except RxdbError:
        derived, cut = {"entities": []}, config["selection_entity"]
    sentences = []
    if settings.profile:
        own = _own_choices(read_profile(Path(settings.profile)), derived)
        sentences.append(
            f"The profile {copy['profile']} took the place of the one derived from the dictionary"
            + (f", with its own {listing(own)}." if own else ".")
        )
    if config["selection_entity"] != cut:
        chosen = as_code(config["selection_entity"])
        sentences.append(f"The data were cut by {chosen}, and not by {as_code(cut)}.")
    wordings = {
        "partitions": f"The areas were chosen by the inventory {copy.get('partitions')}.",
        "limit": f"The run was limited to the first {config['limit'] or 0:,} of its areas.",
        "encoding": f"Text was read as {as_code(config['encoding'] or '')}.",
        "skip_unreadable": "Any variable whose file was absent or short was left out.",
        "batch_width": f"An engine query was limited to {config['batch_width']} variables.",
        "controls": f"The run had to meet the control totals of {copy.get('controls')}.",
    }
    return sentences + [sentence for key, sentence in wordings.items() if config[key]]


def _own_choices(profile: Document, derived: Document) -> list[str]:
    """The keys in which a profile differs from the derived one."""

    def differing(given: Document, default: Document) -> list[str]:
        keys = (key for key in default | given if key not in (*_NOT_COMPARED, "entity"))
        # An empty list says no more than an absent one.
        return [as_code(key) for key in keys if given.get(key, []) != default.get(key, [])]

    defaults = {spec["entity"].upper(): spec for spec in derived["entities"]}
    names = {spec["entity"].upper() for spec in profile["entities"]}
    found = differing(profile, derived) + ([] if names == set(defaults) else ["choice of entities"])
    for spec in (*profile["entities"], *profile.get("areas", [])):
        keys = differing(spec, defaults.get(spec["entity"].upper(), {}))
        found += [f"{key} of {as_code(spec['entity'])}" for key in keys]
    return found
