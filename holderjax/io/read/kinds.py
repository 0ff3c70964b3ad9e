"""What a table's names and cells together say of each column."""

import numpy as np
import pyarrow as pa

from holderjax.engine.names import (
    GEOGRAPHIC,
    is_identifier,
    is_quantity,
    meaning,
    same_names,
)
from holderjax.io.read.angles import role_shown
from holderjax.io.read.columns import hemisphere_column
from holderjax.io.read.numbers import Spelling
from holderjax.io.read.table import SAMPLED_ROWS, Table, as_floats

FEWEST_COUNTED = 3


def described(table: Table) -> list[str]:
    """Each name with its unit; or "longitude" or "latitude" where hemispheres show that."""
    names = [name.strip() for name in table.names]
    for k, unit in enumerate(table.units):
        names[k] += f" ({unit.strip('()[]')})" if unit and names[k] else ""
    shown = {}
    for k in range(len(names)):
        beside = (role for role in GEOGRAPHIC if hemisphere_column(table, k, role))
        if role := role_shown(table.sample(k)[:20]) or next(beside, None):
            shown[k] = role
    if sorted(shown.values()) == sorted(GEOGRAPHIC):
        for k, role in shown.items():
            names[k] = names[k] if meaning(names[k]).role == role else role
    return names


def find(table: Table, name: str, names: list[str]) -> int:
    """A column by its name, by what that means among the described `names`, or by its number."""
    matches = same_names(name, table.names) or same_names(name, names)
    if len(matches) > 1:
        raise ValueError(
            f"{table.path}: columns {', '.join(str(k + 1) for k in matches)} could all be "
            f"{name!r}. Give the number of the one that you mean, or rename the others."
        )
    if matches:
        return matches[0]
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    raise LookupError(
        f"{table.path} has no column {name!r}. Its columns are {', '.join(map(repr, table.names))}."
    )


def _whole_numbers(cells: pa.Array) -> np.ndarray | None:
    try:
        numbers = as_floats(cells)
    except pa.ArrowException:
        return None
    return numbers if np.array_equal(numbers, np.round(numbers), equal_nan=True) else None


def holds_whole_numbers(table: Table, column: int) -> bool:
    sample = table.sample(column)
    cells = pa.array(sample) if sample else table.columns[column][:SAMPLED_ROWS]
    return _whole_numbers(cells) is not None


def counts_rows(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if len(cells) < FEWEST_COUNTED or is_quantity(table.names[column]):
        return False
    parts = (_whole_numbers(part) for part in (cells[:SAMPLED_ROWS], cells))
    return all(numbers is not None and (np.diff(numbers) == 1).all() for numbers in parts)


def is_label(table: Table, column: int) -> bool:
    """Whether it is named like an id, or was a data frame's index."""
    name = table.names[column]
    if column in table.index:
        return not is_quantity(name)
    return is_identifier(name, False) or (
        is_identifier(name, True) and holds_whole_numbers(table, column)
    )


def measured(table: Table) -> list[int]:
    """The columns of numbers that are not labels."""
    columns = range(len(table.names))
    return [k for k in columns if table.is_numeric(k) and not is_label(table, k)]


def spelling_of(table: Table, used: list[int]) -> Spelling:
    """The columns that are used decide, and the others only where those cannot."""
    try:
        return table.spelling(used)
    except ValueError:
        return table.spelling([*used, *(k for k in measured(table) if k not in used)])
