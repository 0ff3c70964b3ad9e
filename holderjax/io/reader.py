"""The one reader of users' tables: delimited text, Parquet and .npy, whole or a run at a time."""

import csv
import gzip
import io
import itertools
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.engine.checks import name_rows
from holderjax.io.cells import flags, split_cells
from holderjax.io.layout import SPACES, Layout, find_layout
from holderjax.io.names import role_of
from holderjax.io.numbers import decimal_mark, is_amount, is_text
from holderjax.io.table import SAMPLED_ROWS, Table, looks_numeric

STANDARD_INPUT = Path("-")
RUN_BYTES = 2**23  # of text or numbers, in a run of rows
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say of itself."""

    decimal: str | None = None
    encoding: str = "utf-8"
    nodata: tuple[str, ...] = ()


def read_table(path: Path, dialect: Dialect = Dialect()) -> Table:
    [table] = read_runs(path, dialect, sys.maxsize)
    return table


def read_runs(path: Path, dialect: Dialect, size: int | None = None) -> Iterator[Table]:
    """The rows in order, about `size` bytes at a time. The first run settles the layout."""
    if dialect.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , but is {dialect.decimal!r}.")
    suffix, size = path.suffix.lower(), size or RUN_BYTES
    if suffix in SPREADSHEETS:
        raise ValueError(f"{path} is a workbook. Save its sheet as CSV in UTF-8.")
    binary = {".npy": _array_runs, ".parquet": _parquet_runs, ".pq": _parquet_runs}.get(suffix)
    try:
        for table in binary(path, size) if binary else _text_runs(path, dialect, size):
            yield replace(table, nodata=dialect.nodata)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {dialect.encoding} text ({error}). Save it as CSV in UTF-8, or name "
            "its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (ValueError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def numbered(count: int) -> list[str]:
    return [f"column{k + 1}" for k in range(count)]


def _array_runs(path: Path, size: int) -> Iterator[Table]:
    array = np.lib.format.open_memmap(path, "r")
    fields = array.dtype.names if array.ndim == 1 else None
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"The array must have shape [rows, columns], but has shape {list(array.shape)}."
        )
    step = max(size // array[0].nbytes, 1)
    for start in range(0, len(array), step):
        # Mapped anew, so that the pages of earlier runs do not stay in memory.
        rows = np.lib.format.open_memmap(path, "r")[start : start + step]
        columns = [rows[name] for name in fields] if fields else list(rows.reshape(len(rows), -1).T)
        if any(column.dtype.kind not in "fiub" or column.ndim > 1 for column in columns):
            raise ValueError(f"The array must hold real numbers, but holds {array.dtype}.")
        cells = [pa.array(np.array(a, a.dtype.newbyteorder("="))) for a in columns]
        names = list(fields or numbered(len(cells)))
        yield Table(path, names, cells, start + np.arange(len(rows)), "row", bool(fields))


def _parquet_runs(path: Path, size: int) -> Iterator[Table]:
    from pyarrow import parquet

    with path.open("rb") as source:
        file = parquet.ParquetFile(source, pre_buffer=False, buffer_size=2**20)
        names, count, start = file.schema_arrow.names, file.metadata.num_rows, 1
        if not count:
            raise ValueError("There are no rows.")
        step = max(size // (8 * len(names)), 1)
        # A name that pandas gave to its row index stands for none.
        names = ["" if name.startswith("__index_level_") else name.strip() for name in names]
        whole = step >= count
        for run in [file.read()] if whole else file.iter_batches(step):
            columns = [cells.combine_chunks() if whole else cells for cells in run.columns]
            yield Table(path, names, columns, start + np.arange(len(run)), "row")
            start += len(run)


def _open_text(path: Path, encoding: str) -> IO[str]:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(
            f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
        ) from None
    if path == STANDARD_INPUT:
        return io.TextIOWrapper(sys.stdin.buffer, encoding)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding)


def _text_runs(path: Path, dialect: Dialect, size: int) -> Iterator[Table]:
    with _open_text(path, dialect.encoding) as file:

        def more(text: str = "") -> str:
            text += file.read(-1 if size == sys.maxsize else size) + file.readline()
            if "\0" in text:
                raise UnicodeError("it holds zero bytes")
            return text

        head = "".join(itertools.islice(file, SAMPLED_ROWS)).removeprefix("\ufeff").split("\n")
        if any("\0" in line for line in head):
            raise UnicodeError("it holds zero bytes")
        layout = find_layout(head, lambda name: role_of(name) is not None)
        text, line, first = more("\n".join(head[layout.start :])), layout.start + 1, None
        while text:
            columns, lines, comments = split_cells(text, file, layout, line)
            table = _tidy(path, layout, columns, lines[:-1], comments, first, dialect.nodata)
            if first is None:
                # The commonest file, commas and no quotes, cannot have decimal commas.
                unquoted = layout.separator == "," and '"' not in text
                mark = dialect.decimal or ("." if unquoted else _decimal_mark(table, layout))
                first = replace(table, decimal=mark, grouped=bool(dialect.decimal))
            yield replace(first, columns=table.columns, places=table.places, notes=table.notes)
            text, line = more(), int(lines[-1])


def _decimal_mark(table: Table, layout: Layout) -> str:
    marked = [
        cells.filter(pc.match_substring_regex(cells, "[.,]"))
        for cells in table.columns
        if looks_numeric(cells)
    ]
    by_row = itertools.chain.from_iterable(itertools.zip_longest(*marked))
    return decimal_mark(
        (cell.as_py() for cell in by_row if cell is not None), layout.separator == ";"
    )


def _notes(
    columns: list[pa.Array], filled: np.ndarray, header: list[str] | None, nodata: tuple[str, ...]
) -> np.ndarray:
    """Lines with words where numbers belong, and no number.

    They pass as units or notes above or below all the rows, or as a repeated header or a heading
    among them. Any other is a row with a mistake in it.
    """
    numeric = [cells for cells in columns if looks_numeric(cells)]
    wordy = np.flatnonzero(filled.any(0))
    for cells in numeric:
        own = cells if len(wordy) == len(cells) else cells.take(wordy)
        wordy = wordy[~flags(pc.match_substring_regex(own, r"^[-+]?[.,]?\d"))]
    found, absent = np.zeros(filled.shape[1], bool), {text.lower() for text in nodata}
    rows = np.setdiff1d(np.flatnonzero(filled.any(0)), wordy, True) if len(wordy) else wordy
    for row in wordy if len(rows) else ():
        texts = [cells[row].as_py() for cells in numeric]
        has_words = any(is_text(text) and text.lower() not in absent for text in texts)
        if has_words and not any(map(is_amount, texts)):
            repeats = [cells[row].as_py() for cells in columns[: len(header or ())]] == header
            heading = filled[:, row].sum() == 1 < len(numeric)
            found[row] = repeats or heading or not rows[0] < row < rows[-1]
    return found


def _tidy(
    path: Path,
    layout: Layout,
    columns: list[pa.Array],
    lines: np.ndarray,
    comments: np.ndarray,
    first: Table | None,
    nodata: tuple[str, ...],
) -> Table:
    """Without empty rows, notes and empty last columns, and with every row of the right length."""
    filled = np.array([flags(pc.not_equal(cells, "")) for cells in columns])
    notes = comments | _notes(columns, filled & ~comments, layout.header, nodata)
    filled &= ~notes
    if first is not None:
        names = first.names
    else:
        used = np.flatnonzero(filled[:-1].any(1))
        names = layout.header or numbered(int(used.max(initial=0)) + 1)
        while not names[-1] and len(names) - 1 not in used:
            names = names[:-1]
    kept, ragged = filled.any(0), filled[len(names) :].any(0)
    if layout.separator == SPACES:  # a gap would shift the cells after it
        ragged |= kept & ~filled[: len(names)].all(0)
    if ragged.any():
        raise ValueError(
            f"There are {len(names)} columns, but not {len(names)} cells in "
            f"{name_rows(lines[ragged], 'line')}. Quote cells that hold the separator, "
            "and write NaN for a missing number."
        )
    cells = [column if kept.all() else column.filter(kept) for column in columns[: len(names)]]
    header, titles = bool(layout.header), layout.titles
    return Table(path, names, cells, lines[kept], "line", header, titles, notes=lines[notes])
