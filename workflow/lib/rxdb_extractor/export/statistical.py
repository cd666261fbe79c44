"""Stata and SPSS files, which are built in memory."""

from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pyreadstat

from rxdb_extractor.export.legal_names import SPSS, STATA, clip, legal_names, with_legal_label_sets
from rxdb_extractor.export.request import Request
from rxdb_extractor.export.variables import Variable, describe, for_spss, for_stata
from rxdb_extractor.query.columns import Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.support.errors import RxdbError

_START_UP_MB = 250
_COPIES_IN_MEMORY = 3


def check_memory(query: Query, request: Request) -> None:
    rows = query.count()
    needed = _START_UP_MB + rows * sum(map(_cell_bytes, query.columns.values())) // 10**6
    free = _START_UP_MB + psutil.virtual_memory().available // 10**6
    if needed > min(request.max_memory_mb, free):
        is_set = request.max_memory_mb < free
        raise RxdbError(
            f"{query.table.entity}: {rows:,} rows of {len(query.columns)} columns need about "
            f"{needed:,} MB of memory as .{request.format}, and "
            + (
                f"--max-memory-mb is {request.max_memory_mb:,}"
                if is_set
                else f"{free:,} MB are free"
            )
            + ". Narrow the export with --entities, --columns or --areas, or use --format "
            "parquet or csv, which stream."
        )


def _cell_bytes(column: Column) -> int:
    if column.stored:
        return _COPIES_IN_MEMORY * (32 if column.stored.type == "string" else 5)
    return _COPIES_IN_MEMORY * (4 if column.name in column.table.sequences else 12)


def write_statistical(query: Query, file_format: str, path: Path) -> tuple[int, dict[str, str]]:
    """Gives the rows written, and the names that had to change."""
    rows = query.read_all()
    write = _write_dta if file_format == "dta" else _write_sav
    try:
        names = write(query, rows, path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise RxdbError(
            f"{path.name} could not be written: {error}. Check the disk's free space, or "
            "export fewer columns."
        ) from None
    return rows.num_rows, {old: new for old, new in names.items() if old != new}


def _write_dta(query: Query, rows: pa.Table, path: Path) -> dict[str, str]:
    variables = {name: for_stata(column) for name, column in describe(rows, query.columns)}
    labelled = {name for name, variable in variables.items() if variable.labels}
    names = with_legal_label_sets(legal_names(variables, STATA), labelled)
    pyreadstat.write_dta(
        _frame(variables, names),
        path,
        version=14,
        file_label=_file_label(query)[:80],
        column_labels=[_variable_label(query.columns[name])[:80] for name in variables],
        variable_value_labels={
            names[name]: {code: clip(label, 32_000) for code, label in v.labels.items()}
            for name, v in variables.items()
        },
        missing_user_values={names[name]: v.missing for name, v in variables.items() if v.missing},
    )
    return names


def _write_sav(query: Query, rows: pa.Table, path: Path) -> dict[str, str]:
    variables = {name: for_spss(column) for name, column in describe(rows, query.columns)}
    names = legal_names(variables, SPSS)
    pyreadstat.write_sav(
        _frame(variables, names),
        path,
        row_compress=True,
        file_label=clip(_file_label(query), 64),
        column_labels=[clip(_variable_label(query.columns[name]), 255) for name in variables],
        variable_value_labels={
            names[name]: {code: clip(label, 120) for code, label in v.labels.items()}
            for name, v in variables.items()
        },
        missing_ranges={names[name]: v.missing for name, v in variables.items()},
        variable_measure={names[name]: _measure(query.columns[name]) for name in variables},
        variable_format={
            names[name]: _spss_format(query.columns[name])
            for name, variable in variables.items()
            if variable.cells.dtype.kind in "if"
        },
    )
    return names


def _frame(variables: dict[str, Variable], names: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({names[name]: v.cells for name, v in variables.items()}, copy=False)


def _file_label(query: Query) -> str:
    dictionary = query.store.contract.dictionary
    return f"{query.table.entity}, {dictionary.label or dictionary.file_name}"


def _variable_label(column: Column) -> str:
    table, name, stored = column.table, column.name, column.stored
    if name in table.sequences:
        return f"Sequence number of the {table.sequences[name]}"
    if name in table.geography:
        return f"Full code of the {table.geography[name]}"
    return stored.variable.label if stored else ""


def _measure(column: Column) -> str:
    stored = column.stored
    is_quantity = stored and stored.type != "string" and not stored.categorical
    return "scale" if is_quantity else "nominal"


def _spss_format(column: Column) -> str:
    """Only how a number is shown depends on it."""
    stored = column.stored
    decimals = min(stored.variable.decimals or 2, 16) if stored and stored.type == "double" else 0
    return f"F{(16 if stored and stored.type == 'int64' else 11) + decimals}.{decimals}"
