"""Lines of delimited text, cut into cells."""

import csv
import itertools
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.io.layout import SPACES, Layout

COMMENT = r"^[ \t]*#([^\w/]|$)"  # not "#12" or "#N/A"
TEXT = pa.large_string()


def flags(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def _split_plain(text: str, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    lines = pc.split_pattern(pa.array([text], TEXT), "\n").values
    comments = np.zeros(len(lines), bool)
    if "#" in text:
        comments = flags(pc.match_substring_regex(lines, COMMENT))
    if separator == SPACES:
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        rows = pc.split_pattern(lines, separator)
    return rows, np.arange(len(lines) + 1), comments


def _split_quoted(
    text: str, following: Iterable[str], layout: Layout, first_line: int
) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """A quoted cell may hold line ends, and so may run on into the `following` lines."""
    separator, own = layout.separator, [line + "\n" for line in text.split("\n")]
    lines: Iterable[str] = itertools.chain(own, following)
    lines = ("#\n" if re.match(COMMENT, line) and '"' in line else line for line in lines)
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        if reader.line_num > starts[-1] + 1:
            swallowed = (line for cell in row for line in cell.split("\n")[1:])
            if any(line.count(separator) >= max(layout.width - 1, 2) for line in swallowed):
                raise ValueError(
                    f"A quote opens in line {first_line + starts[-1]} and takes in the rows below. "
                    "Close it, or remove it."
                )
        rows.append(row)
        starts.append(reader.line_num)
        if reader.line_num >= len(own):
            break
    comments = [start < len(own) and bool(re.match(COMMENT, own[start])) for start in starts[:-1]]
    return pa.array(rows, pa.list_(TEXT)), np.array(starts), np.array(comments, bool)


def split_cells(
    text: str, following: Iterable[str], layout: Layout, first_line: int
) -> tuple[list[pa.Array], np.ndarray, np.ndarray]:
    """Columns of stripped cells, the line of each row and of the next, and which are comments.

    Short rows are filled with empty cells. All that lies past `layout.width` is one more column.
    """
    text = text.removesuffix("\x1a").removesuffix("\n")
    if '"' in text:
        rows, starts, comments = _split_quoted(text, following, layout, first_line)
    else:
        rows, starts, comments = _split_plain(text, layout.separator)
    ends, cells = rows.offsets.to_numpy(), pc.utf8_trim_whitespace(rows.values)
    counts = np.diff(ends)
    cells = pa.concat_arrays([cells, pa.array([""], TEXT)])
    columns = [
        cells.take(np.where(k < counts, ends[:-1] + k, len(cells) - 1)) for k in range(layout.width)
    ]
    beyond = np.full(len(rows), len(cells) - 1)
    if counts.max() > layout.width:
        filled = np.r_[-1, np.flatnonzero(flags(pc.not_equal(cells, "")))]
        last = filled[np.searchsorted(filled, ends[1:]) - 1]
        beyond = np.where((last >= ends[:-1] + layout.width) & (last < ends[1:]), last, beyond)
    return [*columns, cells.take(beyond)], first_line + starts, comments
