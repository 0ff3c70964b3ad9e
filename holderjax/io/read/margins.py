"""Rows of a table of samples that are no samples: totals, and words above or below the numbers."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.io.read.cells import flags
from holderjax.io.read.lines import is_word
from holderjax.io.read.numbers import is_amount
from holderjax.io.read.table import SAMPLED_ROWS, Table, as_floats

SUMMARY = (
    r"(grand |sub-?)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|count|"
    r"st(d|dev|d\.? dev)|summe|gesamt|mittelwert|moyenne|somme|promedio"
)
FEWEST_SUMMED = 5  # rows, before a last one that only happens to be their sum is unlikely


def _cells(table: Table, row: int, columns: list[int]) -> list[str]:
    return [table.columns[k][row].as_py() or "" for k in columns]


def _wordy_ends(table: Table, numeric: list[int]) -> list[int]:
    """Lines at the top or the bottom with words where numbers belong, and no number."""
    found = []
    for rows in (range(len(table)), reversed(range(len(table)))):
        for row in rows:
            cells = _cells(table, row, numeric)
            if any(map(is_amount, cells)) or not any(map(is_word, cells)) or row in found:
                break
            found.append(row)
    return found


def _roughly(cells: pa.Array) -> np.ndarray:
    """Good enough to see whether they add up, with NaN for anything else."""
    with suppress(pa.ArrowInvalid):
        return as_floats(cells)
    text = pc.replace_substring(cells, ",", ".")
    plain = pc.match_substring_regex(text, r"^-?\d+(\.\d*)?$")
    return as_floats(pc.if_else(plain, text, None))


def _sums_up(numbers: np.ndarray, row: int, rows: np.ndarray) -> bool:
    """Whether a row holds the sum or the mean of those `rows`, in half its columns or more."""
    if len(rows) < 2:
        return False
    own, sums = numbers[row], np.nansum(numbers[rows], axis=0)
    means = sums / np.maximum(np.isfinite(numbers[rows]).sum(0), 1)
    agrees = np.isclose(own, sums, 1e-3, 0) | np.isclose(own, means, 1e-3, 0)
    return agrees.any() and 2 * agrees.sum() >= np.isfinite(own).sum()


def _labelled_totals(table: Table, numeric: list[int]) -> list[int]:
    """A row called Total or Mean that adds up, or that ends the table under a label of its own."""
    labels = {}
    for k in (k for k in range(len(table.names)) if k not in numeric or k == 0):
        cells = table.columns[k]
        words = np.flatnonzero(~flags(pc.less(cells, ":")))  # digits and signs sort before that
        for row in words[
            flags(pc.match_substring_regex(cells.take(words), rf"(?i)\b({SUMMARY})\b"))
        ]:
            labels[int(row)] = cells[row].as_py()
    if not labels or 2 * len(labels) > len(table) + 2:
        return []
    end = len(table)
    while end - 1 in labels:
        end -= 1
    numbers = np.column_stack([_roughly(table.columns[k]) for k in numeric])
    plain, found = np.setdiff1d(np.arange(len(table)), list(labels)), [-1]
    earlier = {label for row, label in labels.items() if row < end}
    for row, label in sorted(labels.items()):
        section = plain[np.searchsorted(plain, found[-1]) : np.searchsorted(plain, row)]
        bare = re.fullmatch(rf"(?i)({SUMMARY})\W*(\(.*\))?", label)
        lone_name = re.match(r"(?i)max|min|count", label) and end == len(table) - 1
        closing = row >= end and bare and label not in earlier and not lone_name
        if closing or _sums_up(numbers, row, section):
            found.append(row)
    return found[1:]


def _ends_in_sum(cells: pa.Array) -> bool:
    *first, last = _roughly(pa.concat_arrays([cells[:SAMPLED_ROWS], cells[-1:]]))
    if (
        len(cells) > SAMPLED_ROWS
        and not np.nanmin([0, *first]) < 0
        and not last >= np.nansum(first)
    ):
        return False  # without reading it all
    numbers = _roughly(cells)
    return bool(numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1]), 1e-6, 0))


def without_margins(table: Table) -> Table:
    if table.separator is None:
        return table
    numeric = [k for k in range(len(table.names)) if table.is_numeric(k)]
    if not numeric or not len(table):
        return table
    table = table.without(_wordy_ends(table, numeric))
    table = table.without(_labelled_totals(table, numeric))
    if len(table) > FEWEST_SUMMED and len(numeric) > 1:  # a total with no label, or in any language
        summed = all(_ends_in_sum(table.columns[k]) for k in numeric)
        return table.without([len(table) - 1] * summed)
    return table
