"""A table, written back with new columns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from holderjax.io.output import distinct
from holderjax.io.rows import row_file
from holderjax.io.table import Table, holds_text

IDENTIFIER = r"^(0\d+|\d{16,})$"  # digits that a float would not give back


def _as_numbers(table: Table, column: int, lossless: bool) -> np.ndarray | None:
    cells = table.columns[column]
    if lossless and pc.any(pc.match_substring_regex(cells, IDENTIFIER)).as_py():
        return None
    try:
        return table.numbers(column)
    except ValueError:
        return None


@contextmanager
def annotated_file(
    path: Path, first: Table, added: list[str], attributes: dict[str, Any]
) -> Iterator[Callable[[Table, list[np.ndarray]], None]]:
    """The table's own columns and order, then the `added` ones.

    In a format with types, text becomes numbers if all of it is numbers in the `first` run.
    """
    own, typed, lossless = range(len(first.names)), path.suffix != ".csv", path.suffix != ".npy"
    numeric = {
        k
        for k in own
        if typed
        and holds_text(first.columns[k])
        and (first.is_numeric(k) or not lossless)
        and _as_numbers(first, k, lossless) is not None
    }

    def column_of(table: Table, k: int) -> Any:
        if k not in numeric:
            return table.columns[k] if typed else table.as_written(k)
        if (numbers := _as_numbers(table, k, lossless)) is None:
            raise ValueError(
                f"{table.path}: column {table.names[k]!r} starts as numbers, but holds text after "
                f"{table.noun} {table.places[0]}. Write .csv, which keeps every cell as it is."
            )
        return numbers

    with row_file(path, distinct([*first.names, *added]), attributes) as write:
        yield lambda table, new: write([*(column_of(table, k) for k in own), *new])
