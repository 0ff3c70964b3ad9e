"""Where the table lies in delimited text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from holderjax.engine.names import position_pairs
from holderjax.io.read.head import Head, records_of, trimmed
from holderjax.io.read.header import find_header, fitted, is_numbering, listed_names, readings
from holderjax.io.read.lines import gives_units, holds_number, is_marker, is_word
from holderjax.io.read.separator import find_separator
from holderjax.io.read.table import Dialect, numbered

MOST_NUMERIC_TITLES = 4  # lines such as "Origin,512000,7012000". More are a table.


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    has_header: bool
    numeric: list[int]  # the columns of numbers
    least: int  # cells in a row, which may leave out text at its end
    tail: bool  # the last column is text that may hold the separator
    start: int  # the line of the first row
    header: Sequence[int] = ()  # the lines that hold the names
    units: Sequence[str] = ()


def _layout(head: Head, names: list[str] | None, first: int) -> Layout:
    width = len(names) if names else head.width
    while not names and width in head.text:  # text that only some rows have
        width += 1
    if not names and head.tail is not None and width - 1 in head.text:
        width = min(width, max(k for k in range(width) if k not in head.text) + 2)
    tail = head.tail is not None and head.tail <= width and bool({width - 1, width} & head.text)
    measured = [k for k in range(width - tail) if k not in head.text] or [0]
    numeric = [k for k in measured if k in head.numeric] or measured
    least, start = measured[-1] + 1, head.line(first)
    return Layout(
        head.separator, names or numbered(width), bool(names), numeric, least, tail, start
    )


def _check_titles(head: Head, end: int) -> None:
    """Refuse to pass over what may be rows."""
    numerical = {}
    for k in (k for k in range(end) if not is_marker(head.records[k])):
        filled = [cell for cell in head.cells(k) if cell]
        if 2 * sum(map(holds_number, filled)) > max(len(filled), 2):
            numerical[k] = holds_number(filled[0])
    if len(numerical) > MOST_NUMERIC_TITLES or any(numerical.values()):
        raise ValueError(
            f"Line {head.line(min(numerical))} holds numbers, but the table seems to start at line "
            f"{head.line(end)}. Keep one table in a file, or pass over the lines above it with "
            f"{head.dialect.option('skip')} {head.line(end) - 1}."
        )


def _check_no_header(head: Head, end: int) -> None:
    """Refuse to take for a title what looks like names that do not fit the rows."""
    option = head.dialect.option
    for k in [k for k in range(end) if any(head.cells(k))][-3:]:
        names = max(readings(head, k), key=lambda names: bool(position_pairs(names)))
        terse = len(names) > 1 and all(is_word(name) and " " not in name for name in names)
        pairs, plain = position_pairs(names), not is_marker(head.records[k])
        misleading = any(plain or pair.geographic or pair.north < pair.east for pair in pairs)
        if misleading or (plain and terse and not head.spaced):
            raise ValueError(
                f"Line {head.line(k)} has {len(trimmed(names))} names, but the rows have "
                f"{head.width} cells. Quote the names and cells that hold the separator, or name "
                f"it with {option('separator')}. If that line is a title, give {option('header')} "
                "none."
            )


def _with_header(head: Head, top: int, names: list[str], first: int) -> Layout:
    """The rows start below the header and its units."""
    layout = _layout(head, names, top + 1)
    layout = replace(layout, header=range(head.line(top), layout.start))
    for k in range(top + 1, first):
        cells = next((cells for cells in readings(head, k) if len(cells) == len(names)), [])
        if gives_units(cells or head.cells(k), layout.numeric):
            layout = replace(layout, start=head.line(k + 1), units=layout.units or cells)
        elif any(head.cells(k)) and not is_marker(head.records[k]):
            break
    return layout


def find_layout(lines: list[str], dialect: Dialect) -> Layout:
    """From the first lines of a file, after those that the dialect skips."""
    if dialect.header is None and (listed := listed_names(lines)):
        count = len(listed)
        layout = find_layout(
            lines[2 + count :], replace(dialect, skip=dialect.skip + 2 + count, header=0)
        )
        header = range(dialect.skip + 2, dialect.skip + 3 + count)
        return replace(layout, names=listed, has_header=True, least=count, header=header)
    records = records_of(lines)
    separator = dialect.separator or find_separator(records)
    if separator is None:
        raise ValueError(f"Cannot tell its separator. Name it with {dialect.option('separator')}.")
    head = Head(records, separator, dialect)
    first = next(filter(head.is_row, range(bool(dialect.header), len(records))), len(records))
    if dialect.header:
        fits = filter(None, (fitted(head, names, first) for names in readings(head, 0)))
        return _with_header(head, 0, next(fits, trimmed(head.cells(0))), first)
    if dialect.header is None and (found := find_header(head, first)):
        _check_titles(head, found[0])
        return _with_header(head, *found, first)
    above = (k for k in reversed(range(first)) if any(head.cells(k)) and not is_marker(records[k]))
    start = min(takewhile(head.is_flawed_row, above), default=first)
    _check_titles(head, start)
    if dialect.header is None and start == first < len(records) and is_numbering(head, first):
        cells = trimmed(head.cells(first))
        names = [cell and name for cell, name in zip(cells, numbered(len(cells)), strict=True)]
        return replace(_with_header(head, first, names, first), has_header=False)
    if dialect.header is None:
        _check_no_header(head, start)
    return _layout(head, None, start)
