"""A table, written back with new columns."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.io.output import distinct, variable_name, write_csv, write_netcdf
from holderjax.io.table import Table

IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # digits that a float would not give back


def _typed(table: Table, column: int) -> np.ndarray:
    """Numbers if all of a column's cells are, and its text otherwise."""
    try:
        return table.numbers(column)
    except ValueError:
        return table.columns[column]


def write_annotated(
    path: Path, table: Table, added: dict[str, np.ndarray], attributes: dict[str, Any]
) -> None:
    """The table's own columns and order, then `added`. An .npy leaves out columns of text."""
    names, own = distinct([*table.names, *added]), range(len(table.names))
    if path.suffix == ".csv":
        write_csv(path, names, [[*map(table.as_written, own), *added.values()]])
        return
    columns = [*(_typed(table, k) for k in own), *added.values()]
    if path.suffix == ".npy":
        np.save(path, np.column_stack([column for column in columns if column.dtype != object]))
        return
    for k in own:
        cells = table.columns[k]
        if cells.dtype == object and any(map(IDENTIFIER.fullmatch, cells)):
            columns[k] = cells
    variables = distinct(["row", *map(variable_name, names)])[1:]
    described = (
        ("row", column, {"long_name": name}) for column, name in zip(columns, names, strict=True)
    )
    write_netcdf(path, dict(zip(variables, described, strict=True)), {}, attributes)
