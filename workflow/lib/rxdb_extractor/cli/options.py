"""Settings as flags: the config key `output_root` is `--output-root`."""

import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from rxdb_extractor.settings import Settings, settings_from_config

ENGINE_SETTINGS = ("engine_library", "bridge", "persistent_bridge", "bridge_timeout")
SOURCE_SETTINGS = ("encoding", "unpack_root", *ENGINE_SETTINGS)
CONTRACT_SETTINGS = ("profile", "selection_entity", "skip_unreadable")
_ENGINE_COMMANDS = ("extract", "extract-many", "qualify")


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def positive_number(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def mapping(text: str) -> Any:
    """YAML, as after Snakemake's `--config`: every value stays text."""
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise ArgumentTypeError(
            'write it as {key: value, key: value}, with "quotes" around a value that holds '
            "a comma, a colon or a bracket"
        ) from None


def _flag(metavar: str, summary: str, kind: Any = str) -> dict[str, Any]:
    return {"metavar": metavar, "help": summary, "type": kind}


_FLAGS = {
    "output_root": _flag("DIR", "the folder to write to (default: results/<database name>)"),
    "unpack_root": _flag("DIR", "the folder to unpack a ZIP into (default: resources)"),
    "profile": _flag("FILE", "a JSON or YAML profile (default: derived from the dictionary)"),
    "selection_entity": _flag("ENTITY", "the entity whose areas become partitions"),
    "partitions": _flag("FILE", "an inventory of areas (default: every area)"),
    "limit": _flag("N", "only the first N inventory rows", positive_int),
    "shard_size": _flag("N", "partitions in one job (default: by the run's size)", positive_int),
    "source_hash": _flag("HASH", "the hash that the source must have"),
    "controls": _flag("FILE", "a table of official figures that the run must meet"),
    "encoding": _flag("NAME", "the text's encoding: cp1252, cp850, utf-8 or latin-1"),
    "skip_unreadable": {
        "action": "store_true",
        "help": "leave out the variables whose files are absent or short",
    },
    "study": _flag(
        "KEYS", 'what to cite, as "{title: Census, producer: INE, year: 2022}"', mapping
    ),
    "batch_width": _flag("N", "variables in one engine query (default: 5)", positive_int),
    "engine_library": _flag("FILE", "the RedEngine library (default: that of redatamx)"),
    "bridge": _flag("CMD", "reach the engine through this protocol-1 bridge"),
    "persistent_bridge": {"action": "store_true", "help": "keep the bridge running"},
    "bridge_timeout": _flag("SECONDS", "wait for one reply (default: 120)", positive_number),
}


def add_settings(parser: ArgumentParser, *keys: str) -> None:
    """The engine's flags come last in the help of a command that extracts, and in no other."""
    shows_engine = parser.prog.rpartition(" ")[2] in _ENGINE_COMMANDS
    engine = parser.add_argument_group("RedEngine, for .rxdb databases")
    for key in keys:
        flag = f"--{key.replace('_', '-')}"
        options: dict[str, Any] = _FLAGS[key] | {"default": SUPPRESS}
        if key not in (*ENGINE_SETTINGS, "batch_width"):
            parser.add_argument(flag, **options)
        elif shows_engine:
            engine.add_argument(flag, **options)
        else:
            parser.add_argument(flag, **options).help = SUPPRESS
    if not shows_engine and "bridge" in keys:
        parser.epilog = f"{parser.epilog or ''} For an .rxdb, `rxdb extract --help` has more flags."


def add_database(parser: ArgumentParser, *keys: str) -> None:
    """The database, what opens it, and further settings."""
    parser.add_argument("database", help="a .dic, .dicx or .rxdb file, or its folder or ZIP")
    add_settings(parser, *keys, *SOURCE_SETTINGS)


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workers",
        "--cores",
        type=positive_int,
        default=len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count(),
        metavar="N",
        help="the cores to use (default: all)",
    )


def settings_from(args: Namespace) -> Settings:
    return settings_from_config(
        {k: v for k, v in vars(args).items() if k in Settings._fields}, "rxdb"
    )
