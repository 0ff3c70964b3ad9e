"""Data frames of points and of queries, whose columns are taken by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from holderjax.engine.checks import as_numbers
from holderjax.engine.names import check_same_unit, counts_backwards, geographic_pairs, same_names


def _labels(data: Any) -> list[Any]:
    """Of a frame's columns; or of a pandas Series, which may be one row of a frame."""
    labels = getattr(data, "column_names", None) or getattr(data, "columns", None)
    if labels is None and hasattr(data, "iloc") and data.index.dtype.kind == "O":
        labels = data.index
    return [] if labels is None else list(labels)


def _text_labels(data: Any) -> list[str]:
    return [label for label in _labels(data) if isinstance(label, str)]


def column_names(data: Any) -> tuple[str, ...] | None:
    names = _labels(data) if getattr(data, "ndim", 2) == 2 else []
    distinct = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return tuple(names) if names and distinct else None


def _globe_columns(data: Any) -> list[str] | None:
    """The one longitude and the one latitude."""
    names = _text_labels(data)
    pairs = geographic_pairs(names)
    return [names[pairs[0].east], names[pairs[0].north]] if len(pairs) == 1 else None


def check_hemispheres(data: Any) -> None:
    names = _globe_columns(data) or []
    for name, other in zip(names, names[::-1], strict=True):
        if counts_backwards(name, other) and (as_numbers(data[name], name) > 0).any():
            raise ValueError(
                f"The column {name!r} counts degrees south or west as positive. Make them negative."
            )


def is_latitude_first(points: Any) -> bool:
    """Whether it is a frame of a latitude and then a longitude."""
    names = column_names(points)
    return names is not None and list(names[::-1]) == _globe_columns(points)


def _matched(name: str, given: list[str]) -> str:
    found = same_names(name, given)
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise ValueError(
            f"The queries have {count} column for the samples' {name!r}, among "
            f"{', '.join(map(repr, given))}. Rename them, or pass an array to match by position."
        )
    return given[found[0]]


def in_order_of(names: Sequence[str] | None, queries: Any, on_sphere: bool) -> Any | None:
    """The queries' columns for the samples' `names`, or None if only position can match them."""
    given = _text_labels(queries)
    if not given or (len(names or ()) == 1 and np.shape(queries)[1:] in ((), (1,))):
        if names and len(given) == 1:
            check_same_unit(given[0], names[0])
        return None
    wanted = _globe_columns(queries) if on_sphere else None
    if names and (set(names) <= set(given) or not wanted):
        wanted = [_matched(name, given) for name in names]
    if not wanted:
        return None
    for own, name in zip(wanted, names or (), strict=False):
        check_same_unit(own, name)
    if on_sphere:
        check_hemispheres(queries)
    return queries[wanted] if hasattr(queries, "iloc") else queries.select(wanted)
