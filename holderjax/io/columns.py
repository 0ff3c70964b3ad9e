"""Which columns of a table are the coordinates and the value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holderjax.io.names import PAIRS, plain, role_of
from holderjax.io.table import Table

GEOGRAPHIC = list(PAIRS[2])


class Selection(NamedTuple):
    table: Table
    coords: list[int]
    value: int

    @property
    def schema(self) -> "Schema":
        names, header = self.table.names, self.table.has_header
        return Schema(
            [names[k] for k in self.coords], names[self.value], header, self.coords, len(names)
        )


class Schema(NamedTuple):
    """What must be known of the samples' file to read queries and to label results."""

    coords: list[str]
    value: str
    has_header: bool
    positions: list[int]
    width: int

    @property
    def geographic(self) -> bool:
        return [role_of(name) for name in self.coords] == GEOGRAPHIC

    @property
    def spatial(self) -> bool:
        """The coordinates are places, in one unit, and not features in units of their own."""
        named = all(map(role_of, self.coords))
        return named or (not self.has_header and len(self.coords) <= 3)

    @property
    def labels(self) -> list[str]:
        """Those of the coordinates, then that of the value."""
        if self.has_header or len(self.coords) > 3:
            return [*self.coords, self.value]
        return [*"xyz"[: len(self.coords)], "value"]


def matrix(table: Table, columns: Sequence[int]) -> np.ndarray:
    return np.column_stack([table.numbers(column) for column in columns])


def _only(table: Table, matches: list[int], name: str) -> int:
    if len(matches) > 1:
        raise ValueError(
            f"{table.path}: columns {', '.join(str(k + 1) for k in matches)} could all be "
            f"{name!r}. Rename all but one."
        )
    return matches[0]


def find(table: Table, name: str) -> int:
    """By name, then ignoring case, then by another spelling of a coordinate, then by number."""
    for key in (str, plain, role_of):
        if key(name) and (
            matches := [k for k, own in enumerate(table.names) if key(own) == key(name)]
        ):
            return _only(table, matches, name)
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    raise ValueError(
        f"{table.path} has no column {name!r}. Its columns are {', '.join(map(repr, table.names))}."
    )


def _numeric(table: Table) -> list[int]:
    """A column without a name is a row index that some program wrote."""
    return [k for k, name in enumerate(table.names) if name and table.is_numeric(k)]


def _named_pair(table: Table, among: Sequence[int]) -> list[int]:
    for pair in PAIRS:
        matches = [[k for k in among if role_of(table.names[k]) == role] for role in pair]
        if all(matches):
            return [_only(table, found, role) for found, role in zip(matches, pair, strict=True)]
    return []


def select(
    table: Table, coords: Sequence[str] | None = None, value: str | None = None
) -> Selection:
    """The columns that were named, and for the others those that the table suggests."""
    numeric, roles = _numeric(table), [role_of(name) for name in table.names]
    chosen = None if value is None else find(table, value)
    if coords:
        axes = [find(table, name) for name in coords]
    else:
        axes = _named_pair(table, [k for k in range(len(roles)) if k != chosen])
        if [roles[k] for k in axes] == ["x", "y"] and len(roles) == 2:
            axes = []  # a curve y(x)
    if chosen is None:
        others = [k for k in numeric if k not in axes]
        unplaced = [k for k in others if roles[k] in (None, "z")] if axes and not coords else others
        if not unplaced:
            raise ValueError(
                f"{table.path} has no column of numbers left for the values, among "
                f"{', '.join(map(repr, table.names))}. Name the columns with --coords and --value."
            )
        chosen = unplaced[-1]
    if not axes:
        axes = [k for k in numeric if k != chosen]
    elif not coords:
        axes += [k for k in numeric if roles[k] == "z" and k < chosen]
    if not axes or len({*axes, chosen}) <= len(axes):
        raise ValueError(
            f"{table.path}: the coordinates and the value must be different columns. Name them "
            "with --coords and --value."
        )
    if [roles[k] for k in axes] == GEOGRAPHIC[::-1]:
        axes.reverse()
    return Selection(table, axes, chosen)


def match(queries: Table, samples: Schema) -> list[int]:
    """The columns of `queries` that hold the samples' coordinates: by name if both have names."""
    if queries.has_header and samples.has_header:
        return [find(queries, name) for name in samples.coords]
    numeric = _numeric(queries)
    if len(samples.positions) == 2 and (named := _named_pair(queries, numeric)):
        return named
    if len(queries.names) == samples.width:
        return samples.positions
    if len(numeric) == len(samples.positions):  # in the order of the samples' file
        return [numeric[sorted(samples.positions).index(k)] for k in samples.positions]
    raise ValueError(
        f"Cannot tell which of the {len(numeric)} numeric columns of {queries.path} are the "
        f"{len(samples.positions)} coordinates. Give both files a header."
    )
