"""A table, or a run of its rows: cells as they were written, and columns as numbers."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.engine.checks import name_rows
from holderjax.io.numbers import MISSING, is_amount, is_missing, is_number, is_text, respell

SAMPLED_ROWS = 400


def holds_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def looks_numeric(cells: pa.Array) -> bool:
    """True also if some cells are text, so that a typing error cannot hide a column."""
    if not holds_text(cells):
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
        return any(is_kind(cells.type) for is_kind in kinds)
    for part in (cells[:SAMPLED_ROWS], cells):
        present = part.filter(pc.invert(pc.is_in(pc.utf8_lower(part), pa.array(MISSING))))
        if filled := present.drop_null()[:SAMPLED_ROWS].to_pylist():
            return 4 * sum(map(is_amount, filled)) >= len(filled)
    return False


@dataclass(frozen=True)
class Table:
    """A column becomes numbers only when it is used."""

    path: Path
    names: list[str]
    columns: list[pa.Array]
    places: np.ndarray  # where each row is in the file
    noun: str = "line"
    has_header: bool = True
    titles: int = 0
    decimal: str = "."
    grouped: bool = False  # the other mark groups thousands
    nodata: tuple[str, ...] = ()
    notes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # lines that are not rows

    def __len__(self) -> int:
        return len(self.places)

    def where(self, rows: np.ndarray) -> str:
        return name_rows(self.places[rows], self.noun)

    def is_numeric(self, column: int) -> bool:
        return looks_numeric(self.columns[column])

    def numbers(self, column: int) -> np.ndarray:
        """A column in float64, with NaN for missing cells."""
        cells = self.columns[column]
        if holds_text(cells):
            found = self._parsed(column)
        elif looks_numeric(cells) or cells.null_count == len(cells):
            found = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        else:
            raise ValueError(
                f"{self.path}: column {self.names[column]!r} holds {cells.type}, not numbers. "
                "Choose other columns with --coords and --value."
            )
        sentinels = np.array([float(s) for text in self.nodata if (s := respell(text, ".", False))])
        if pa.types.is_float32(cells.type):
            sentinels = sentinels.astype(np.float32)
        return np.where(np.isin(found, sentinels), np.nan, found) if len(sentinels) else found

    def _parsed(self, column: int) -> np.ndarray:
        cells = self.columns[column]
        absent = pa.array([*MISSING, *(text.lower() for text in self.nodata)])
        plain = cells
        if self.decimal == ",":  # a point would then group thousands, which needs a closer look
            plain = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
        for attempt in range(2):
            try:
                return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                if not attempt:
                    plain = pc.if_else(pc.is_in(pc.utf8_lower(cells), absent), None, plain)
        spelled = pc.if_else(plain.is_null(), "", cells).to_pylist()
        return np.array([self._number(cell, row, column) for row, cell in enumerate(spelled)])

    def _number(self, cell: str, row: int, column: int) -> float:
        spelled = respell(cell, self.decimal, self.grouped)
        if spelled is not None:
            return float(spelled)
        if not is_text(cell) and not is_number(cell):
            return np.nan if is_missing(cell) else float(cell)
        remedy = (
            f"The file's decimal mark is {self.decimal!r}; if this is a thousands separator, "
            f"confirm with --decimal {self.decimal}"
            if is_number(cell)
            else "Correct or empty the cell, name it with --nodata, or choose other columns with "
            "--coords and --value."
        )
        raise ValueError(
            f"{self.path}, {self.where(np.array([row]))}: {cell!r} in column "
            f"{self.names[column]!r} is not a number. {remedy}"
        )

    def as_written(self, column: int) -> pa.Array:
        """A column to copy to the output, which always has decimal points."""
        cells = self.columns[column]
        if self.decimal == "." or not holds_text(cells) or not self.is_numeric(column):
            return cells
        respelt = [respell(cell, ",", self.grouped) or cell for cell in cells.to_pylist()]
        return pa.array(respelt, cells.type)
