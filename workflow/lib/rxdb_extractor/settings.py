"""The settings of a run: one name each, as a config key and as a flag."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rxdb_extractor.support.bundle import check_schema
from rxdb_extractor.support.errors import RxdbError, suggest

_PATH_SETTINGS = (
    *("database", "output_root", "unpack_root"),
    *("profile", "partitions", "controls", "engine_library"),
)
# At the start of a path in a config file, this stands for that file's folder.
CONFIG_FOLDER = "<config>"


class Settings(NamedTuple):
    database: str = "resources/demo/demo.dicx"
    output_root: str | None = None
    unpack_root: str = "resources"
    profile: str | None = None
    selection_entity: str | None = None
    partitions: str | None = None
    limit: int | None = None
    shard_size: int | None = None
    resume: bool = True
    source_hash: str | None = None
    controls: str | None = None
    encoding: str | None = None
    skip_unreadable: bool = False
    batch_width: int | None = None
    engine_library: str | None = None
    bridge: str | None = None
    persistent_bridge: bool = False
    bridge_timeout: float = 120
    study: dict[str, Any] | None = None
    export: dict[str, Any] | None = None

    @property
    def root(self) -> Path:
        if self.output_root:
            return Path(self.output_root)
        database = Path(os.path.abspath(self.database))
        return Path("results", database.name if database.is_dir() else database.stem)

    @property
    def bridge_command(self) -> list[str]:
        """The bridge's words, split as a shell would, with its files named from anywhere."""
        lexer = shlex.shlex(self.bridge or "", posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        # Where a backslash separates folders, it escapes nothing.
        lexer.escape = lexer.escape.replace(os.sep, "")
        try:
            words = list(lexer)
        except ValueError as error:
            raise RxdbError(f"bridge: {error}. Quote the command as for a shell.") from None
        return [os.path.abspath(word) if os.path.isfile(word) else word for word in words]

    def absolute(self) -> "Settings":
        """The same settings, for use from another working directory."""
        values = self._replace(output_root=str(self.root))._asdict()
        paths = {key: os.path.abspath(values[key]) for key in _PATH_SETTINGS if values[key]}
        return Settings(**values | paths)._replace(bridge=shlex.join(self.bridge_command) or None)


def settings_from_config(config: Mapping[str, Any], origin: str = "config") -> Settings:
    """Check a config, flags or keywords. A null value stands for the default."""
    for key in config:
        if key not in Settings._fields:
            raise RxdbError(f"config: unknown key {key!r}. {suggest(str(key), Settings._fields)}")
    given = {key: _plain(key, value) for key, value in config.items() if value is not None}
    check_schema(given, "config", origin)
    return Settings(**given)


def with_config_folders(config: Mapping[str, Any], files: Sequence[Path]) -> dict[str, Any]:
    """The config, with CONFIG_FOLDER replaced by the folder of the file that has the path."""
    resolved = dict(config)
    for key in _PATH_SETTINGS:
        start, _, name = str(config.get(key)).partition("/")
        if start == CONFIG_FOLDER:
            for file in files:
                if config[key].encode() in file.read_bytes():
                    resolved[key] = str(file.parent / name)
    return resolved


def _plain(key: str, value: object) -> Any:
    if isinstance(value, os.PathLike) or (key in _PATH_SETTINGS and isinstance(value, str)):
        return os.path.expanduser(value)
    # `--config resume=false` arrives as text.
    if isinstance(value, str) and isinstance(Settings._field_defaults[key], bool):
        return {"true": True, "false": False}.get(value.lower(), value)
    return value
