"""The columns of a file that are used, and how any run of its rows becomes numbers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from holderjax.engine.names import (
    GEOGRAPHIC,
    counts_backwards,
    geographic_pairs,
    is_geographic,
    meaning,
    position_pairs,
)
from holderjax.io.read.angles import LETTERS
from holderjax.io.read.cells import flags
from holderjax.io.read.fills import blanked
from holderjax.io.read.geometry import with_coordinates
from holderjax.io.read.numbers import Spelling
from holderjax.io.read.table import Table


class Schema(NamedTuple):
    """What must be known of the samples' file to read queries and to label results."""

    coords: list[str]
    value: str
    has_header: bool
    positions: list[int]
    width: int
    # The coordinates' names with all that the file says of them. A model that has none took the
    # numbers as they were written, whatever their hemisphere, and so takes its queries.
    described: list[str] | None = None
    crs: str | None = None

    @property
    def meant(self) -> list[str]:
        return self.described or self.coords

    @property
    def geographic(self) -> bool:
        return is_geographic(self.meant)

    @property
    def spatial(self) -> bool:
        """The coordinates are places, in one unit, and not features in units of their own."""
        names = self.meant
        placed = position_pairs(names[:2]) and [meaning(n).role for n in names[2:]] in ([], ["z"])
        named = all(meaning(name).role and not meaning(name).qualifier for name in names)
        return bool(placed) or named or (not self.has_header and len(names) <= 3)

    @property
    def labels(self) -> list[str]:
        """Those of the coordinates, then that of the value."""
        if self.has_header or len(self.coords) > 3:
            return [*self.coords, self.value]
        return [*"xyz"[: len(self.coords)], "value"]


def hemisphere_column(table: Table, column: int, role: str) -> int | None:
    """The next column, if it holds only N and S, or only E and W."""
    following = table.sample(column + 1) if column + 1 < len(table.names) else []
    letters = {cell.upper() for cell in following}
    return column + 1 if letters and letters <= set(LETTERS[role]) else None


@dataclass(frozen=True)
class Columns:
    names: list[str]  # of the whole table, and then of its geometry's coordinates
    coords: list[int]
    value: int | None
    spelling: Spelling
    geometry: int | None = None  # the column that holds the coordinates, if one does
    roles: dict[int, str] = field(default_factory=dict)  # of a longitude and a latitude
    backwards: frozenset[int] = frozenset()  # those named as degrees west or south
    middle: float | None = None  # a longitude is moved by whole turns to lie near this one

    @property
    def used(self) -> list[int]:
        return self.coords if self.value is None else [*self.coords, self.value]

    def read(self, run: Table) -> np.ndarray:
        """[rows, used columns], with NaN for what is missing."""
        run = run if self.geometry is None else with_coordinates(run, self.geometry)
        return np.column_stack([self._numbers(run, column) for column in self.used])

    def _numbers(self, run: Table, column: int) -> np.ndarray:
        role = self.roles.get(column)
        numbers = run.numbers(column, self.spelling, role)
        numbers = blanked(numbers, run, self.spelling, column == self.value)
        if role is None:
            return numbers
        if (beside := hemisphere_column(run, column, role)) is not None:
            numbers = self._lettered(run, column, beside, numbers)
        elif column in self.backwards:
            numbers = self._signed(run, column, numbers)
        if role == "longitude" and self.middle is not None:
            return numbers - 360 * np.round((numbers - self.middle) / 360)
        return numbers

    def _lettered(self, run: Table, column: int, beside: int, numbers: np.ndarray) -> np.ndarray:
        """Signed by the letters beside it. Alone, those may be something else, like an aspect."""
        letters = pc.utf8_upper(run.columns[beside]).fill_null("")
        backwards = flags(pc.equal(letters, LETTERS[self.roles[column]][1]))
        paired = all(hemisphere_column(run, k, role) for k, role in self.roles.items())
        if not paired and (backwards & (numbers > 0)).any():
            raise ValueError(
                f"{run.path}: column {self.names[beside]!r} may be the hemisphere of "
                f"{self.names[column]!r}. If it is, write south and west as negative. If it is "
                "not, move it away from that column."
            )
        return np.where(backwards, -np.abs(numbers), numbers)

    def _signed(self, run: Table, column: int, numbers: np.ndarray) -> np.ndarray:
        """Degrees south or west, which some files have already made negative."""
        if (numbers > 0).any() and (numbers < 0).any():
            fewer = min(numbers > 0, numbers < 0, key=np.count_nonzero)
            raise ValueError(
                f"{run.path}: column {self.names[column]!r} is named for one hemisphere, but the "
                f"sign changes in {run.where(fewer)}. Write north and east "
                "as positive, and take the hemisphere out of the name."
            )
        return -np.abs(numbers)


def globe_roles(coords: list[int], described: list[str], on_sphere: bool) -> dict[int, str]:
    """Which of the coordinates are a longitude and a latitude."""
    if on_sphere and len(coords) == 2:
        return dict(zip(coords, GEOGRAPHIC, strict=True))
    pairs = geographic_pairs(described)
    return {coords[k]: role for pair in pairs for k, role in zip(pair, GEOGRAPHIC, strict=False)}


def backward_columns(roles: dict[int, str], described: list[str]) -> frozenset[int]:
    """`described` is of the whole table."""
    east, north = ([k for k in roles if roles[k] == role] for role in GEOGRAPHIC)
    pairs = [*zip(east, north, strict=True), *zip(north, east, strict=True)]
    return frozenset(k for k, other in pairs if counts_backwards(described[k], described[other]))
