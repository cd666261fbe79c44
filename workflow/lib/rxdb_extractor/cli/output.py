"""Print for a person on a terminal, and for a program otherwise."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence

from rxdb_extractor.support.documents import Document, to_json


def wants_summary(args: Namespace) -> bool:
    return sys.stdout.isatty() and not args.json


def emit(args: Namespace, document: Document, summarize: Callable[[Document], str]) -> None:
    if wants_summary(args):
        print_summary(summarize(document))
    else:
        sys.stdout.buffer.write(to_json(document))


def print_summary(text: str) -> None:
    # A label must not be able to steer the terminal.
    print("".join(char if char.isprintable() or char == "\n" else " " for char in text))


def aligned(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A plain table, with numbers grouped and set to the right."""

    def is_number(cell: object) -> bool:
        return isinstance(cell, int | float)

    table = [header, *rows]
    texts = [["" if c is None else f"{c:,}" if is_number(c) else str(c) for c in r] for r in table]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    numeric = [any(map(is_number, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in texts
    )
