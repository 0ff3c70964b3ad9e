"""The one reader of users' tables: delimited text and .npy."""

import csv
import io
import itertools
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from holderjax.engine.checks import name_rows
from holderjax.io.layout import SPACES, Layout, find_layout
from holderjax.io.names import role_of
from holderjax.io.numbers import decimal_mark, is_amount, is_missing, is_number, is_text, respell

SAMPLED_LINES = 400


@dataclass(frozen=True)
class Table:
    """Cells as they were written. A column becomes numbers only when it is used."""

    path: Path
    names: list[str]
    columns: list[np.ndarray]
    places: np.ndarray  # where each row is in the file
    noun: str = "line"
    has_header: bool = True
    titles: int = 0
    decimal: str = "."
    grouped: bool = False  # the other mark groups thousands

    def __len__(self) -> int:
        return len(self.places)

    def where(self, rows: np.ndarray) -> str:
        return name_rows(self.places[rows], self.noun)

    def is_numeric(self, column: int) -> bool:
        """True also if some cells are text, so that a typing error cannot hide a column."""
        cells = self.columns[column]
        if cells.dtype != object:
            return True
        filled = list(itertools.islice(itertools.filterfalse(is_missing, cells), SAMPLED_LINES))
        return bool(filled) and 4 * sum(map(is_amount, filled)) >= len(filled)

    def numbers(self, column: int) -> np.ndarray:
        """A column in float64, with NaN for missing cells."""
        cells = self.columns[column]
        if self.decimal == "." or cells.dtype != object:
            try:
                return cells.astype(float)
            except ValueError:
                pass
        return np.array([self._number(cell, row, column) for row, cell in enumerate(cells)])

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
            else "Correct or empty the cell, or choose other columns with --coords and --value."
        )
        raise ValueError(
            f"{self.path}, {self.where(np.array([row]))}: {cell!r} in column "
            f"{self.names[column]!r} is not a number. {remedy}"
        )

    def as_written(self, column: int) -> np.ndarray:
        """A column to copy to the output, which always has decimal points."""
        cells = self.columns[column]
        if self.decimal == "." or not self.is_numeric(column):
            return cells
        return np.array([respell(cell, ",", self.grouped) or cell for cell in cells], object)


def read_table(path: Path, decimal: str | None = None, encoding: str = "utf-8") -> Table:
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , but is {decimal!r}.")
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        return _read_text(path, path.read_text(encoding), decimal)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}). Save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise ValueError(
            f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
        ) from None
    except (ValueError, EOFError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _numbered(count: int) -> list[str]:
    return [f"column{k + 1}" for k in range(count)]


def _read_array(path: Path) -> Table:
    with path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype.names and array.ndim == 1:
        names, columns = list(array.dtype.names), [array[name] for name in array.dtype.names]
    elif array.ndim in (1, 2) and array.size:
        columns = list(array.reshape(len(array), -1).T)
        names = _numbered(len(columns))
    else:
        raise ValueError(
            f"The array must have shape [rows, columns], but has shape {list(array.shape)}."
        )
    if any(column.dtype.kind not in "fiub" or column.ndim > 1 for column in columns):
        raise ValueError(f"The array must hold real numbers, but holds {array.dtype}.")
    return Table(path, names, columns, np.arange(len(array)), "row", bool(array.dtype.names))


def _read_text(path: Path, text: str, decimal: str | None) -> Table:
    if "\0" in text:
        raise UnicodeError("it holds zero bytes")
    *head, rest = [*text.removeprefix("\ufeff").split("\n", SAMPLED_LINES)]
    layout = find_layout([*head, rest.partition("\n")[0]], lambda name: role_of(name) is not None)
    cells = _parse("\n".join([*head[layout.start :], rest]), layout)
    filled = cells != ""
    places = np.arange(len(cells)) + layout.start + 1
    kept = filled.any(1)
    cells, filled, places = cells[kept], filled[kept], places[kept]

    names = layout.header or _numbered(int(np.flatnonzero(filled.any(0))[-1]) + 1)
    while not names[-1] and not filled[:, len(names) - 1].any():
        names = names[:-1]
    ragged = filled[:, len(names) :].any(1)
    if layout.separator == SPACES:  # a gap would shift the cells after it
        ragged |= ~filled[:, : len(names)].all(1)
    if ragged.any():
        raise ValueError(
            f"There are {len(names)} columns, but not {len(names)} cells in "
            f"{name_rows(places[ragged], 'line')}. Quote cells that hold the separator, "
            "and write NaN for a missing number."
        )
    # The commonest file, commas and no quotes, cannot have decimal commas.
    unquoted = layout.separator == "," and '"' not in text
    mark = decimal or ("." if unquoted else decimal_mark(cells.flat, layout.separator == ";"))
    columns = list(cells.T[: len(names)])
    return Table(
        path,
        names,
        columns,
        places,
        "line",
        bool(layout.header),
        layout.titles,
        mark,
        bool(decimal),
    )


def _parse(body: str, layout: Layout) -> np.ndarray:
    """Every line as a row of text, so that a row's position is its line."""
    if "#" in body:
        body = re.sub(r"(?m)^[ \t]*#(?![\w/]).*", "", body)  # not "#12" or "#N/A"
    if layout.separator == SPACES:
        body = re.sub(r"(?m)^[ \t]+", "", body)
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.StringIO(body.rstrip("\x1a")),
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                names=range(layout.width),
                header=None,
                index_col=False,
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = re.sub(
            r"line (\d+)", lambda m: f"line {int(m[1]) + layout.start}", str(error).strip()
        )
        raise ValueError(
            f"{cause}. Check the quotes, and quote cells that hold the separator."
        ) from None
    return frame.to_numpy()
