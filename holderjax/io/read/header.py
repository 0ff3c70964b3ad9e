"""Which line of a text file names its columns. docs/input.md states these rules for users."""

import re
from collections.abc import Sequence

from holderjax.engine.names import position_pairs
from holderjax.io.read.cells import GAPS, SPACES, cells_of
from holderjax.io.read.head import Head, trimmed
from holderjax.io.read.lines import MARKS, PLACEHOLDER, at, gives_units, is_marker, is_word
from holderjax.io.read.numbers import is_missing, is_number

SENTENCE = re.compile(r"[A-Z][a-z]+( [a-z]{2,})+|.*[a-z]{4}[.:]")
NAME_AND_UNIT = re.compile(r'"[^"]*"|\S+(?: *[(\[][^)\]]*[)\]])?')


def listed_names(lines: Sequence[str]) -> list[str] | None:
    """In a Geo-EAS file: a title, the number of columns, and then one name on each line."""
    count = re.fullmatch(r"\s*(\d{1,3})(\s.*)?", lines[1]) if len(lines) > 3 else None
    width = int(count[1]) if count else 0
    names = [" ".join(line.split()) for line in lines[2 : 2 + width]]
    first = re.split(r"[\s,]+", lines[2 + width].strip()) if 2 + width < len(lines) else []
    named = all(name and is_word(name.split()[0]) for name in names)
    return names if width and named and len(first) == width and is_number(first[0]) else None


def readings(head: Head, k: int) -> list[list[str]]:
    """A line as names. A person may have typed it as a comment, or with another separator."""
    line = re.sub(rf"^\s*[{MARKS}]+(?![,;|\t])\s*(\w+: +)?", "", head.records[k])
    typed = [name.strip('"') for name in NAME_AND_UNIT.findall(line)]
    if head.spaced:
        own, other = [cells_of(line, GAPS), typed, cells_of(line, SPACES)], cells_of(line, ",")
        return [other, *own] if position_pairs(other) else own
    own = [cells_of(line, head.separator), head.cells(k)]
    return [*own, typed] if len(own[0]) == 1 and position_pairs(typed) else own


def _has_row_labels(head: Head, first: int) -> bool:
    """As R writes them, under no name: all different, and quoted, or words, or counting."""
    labels = [row[0] for row in head.rows]
    fractional = any(is_number(label) and not label.isdecimal() for label in labels)
    if len(set(labels)) < len(labels) or (fractional and 0 not in head.text):
        return False
    if 0 in head.text or "".join(head.records[first : first + 1]).lstrip().startswith('"'):
        return True
    numbers = [int(label) for label in labels if label.isdecimal()]
    rising = len(numbers) == len(labels) and numbers == sorted(numbers)
    return rising and (len(numbers) >= 10 or numbers[-1] - numbers[0] == len(numbers) - 1)


def fitted(head: Head, names: list[str], first: int) -> list[str] | None:
    """A name for each column, if there are as many names as the rows have cells."""
    count = len(trimmed(names))
    if count <= head.width <= len(names):
        return names[: head.width]
    if head.width < count <= head.lengths[-1]:
        return names[:count]
    if head.tail is not None and count < head.width and count >= head.tail + (head.tail <= 3):
        return names  # the last column's text has spaces in it
    if count == head.width - 1 and count > 1 and _has_row_labels(head, first):
        return ["", *names[:count]]
    return None


def _names_on(head: Head, k: int, first: int) -> list[str] | None:
    """If the line fits the rows, and has words where they have numbers."""
    for names in filter(None, (fitted(head, reading, first) for reading in readings(head, k))):
        own = at(names, head.numeric)
        words = {cell for cell in own if is_word(cell) and re.search(r"[^\W_]", cell)}
        if all(map(PLACEHOLDER.fullmatch, words)):
            continue
        # A name can be a year, if enough of the others show that this is no row.
        only_words = all(is_word(cell) or is_missing(cell) for cell in own)
        if only_words or position_pairs(names) or (len(words) > 1 and not head.spaced):
            return names
    return None


def find_header(head: Head, first: int) -> tuple[int, list[str]] | None:
    """Of the lines above the `first` row that fit it, the nearest that names a position.

    Without one, it is the top line of the lowest group of them, since units come second.
    """
    fitting = {k: names for k in reversed(range(first)) if (names := _names_on(head, k, first))}
    units = {k for k, names in fitting.items() if gives_units(names, head.numeric)}
    for k, names in fitting.items():
        if position_pairs(names) and not (k in units and k - 1 in fitting and _in_degrees(names)):
            return k, names
    prose = [k for k in range(first) if any(head.cells(k)) and not is_marker(head.records[k])]
    lines = [k for k in fitting if k in prose] or ([] if head.spaced else list(fitting))
    if not lines:
        return None
    # A sentence can fit by chance, between spaces above all. Then it must be next to the rows.
    chance = head.spaced or any(len(name.split()) > 2 for name in fitting[lines[0]])
    if chance and any(k > lines[0] and not head.is_flawed_row(k) for k in prose):
        return None
    top = lines[0]
    for k in lines[1:]:
        next_above = not any(k < other < top for other in prose)
        whole = all(at(fitting[k], head.numeric)) and not SENTENCE.fullmatch(
            head.records[k].strip()
        )
        alike = len(fitting[k]) == len(fitting[top])
        if alike and ((next_above and top in units) or (k == top - 1 and whole)):
            top = k
    return top, fitting[top]


def _in_degrees(names: list[str]) -> bool:
    """Whether what seems to name a position is the units `degrees_east` and `degrees_north`."""
    return all(names[k].lower().startswith("deg") for k in position_pairs(names)[0][:2])


def is_numbering(head: Head, first: int) -> bool:
    """Whether the first row is the 0,1,2 that pandas writes above columns without names."""
    cells = trimmed(head.cells(first))
    indexed = cells[0] == ""
    rows = [row for row in head.rows if trimmed(row) != cells and len(row) >= len(cells)]
    if (
        cells[indexed:] != [str(k) for k in range(len(cells) - indexed)]
        or len(cells) < 2
        or not rows
    ):
        return False
    fractional = any(all(re.search(r"\d[.,]\d", row[k]) for row in rows) for k in range(len(cells)))
    along = [0, *(float(row[0]) for row in rows if re.fullmatch(r"\d+\.?\d*", row[0]))]
    curve = len(cells) == 2 and len(along) > len(rows) and along == sorted(set(along))
    if indexed or (fractional and not curve):
        return True
    option, line = head.dialect.option("header"), head.line(first)
    raise ValueError(
        f"Line {line} could be a row, or the column numbers that pandas writes as a header. Say "
        f"which, with {option} none or {option} {line}."
    )
