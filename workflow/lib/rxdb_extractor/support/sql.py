"""Names and values as SQL, in which a user's text stays text."""

import glob
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

Scalar = str | int | float | Decimal


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Scalar) -> str:
    """Binding a parameter instead would import pandas, and no view may hold one."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    return f"{value:f}" if isinstance(value, Decimal) else repr(value)


def literals(values: Iterable[Scalar]) -> str:
    return ", ".join(map(literal, values))


def read_parquet(paths: Iterable[Path], *options: str) -> str:
    """DuckDB would take a path for a pattern, `~` or `s3:` for a place, `radio=01` for a column."""
    names = literals(glob.escape(str(path.absolute())) for path in paths)
    return f"read_parquet([{names}], {', '.join(('hive_partitioning = false', *options))})"


def among(expression: str, values: Iterable[Scalar]) -> str:
    listed = literals(values)
    return f"{expression} IN ({listed})" if listed else "false"
