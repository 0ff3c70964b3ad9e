"""A table, or a run of its rows: cells as they were written, and columns as numbers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.engine.checks import name_rows
from holderjax.io.read.angles import degrees, is_angle
from holderjax.io.read.cells import flags
from holderjax.io.read.numbers import (
    MISSING,
    Spelling,
    decimal_mark,
    is_amount,
    is_missing,
    is_number,
    is_text,
    respell,
)

SAMPLED_ROWS = 400


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a file. None leaves it to the reader."""

    decimal: str | None = None
    encoding: str = "utf-8"
    nodata: tuple[str, ...] = ()
    separator: str | None = None
    header: int | None = None  # its line, or 0 for none
    skip: int = 0
    prefix: str = "--"  # of the options that say the last three

    def option(self, name: str) -> str:
        return self.prefix + name


def numbered(count: int) -> list[str]:
    return [f"column{k + 1}" for k in range(count)]


def holds_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def holds_numbers(cells: pa.Array) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(is_kind(cells.type) for is_kind in kinds)


def as_floats(cells: pa.Array) -> np.ndarray:
    # A decimal goes by way of its digits, since Arrow's own cast is a last place off.
    cells = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Table:
    """A column becomes numbers only when it is used."""

    path: Path
    names: list[str]
    columns: list[pa.Array]
    places: np.ndarray  # where each row is in the file
    noun: str
    has_header: bool
    dialect: Dialect
    separator: str | None = None
    units: Sequence[str] = ()  # from a line below the header
    passed: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # lines that are no rows
    index: Sequence[int] = ()  # the columns that were a data frame's index
    metadata: dict[bytes, bytes] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def where(self, rows: np.ndarray) -> str:
        return name_rows(self.places[rows], self.noun)

    def without(self, rows: Sequence[int]) -> "Table":
        """With those rows passed over."""
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self)), rows)
        columns, passed = (
            [c.take(kept) for c in self.columns],
            np.r_[self.passed, self.places[rows]],
        )
        return replace(self, columns=columns, places=self.places[kept], passed=np.sort(passed))

    def _without_gaps(self, cells: pa.Array) -> pa.Array:
        words = (text.lower() for text in self.dialect.nodata if not is_number(text))
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array([*MISSING, *words])), None, cells)

    def present(self, column: int) -> pa.Array:
        """A column of text, with null for each missing cell."""
        return self._without_gaps(self.columns[column])

    def sample(self, column: int) -> list[str]:
        """The first cells that are not missing, if it is a column of text."""
        cells = self.columns[column]
        for part in (cells[:SAMPLED_ROWS], cells) if holds_text(cells) else ():
            if filled := self._without_gaps(part).drop_null()[:SAMPLED_ROWS].to_pylist():
                return filled
        return []

    def is_numeric(self, column: int) -> bool:
        """True also if some cells are text, so that a typing error cannot hide a column."""
        if not (filled := self.sample(column)):
            return holds_numbers(self.columns[column])
        enough = -(-len(filled) // 4)
        amounts = (cell for cell in filled if is_amount(cell) or is_angle(cell))
        return len(list(itertools.islice(amounts, enough))) == enough

    def spelling(self, columns: Sequence[int]) -> Spelling:
        """As the first telling cell of these columns shows. Earlier columns have the first say."""
        if self.dialect.decimal:
            return Spelling(self.dialect.decimal, True)
        texts = [self.columns[k] for k in columns if holds_text(self.columns[k])]
        if self.separator != ";" and not any(b"," in bytes(c.buffers()[2] or b"") for c in texts):
            return Spelling()
        parts = (part for cells in texts for part in (cells[:SAMPLED_ROWS], cells[SAMPLED_ROWS:]))
        marked = (part.filter(pc.match_substring_regex(part, "[.,]")) for part in parts)
        try:
            found = (cell.as_py() for part in marked for cell in part)
            return Spelling(decimal_mark(found, self.separator == ";"))
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    def numbers(self, column: int, spelling: Spelling, role: str | None = None) -> np.ndarray:
        """A column in float64, with NaN for missing cells. A `role` on the globe allows angles."""
        cells = self.columns[column]
        if holds_text(cells):
            return self._parsed(column, spelling, role)
        if holds_numbers(cells) or cells.null_count == len(cells):
            return as_floats(cells)
        raise ValueError(
            f"{self.path}: column {self.names[column]!r} holds {cells.type}, not numbers. "
            "Choose other columns with --coords and --value."
        )

    def _parsed(self, column: int, spelling: Spelling, role: str | None) -> np.ndarray:
        cells = plain = self.columns[column]
        if spelling.decimal == ",":  # a point would then group thousands, which needs a closer look
            plain = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
        for attempt in range(2):
            try:
                return as_floats(plain)
            except pa.ArrowInvalid:
                if not attempt:
                    plain = pc.if_else(self.present(column).is_valid(), plain, None)
        found = degrees(cells, role) if role else np.full(len(cells), np.nan)
        rows = np.flatnonzero(np.isnan(found) & flags(plain.is_valid()))
        texts = cells.take(rows).to_pylist()
        if any("." in cell and "," in cell and respell(cell, spelling) for cell in texts):
            spelling = spelling._replace(grouped=True)
        for row, cell in zip(rows.tolist(), texts, strict=True):
            found[row] = self._number(cell, spelling, row, column)
        return found

    def _number(self, cell: str, spelling: Spelling, row: int, column: int) -> float:
        spelled = respell(cell, spelling)
        if spelled is not None:
            return float(spelled)
        if not is_text(cell) and not is_number(cell):
            return np.nan if is_missing(cell) else float(cell)
        remedy = (
            f"The file's decimal mark is {spelling.decimal!r}; if this is a thousands separator, "
            f"confirm with --decimal {spelling.decimal}"
            if is_number(cell)
            else "Correct or empty the cell, name it with --nodata, or choose other columns with "
            "--coords and --value."
        )
        if self.noun == "line" and not self.has_header and row < 3 and not is_number(cell):
            remedy += f" If it is a name, give {self.dialect.option('header')} {self.places[row]}."
        raise ValueError(
            f"{self.path}, {self.where(np.array([row]))}: {cell!r} in column "
            f"{self.names[column]!r} is not a number. {remedy}"
        )
