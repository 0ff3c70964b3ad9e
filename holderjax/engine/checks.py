"""Turning what callers pass into arrays, with errors that say what to change."""

import re
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from holderjax.engine.forks import refuse_if_forked

Array = Any  # NumPy's or JAX's
ROWS_NAMED = 5
TIMES = re.compile(r"(?i)date|time|duration|period|[<>][Mm]8")
UNEVEN = "{name} must be numbers in rows of one length: {error}"


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def default_float() -> np.dtype[Any]:
    """float64 if JAX's 64-bit mode is on, else float32."""
    return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))


def unmasked(data: Any) -> Any:
    """With NaN for masked cells."""
    return np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else data


def refuse_times(data: Any, name: str) -> None:
    """As numbers they would be ticks, whose unit and zone differ from one table to the next."""
    if hasattr(data, "columns") and hasattr(data, "dtypes"):
        kinds = list(data.dtypes)
    elif hasattr(data, "column_names") and hasattr(data, "schema"):  # a table of Arrow's
        kinds = data.schema.types
    else:
        kinds = [getattr(data, "dtype", None)]
        if isinstance(data, np.ndarray) and data.dtype == object and data.size:
            kinds = [type(cell) for cell in np.atleast_2d(data)[0].flat]
    for kind in (kind for kind in kinds if getattr(kind, "char", "O") in "OMm"):
        if TIMES.search(repr(kind)):
            raise ValueError(
                f"{name} holds times, which have no distance until you give them a unit. Convert "
                "them to numbers first, as in (t - start) / pd.Timedelta('1D')."
            )


def as_numbers(data: Any, name: str) -> Array:
    """An array of real numbers, not copied if it is one already. Missing entries become NaN."""
    if isinstance(data, jax.Array):
        refuse_if_forked()
    if isinstance(data, list | tuple) and data and isinstance(data[0], jax.Array):
        return _as_jax(data, name)
    refuse_times(data, name)
    data = unmasked(data)
    try:
        array = data if isinstance(data, jax.Array) else np.asarray(data)
        if array.dtype == object and hasattr(data, "to_numpy"):
            array = data.to_numpy(float, na_value=np.nan)
        elif array.dtype == object:
            refuse_times(array, name)
            array = array.astype(float)
    except jax.errors.TracerArrayConversionError:  # somewhere in nested lists
        return _as_jax(data, name)
    except (TypeError, ValueError) as error:
        raise ValueError(UNEVEN.format(name=name, error=error)) from None
    if array.dtype.kind not in "fiub" and not jnp.issubdtype(array.dtype, jnp.floating):
        held = "text" if array.dtype.kind in "US" else array.dtype
        raise ValueError(f"{name} must be real numbers, not {held}. Convert them to float first.")
    return array


def _as_jax(entries: Any, name: str) -> Array:
    refuse_if_forked()
    try:
        with jax.numpy_dtype_promotion("standard"):  # a list may mix integers and floats
            array = jnp.asarray(entries)
    except (TypeError, ValueError) as error:
        raise ValueError(UNEVEN.format(name=name, error=error)) from None
    return as_numbers(array, name)


def check_choice(name: str, given: Any, choices: Sequence[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}; got {given!r}.")


def check_number(
    name: str, given: Any, low: float = 0, high: float = np.inf, ends: str = "[)"
) -> float:
    """One number between `low` and `high`, whose brackets are `ends`."""
    number = np.asarray(as_numbers(given, name), float)
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if number.ndim or not (above and below):
        raise ValueError(
            f"{name} must be one number in {ends[0]}{low:g}, {high:g}{ends[1]}; got {given!r}."
        )
    return float(number)


def name_rows(rows: Sequence[int] | np.ndarray, noun: str = "row", count: int = 0) -> str:
    """'row 3', or 'rows 3, 5, 8, 9, 12 and 40 more'. `count` is of all, if `rows` are the first."""
    count = count or len(rows)
    shown = ", ".join(str(row) for row in rows[:ROWS_NAMED])
    more = f" and {count - ROWS_NAMED:,} more" if count > ROWS_NAMED else ""
    return f"{noun}{'s' * (count != 1)} {shown}{more}"


class AboutRows(Exception):
    """A message with a `{rows}` gap, which a caller who read a file can fill with its lines."""

    def __init__(self, template: str, rows: Any = ()) -> None:
        super().__init__(template.format(rows=name_rows(rows)))
        self.template, self.rows = template, rows


class RowError(AboutRows, ValueError):
    """Some rows of the input cannot be used."""


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse to start on a result that is larger than the machine's memory."""
    if size < 2**30:
        return
    import psutil

    total = psutil.virtual_memory().total
    if size > 0.8 * total:
        raise ValueError(
            f"{what} needs {size / 1e9:,.1f} GB, which cannot fit in this machine's "
            f"{total / 1e9:,.1f} GB of memory. {remedy}"
        )
