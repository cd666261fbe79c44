"""`rxdb export`"""

import signal
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from decimal import Decimal
from pathlib import Path

from rxdb_extractor.cli import output, tables
from rxdb_extractor.cli.options import add_settings, positive_int
from rxdb_extractor.export.request import FORMATS, Request
from rxdb_extractor.support.documents import Document

_LISTS = {
    "entities": ("ENTITY", "the entities to write (default: all, or those that own the columns)"),
    "columns": ("COLUMN", "VAR, an ancestor's ENTITY.VAR, or '*' for an entity's own (default)"),
    "areas": ("CODE", "full codes of any geographic level, as CODE or ENTITY=CODE (default: all)"),
}


def _share(text: str) -> float:
    """0.1 may also be typed as 0,1 or 10%."""
    try:
        number = Decimal(text.replace(",", ".").removesuffix("%"))
        return float(number / 100 if text.endswith("%") else number)
    except ArithmeticError:
        raise ArgumentTypeError(f"{text!r} is not a share. Write 0.1 for a tenth") from None


def configure(parser: ArgumentParser) -> None:
    tables.add_source(parser)
    parser.add_argument("--format", choices=FORMATS, default="parquet", help="(default: parquet)")
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to write to")
    for name, (metavar, summary) in _LISTS.items():
        parser.add_argument(f"--{name}", nargs="+", action="extend", metavar=metavar, help=summary)
    tables.add_where(parser)
    parser.add_argument(
        "--sample", type=_share, metavar="SHARE", help="draw this share, such as 0.1"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="the sample's seed (default: 0)")
    parser.add_argument(
        "--sample-by", metavar="ENTITY", help="draw these (default: the highest under the areas)"
    )
    parser.add_argument(
        "--labels", action="store_true", help="in parquet and csv, write labels instead of codes"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    parser.add_argument(
        "--max-memory-mb",
        type=positive_int,
        default=SUPPRESS,
        metavar="N",
        help="use fewer threads, to stay near this much memory (default: 1000)",
    )
    add_settings(parser, "study")
    tables.add_reading(parser)


def run(args: Namespace) -> int:
    from rxdb_extractor.export.exporter import export_run
    from rxdb_extractor.export.manifest import mixture_notes

    options = {key: value for key, value in vars(args).items() if key in Request._fields}
    for name in _LISTS:
        options[name] = options[name] and ",".join(options[name]).split(",")
    # So that a scheduler's stop removes the unfinished files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result, _ = export_run(
        tables.store_from(args),
        Request(**options)._replace(where=tables.where_in(args)),
        args.workers,
    )
    first = next(iter(result["entities"].values()))["files"][0]
    result["notes"] += mixture_notes(Path(args.output), first)
    output.emit(args, result, _summarize)
    tables.print_notes(result["notes"])
    return 0


def _summarize(result: Document) -> str:
    entities = result["entities"]
    rows = [(name, e["rows"], _describe_files(e["files"])) for name, e in entities.items()]
    lines = [
        output.aligned(("Entity", "Rows", "Files"), rows),
        "",
        f"Written to {result['output']}, with a codebook and a manifest.",
    ]
    if result["sample"]:
        lines += _describe_sample(result["sample"])
    for name, entity in entities.items():
        lines += [f"In {name}, {old} is named {new}." for old, new in entity["renamed"].items()]
    if result["left_out"]:
        lines.append(
            f"Left out, as the areas or conditions are not theirs: {', '.join(result['left_out'])}."
        )
    if not result["complete"]:
        lines.append("The run holds only a part of its database.")
    return "\n".join(lines)


def _describe_sample(sample: Document) -> list[str]:
    by_unit: dict[str, list[str]] = {}
    for entity, unit in sample["drawn_by"].items():
        by_unit.setdefault(unit, []).append(entity)
    lines = [
        f"Drew {100 * sample['share']:g}% of {unit} in each {sample['within']}, with seed "
        f"{sample['seed']}, for {', '.join(entities)}."
        for unit, entities in by_unit.items()
    ]
    if sample["kept_whole"]:
        lines.append(f"Kept whole: {', '.join(sample['kept_whole'])}.")
    return [*lines, "Weight each record by sample_weight."]


def _describe_files(files: list[str]) -> str:
    return files[0] + (f" and {len(files) - 1} more" if len(files) > 1 else "")
