"""Lines of delimited text, cut into cells."""

import csv
import itertools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPACES, GAPS = " ", "  "  # as separators: any run of blanks, and one of two or more
GAP = r"[ \t]{2,}|\t"
COMMENT = r"^[ \t]*#([^\w/]|$)"  # not "#12" or "#N/A"
TEXT = pa.large_string()

csv.field_size_limit(2**31 - 1)  # a cell can hold a polygon


class Cut(NamedTuple):
    """Some lines as rows. A short row is filled with empty cells."""

    columns: list[pa.Array]
    counts: np.ndarray  # of each row's cells
    overlong: np.ndarray  # something is written beyond the columns
    rows: pa.Array  # lists of all the cells, not stripped
    lines: np.ndarray  # where each row starts, and then where the next would


def flags(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == GAPS:
        lines, separator = (re.sub(GAP, "\t", line.strip()) + "\n" for line in lines), "\t"
    elif separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def cells_of(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(_reader([line.replace("\n", " ")], separator), [])]


def _split_plain(text: str, separator: str, most: int | None) -> pa.Array:
    lines = pc.split_pattern(pa.array([text], TEXT), "\n").values
    if separator == SPACES:
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines), max_splits=most)
    if separator == GAPS:
        return pc.split_pattern_regex(pc.ascii_trim_whitespace(lines), GAP)
    return pc.split_pattern(lines, separator)


def _split_simple(text: str, separator: str, most: int | None) -> pa.Array | None:
    """Lists of cells, unless a quote hides a separator, a line end or another quote."""
    rows = _split_plain(text, separator, most)
    if '"' not in text:
        return rows
    cells = pc.ascii_trim_whitespace(rows.values)
    quoted = pc.and_(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))
    if 2 * pc.and_(quoted, pc.not_equal(cells, '"')).true_count != text.count('"'):
        return None
    return type(rows).from_arrays(rows.offsets, pc.ascii_trim(cells, '"'))


def _split_quoted(
    text: str, following: Iterable[str], separator: str, width: int, first_line: int
) -> tuple[list[list[str]], list[int]]:
    """The rows, and the lines before each. A quoted cell may run on into the `following` lines."""
    own = [line + "\n" for line in text.split("\n")]
    lines: Iterable[str] = itertools.chain(own, following)
    rows, starts = [], [0]
    if "#" in text:  # a quote in a comment opens nothing, but a line of a cell is no comment
        lines = (
            "#\n" if number == starts[-1] and re.match(COMMENT, line) else line
            for number, line in enumerate(lines)
        )
    reader = _reader(lines, separator)
    for row in reader:
        if reader.line_num > starts[-1] + 1:
            swallowed = (line for cell in row for line in cell.split("\n")[1:])
            shaped = (line for line in swallowed if line.count(separator) >= max(width - 1, 1))
            if any(re.search(rf"\d{re.escape(separator)} *[-+.\d]", line) for line in shaped):
                raise ValueError(
                    f"A quote opens in line {first_line + starts[-1]} and takes in the rows below. "
                    "Close it, or remove it."
                )
        rows.append(row)
        starts.append(reader.line_num)
        if reader.line_num >= len(own):
            break
    return rows, starts


def cut(
    text: str, following: Iterable[str], first_line: int, separator: str, width: int, tail: bool
) -> Cut:
    """With a `tail`, the last of the `width` columns takes the rest of the line."""
    text = text.removesuffix("\x1a").removesuffix("\n")
    rows, most = None, width - 1 if tail else None
    if _split_simple(text[: text.rfind("\n", 0, 2**14) + 1], separator, most) is not None:
        rows = _split_simple(text, separator, most)  # which the first lines give hope for
    if rows is not None:
        starts = np.arange(len(rows) + 1)
    else:
        found, before = _split_quoted(text, following, separator, width, first_line)
        if tail:
            found = [[*row[:most], " ".join(row[most:])][: len(row)] for row in found]
        rows, starts = pa.array(found, pa.list_(TEXT)), np.array(before)
    offsets, cells = rows.offsets.to_numpy(), rows.values
    blanks = (blank in text for blank in " \t" if blank != separator)
    if '"' in text or not text.isascii() or (separator != SPACES and any(blanks)):
        cells = pc.utf8_trim_whitespace(cells)
    counts, overlong = np.diff(offsets), np.zeros(len(rows), bool)
    if counts.min() < width:
        cells = pa.concat_arrays([cells, pa.array([""], TEXT)])
    columns = [
        cells.take(np.where(k < counts, offsets[:-1] + k, len(cells) - 1)) for k in range(width)
    ]
    if counts.max() > width:
        filled = np.r_[0, np.cumsum(flags(pc.not_equal(cells, "")))]
        overlong = filled[offsets[1:]] > filled[np.minimum(offsets[:-1] + width, offsets[1:])]
    return Cut(columns, counts, overlong, rows, first_line + starts)
