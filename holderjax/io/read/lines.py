"""What a line of a text file looks like: numbers, units, a marker or a heading."""

import re
from collections.abc import Sequence

from holderjax.engine.names import UNITS
from holderjax.io.read.angles import is_angle
from holderjax.io.read.numbers import is_amount, is_number, is_text

MARKS = "#%>/!*"  # start comments in NumPy's, MATLAB's, GMT's, Geosoft's and instruments' files
MARKED = re.compile(r"\s*(#([^\w/]|$)|[%>/!]+(\s|$)|//|[%/!>]-?[A-Za-z]|\* *[A-Za-z])")
SEGMENT = re.compile(r"(?i)\s*(line|tie|flight|track|trend|base|profile|segment)\s+[\w.:-]+\s*")
RULER = re.compile(r"[\W_]*[-=_~*]{3}[\W_]*")
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
PLACEHOLDER = re.compile(
    r"(?i)tb[acd]|to ?do|to be .*|n[./]?[dmr]\.?|bdl|unk(nown)?|pending|missing|lost|void|error|"
    r"no(t| ) ?\w+|x{2,}|\?+"
)
UNIT = re.compile(
    rf"(?i)({'|'.join(UNITS)})([ ._].*|[nsewcf])?|[(\[<{{].*[)\]>}}]|.*[°%‰µμ²³^].*|"
    r"[a-z]{1,4}/\w+|s|sec|seconds|min|h|hr|days|yr|years|[mk]?g|oz|lb|pp[mbt]|[hkm]?pa|[md]?bar|mgal|nt|psu|hz|"
    r"celsius|kelvin|percent|units?:?|utc|"
    r"u?int(eger|\d*)|float\d*|real|double|numeric|number|string|text|char|\d+[snd]|[fie]\d+\.\d+"
)


def holds_number(cell: str) -> bool:
    return is_number(cell) or is_angle(cell)


def is_word(cell: str) -> bool:
    """Not a number, nor an attempt at one such as <5 or 3x, nor a gap."""
    return is_text(cell) and not is_amount(cell) and not is_angle(cell)


def is_marker(line: str) -> bool:
    """A comment, a ruler, or the start of a survey line."""
    return bool(MARKED.match(line) or SEGMENT.fullmatch(line) or RULER.fullmatch(line))


def at(cells: Sequence[str], columns: Sequence[int]) -> list[str]:
    return [cells[k] for k in columns if k < len(cells)]


def gives_units(cells: Sequence[str], numeric: Sequence[int]) -> bool:
    """Whether it has units, types or widths where the rows have numbers."""
    own = at(cells, numeric)
    if not own or any(PLACEHOLDER.fullmatch(cell.strip("()[]<>")) for cell in own):
        return False
    numbered = any(holds_number(cell) and cell != "1" for cell in own)
    has_id = numeric[0] > 0 and re.search(r"\d", cells[0]) and not UNIT.fullmatch(cells[0])
    return any(map(UNIT.fullmatch, own)) and not (numbered or has_id)


def is_note(cells: Sequence[str], numeric: Sequence[int], width: int) -> bool:
    """Whether a line among the rows is something else. If it may be a row, it is not a note."""
    own, filled = at(cells, numeric), [cell for cell in cells if cell]
    full = len(cells) > numeric[-1] and not any(cells[width:])
    numbers = sum(map(holds_number, own))
    if full and numbers and not any(map(is_text, own)):
        return False
    if is_amount(filled[0]) or SPREADSHEET_ERROR.fullmatch(filled[0]):
        return False
    if is_marker(" ".join(filled)) or (filled[0][0] in MARKS and is_text(filled[0])):
        return True
    if any(map(PLACEHOLDER.fullmatch, own)) or not is_word(filled[0]):
        return False
    if numeric[0] == 0:  # so a word stands where a number should
        if full and len(numeric) == 2 and " " not in filled[0]:
            return False  # a place with one word for it, and a gap
        return len(filled) == 1 < len(numeric) or (not full and 2 * numbers <= len(filled))
    return not (full or numbers)
