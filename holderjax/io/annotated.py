"""A table, written back with new columns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.engine.names import is_identifier
from holderjax.io.output import distinct
from holderjax.io.read.columns import Columns
from holderjax.io.read.numbers import respell
from holderjax.io.read.table import Table, holds_text
from holderjax.io.rows import row_file

# As a number is printed, so that reading it loses nothing: not 007, 1.10, 12E3 or twenty digits.
PRINTED = r"^(-?(0|[1-9]\d{0,14})(\.\d{0,19}[1-9]|\.0)?|-?[1-9](\.\d*[1-9])?e[-+]\d+)?$"
COUNTED = r"^(0|[1-9]\d{0,14})$"
WITH_COMMA = r"^(-?\d+(,\d+)?([eE][-+]?\d+)?)?$"
Convert = Callable[[Table], Any]


def _all_match(cells: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern)).as_py() is not False


def _with_points(run: Table, k: int, columns: Columns) -> pa.Array:
    """The output has decimal points. A column that may not be numbers stays as it is."""
    cells = run.columns[k]
    if columns.spelling.decimal == "." or is_identifier(run.names[k], True):
        return cells
    if _all_match(run.present(k), WITH_COMMA):
        return pc.replace_substring(cells, ",", ".")
    if k not in columns.used:
        return cells
    respelt = [respell(cell, columns.spelling) or cell for cell in cells.to_pylist()]
    return pa.array(respelt, cells.type)


def _printed_numbers(run: Table, k: int, columns: Columns) -> pa.Array | None:
    cells = pc.if_else(run.present(k).is_valid(), _with_points(run, k, columns), None)
    if is_identifier(run.names[k], True):
        return cells.cast(pa.int64()) if _all_match(cells, COUNTED) else None
    return cells.cast(pa.float64()) if _all_match(cells, PRINTED) else None


def _converter(first: Table, k: int, columns: Columns, suffix: str) -> Convert:
    """How column k of any run goes into a file of that format."""

    def numbers(run: Table) -> Any:
        return run.numbers(k, columns.spelling, columns.roles.get(k))

    def printed(run: Table) -> Any:
        if (found := _printed_numbers(run, k, columns)) is None:
            raise ValueError(
                f"{run.path}: column {run.names[k]!r} starts as numbers, but holds text after "
                f"{run.noun} {run.places[0]}. Write .csv, which keeps every cell as it is."
            )
        return found

    if first.separator is not None and suffix == ".csv":
        return lambda run: _with_points(run, k, columns)
    if holds_text(first.columns[k]) and suffix != ".csv":
        if k in columns.used:
            return numbers
        if suffix == ".npy":  # which has no place for text
            with suppress(ValueError):
                numbers(first)
                return numbers
        elif (
            first.separator and first.sample(k) and _printed_numbers(first, k, columns) is not None
        ):
            return printed
    return lambda run: run.columns[k]


@contextmanager
def annotated_file(
    path: Path, first: Table, columns: Columns, added: list[str], attributes: dict[str, Any]
) -> Iterator[Callable[[Table, list[np.ndarray]], None]]:
    """The table's own columns and order, then the `added` ones. The `first` run sets the types."""
    own = [_converter(first, k, columns, path.suffix) for k in range(len(first.names))]
    names = distinct([*first.names, *added])
    with row_file(path, names, attributes, first.metadata) as write:
        yield lambda run, new: write([*(convert(run) for convert in own), *new])
