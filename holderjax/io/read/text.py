"""Delimited text, a run of rows at a time. Each line is empty, a header, a row or passed over."""

import gzip
import io
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.engine.checks import name_rows
from holderjax.io.read.cells import COMMENT, Cut, cells_of, cut, flags
from holderjax.io.read.layout import Layout, find_layout
from holderjax.io.read.lines import is_note
from holderjax.io.read.numbers import MISSING
from holderjax.io.read.table import Dialect, Table

STANDARD_INPUT = Path("-")
HEAD_LINES = 2000  # in which the table must start
STARTS_AS_NUMBER = r"^([-+\x{2212}]|[NSEW] ?)?[.,]?\d"
RASTER_TEXT = re.compile(r"(?i)\s*(ncols\s+\d+|DSAA)\s*")


def _open(path: Path, encoding: str) -> IO[str]:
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


def _checked(text: str) -> str:
    if "\0" in text:
        raise UnicodeError("it holds zero bytes")
    return text


def _doubtful(run: Cut, layout: Layout, filled: np.ndarray) -> np.ndarray:
    """The few lines that may be no rows: the short, the wordy, and those with no number."""

    def without_number(column: int, rows: np.ndarray) -> np.ndarray:
        cells = run.columns[column].take(rows)
        return rows[~flags(pc.match_substring_regex(cells, STARTS_AS_NUMBER))]

    leading, *later = layout.numeric
    cells = run.columns[leading]
    digit_first = pc.and_(pc.greater_equal(cells, "0"), pc.less(cells, ":"))
    rows = without_number(leading, np.flatnonzero(filled & ~flags(digit_first)))
    gaps = flags(pc.is_in(pc.utf8_lower(cells.take(rows)), pa.array(MISSING)))
    wordy, empty = rows[~gaps], rows[gaps]
    for column in later:
        empty = without_number(column, empty)
    return np.unique(np.r_[wordy, empty, np.flatnonzero(filled & (run.counts < layout.least))])


def _notes(run: Cut, layout: Layout, filled: np.ndarray, above: set[tuple[str, ...]]) -> np.ndarray:
    """Which lines are comments, markers, headings, or repeat one that stands `above` the table."""
    first, notes = run.columns[0], np.zeros(len(filled), bool)
    marked = COMMENT if layout.separator.strip(" ") else rf"{COMMENT}|^[%>/!]+$"
    if layout.numeric[0]:  # then a marked line can be shaped like a row
        rows = np.flatnonzero(flags(pc.less(first, "?")))
        notes[rows] = flags(pc.match_substring_regex(first.take(rows), marked))
    doubtful = _doubtful(run, layout, filled)
    for k, row in zip(doubtful, run.rows.take(doubtful).to_pylist(), strict=True):
        cells = [cell.strip() for cell in row]
        repeated = tuple(filter(None, cells)) in above
        notes[k] |= repeated or is_note(cells, layout.numeric, len(layout.names))
    return notes


def _rows(run: Cut, layout: Layout, above: set[tuple[str, ...]], blank: Table) -> Table:
    lines, width = run.lines[:-1], len(layout.names)
    filled = run.overlong.copy()
    for cells in run.columns:
        if not filled.all():
            filled |= flags(pc.not_equal(cells, ""))
    notes = _notes(run, layout, filled, above)
    kept = filled & ~notes
    if (ragged := kept & (run.overlong | (run.counts < layout.least))).any():
        raise ValueError(
            f"There are {width} columns, but not {width} cells in "
            f"{name_rows(lines[ragged], 'line')}. Quote cells that hold the separator, write NaN "
            "for a missing number, and start a note with #."
        )
    columns = run.columns if kept.all() else [cells.filter(kept) for cells in run.columns]
    return replace(blank, columns=columns, places=lines[kept], passed=lines[notes])


def text_runs(path: Path, dialect: Dialect, size: int) -> Iterator[Table]:
    if dialect.header:
        dialect = replace(dialect, skip=dialect.header - 1)
    with _open(path, dialect.encoding) as file:
        head = _checked("".join(itertools.islice(file, dialect.skip + HEAD_LINES)))
        lines = head.removeprefix("\ufeff").split("\n")
        if RASTER_TEXT.fullmatch(lines[0]):
            raise ValueError("It is an ASCII raster. Export its cells as a table of x, y and z.")
        layout = find_layout(lines[dialect.skip :], dialect)
        titles = {n: line for n, line in enumerate(lines[: layout.start - 1], 1) if line.strip()}
        above = {tuple(filter(None, cells_of(line, layout.separator))) for line in titles.values()}
        passed = [
            n
            for n, line in titles.items()
            if n not in layout.header and re.search(r"[^\s,;|]", line)
        ]
        blank = Table(path, layout.names, [], np.zeros(0, int), "line", layout.has_header, dialect)
        blank = replace(blank, units=layout.units, separator=layout.separator)
        text, line = "\n".join(lines[layout.start - 1 :]), layout.start
        while text := text + _checked(
            file.read(-1 if size == sys.maxsize else size) + file.readline()
        ):
            run = cut(text, file, line, layout.separator, len(layout.names), layout.tail)
            table = _rows(run, layout, above, blank)
            yield replace(table, passed=np.r_[passed, table.passed].astype(int))
            text, line, passed = "", int(run.lines[-1]), []
        if line == layout.start:
            raise ValueError("There are no rows of numbers.")
