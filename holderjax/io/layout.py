"""Where a table sits in delimited text: its separator, header and first row of data."""

import csv
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from holderjax.io.numbers import is_number, is_text

SPACES = " "
SEPARATORS = ("\t", ";", "|", ",", SPACES)  # on a tie, the first wins
COMMENT_MARKS = "#%"


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    start: int  # lines before the data
    width: int  # cells in the longest row seen
    titles: int  # lines of text above the table


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def find_layout(lines: list[str], is_known_name: Callable[[str], bool]) -> Layout:
    """Work out the layout from the first lines of a file."""
    commented = [line.lstrip()[:2].rstrip() in COMMENT_MARKS for line in lines]
    plain = [line for line, comment in zip(lines, commented, strict=True) if not comment]
    separator = max(SEPARATORS, key=lambda s: sum(_numbers(_cells(line, s)) for line in plain))
    rows = [_cells(line, separator) for line in lines]
    counts = Counter(count for count in map(_numbers, rows[::-1]) if count)
    if not counts:
        raise ValueError("There are no rows of numbers.")
    usual = counts.most_common(1)[0][0]

    def known(cells: list[str]) -> bool:
        return any(map(is_known_name, cells))

    first = next(
        (
            k
            for k, row in enumerate(rows)
            if _numbers(row) >= usual and not commented[k] and not known(row)
        ),
        None,
    )
    if first is None:
        first = next(k for k, row in enumerate(rows) if _numbers(row) >= usual)
    width = len(rows[first])

    # The header is the text above the data that fits it best; any other text there is a title.
    candidates = []
    for k, line in enumerate(lines[:first]):
        cells = _cells(line.lstrip(COMMENT_MARKS + " "), separator)
        words = sum(map(is_text, cells))
        fits = len(cells) == width
        if known(cells) and (fits or (words > 1 and separator != SPACES)):
            candidates.append((2 + fits, words, k, cells))
        elif words > _numbers(cells) and (fits if separator == SPACES else words > (width > 2)):
            prose = commented[k] and (separator == SPACES or not fits)
            candidates += [] if prose else [(fits, words, k, cells)]
    header: list[str] | None = None
    if candidates:
        *_, above, header = max(candidates)
        start = above + 1
    else:
        above = start = next(
            k for k, row in enumerate(rows) if 2 * _numbers(row) >= usual and not commented[k]
        )
    longest = max(
        len(row)
        for row, comment in zip(rows[start:], commented[start:], strict=True)
        if not comment
    )
    titles = sum(any(row) for row in rows[:above])
    return Layout(separator, header, start, max(longest, len(header or ())), titles)
