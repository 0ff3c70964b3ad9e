"""Which separator a text file has.

CleverCSV names it. It knows nothing of aligned columns or decimal commas, so it is offered only the
separators that cut whole numbers out of the rows.
"""

import re
from collections.abc import Sequence

from holderjax.io.read.cells import GAPS, SPACES, cells_of
from holderjax.io.read.lines import holds_number, is_marker
from holderjax.io.read.numbers import is_number, is_text

NAMED = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": SPACES, "gaps": GAPS}
DELIMITERS = "\t;|,"
SAMPLED_LINES = 60
QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*"')


def _delimited(line: str, separator: str) -> bool:
    return separator in line and any(map(holds_number, cells_of(line, separator)[:50]))


def _spaced(line: str) -> bool:
    """Whether spaces part two numbers, and no delimiter touches one."""
    words = re.sub(r" *([\t;|,]) *", r"\1", QUOTED.sub("0", line)).split(" ")
    others = [word for word in words if not holds_number(word)]
    touched = any(re.search(r"\d[\t;|,]|[\t;|,][-+.]?\d", word) for word in others)
    return len(words) - len(others) > 1 and not touched


def _is_several_numbers(cell: str) -> bool:
    parts = re.split(r"[\s;|]+", cell)
    return len(parts) > 1 and all(map(is_number, parts))


def _offered(lines: Sequence[str]) -> dict[str, list[int]]:
    """Each possible separator, and the lines that are rows if it is the one."""
    digits = [k for k, line in enumerate(lines) if re.search(r"\d", line)]
    offered = {}
    for separator in DELIMITERS:
        own = [k for k in digits if _delimited(lines[k], separator)]
        # A comma in a title or a footnote does not recur in the lines around it.
        if own and 2 * len(own) > sum(k >= own[0] for k in digits):
            above = [line for line in lines[: own[0]] if line.strip()]
            if len(own) > 1 or len(digits) == 1 or any(separator in line for line in above):
                offered[separator] = own
    spaced = [k for k in digits if _spaced(lines[k])]
    if spaced and all(len(spaced) >= len(own) and spaced[-1] >= own[0] for own in offered.values()):
        offered[SPACES] = spaced
    if len(offered) > 1 and "," in offered:
        rows = (QUOTED.sub("", lines[k]) for k in offered[","])
        outside_numbers = [
            re.search(r"(?<!\d),|,(?!\d)|\d,\d+,\d|\.\d+,|,\d+\.\d", r) for r in rows
        ]
        if 2 * sum(map(bool, outside_numbers)) < len(outside_numbers):  # they are decimal marks
            del offered[","]
    return offered


def _tabs_only_pad(lines: Sequence[str], rows: Sequence[int]) -> bool:
    """Whether they align columns of numbers, as spaces would."""
    words = [lines[k].split() for k in rows]
    if len(set(map(len, words))) > 1 or any(is_text(word) for row in words for word in row):
        return False
    above = [line for line in lines[: rows[0]] if "\t" in line.strip()][-1:]
    cells = [cells_of(line.rstrip(" "), "\t") for line in (*above, *(lines[k] for k in rows))]
    if len(set(map(len, cells))) > 1:
        return True
    glued = (_is_several_numbers(cell) and not is_number(cell) for row in cells for cell in row)
    return not above and any(glued)


def _gaps_part_names(lines: Sequence[str]) -> bool:
    """Whether the columns are two spaces apart or more, and single spaces lie within names."""
    rows = [cells_of(QUOTED.sub("name", line), GAPS) for line in lines]
    numbers = max(sum(map(holds_number, row)) for row in rows)
    for row in rows:
        for parts in (cell.split() for cell in row if " " in cell and not holds_number(cell)):
            measured = any(holds_number(part) and not part.isdigit() for part in parts)
            if measured or all(map(is_number, parts)) or (is_number(parts[0]) and numbers < 3):
                return False
    spaces_within = any(" " in cell for row in rows for cell in row)
    return spaces_within and len(set(map(len, rows))) == 1 and len(rows[0]) > 1


def find_separator(records: Sequence[str]) -> str | None:
    """From the first lines of a file. None if they do not tell."""
    plain = [
        line for line in records[-10 * SAMPLED_LINES :] if line.strip() and not is_marker(line)
    ]
    lines = (plain or records)[-SAMPLED_LINES:]
    offered = _offered(lines)
    separator = next(iter(offered), SPACES)
    if len(offered) > 1:
        from clevercsv import Sniffer

        rows = sorted(set().union(*offered.values()))
        header = [line for line in lines[: rows[0]] if any(s in line for s in offered)][-1:]
        sample = "\n".join([*header, *(lines[k] for k in rows)])
        tidy = re.sub(r" *([\t;|,]) *|( ) +", r"\1\2", QUOTED.sub("name", sample))
        dialect = Sniffer().sniff(tidy, delimiters=list(offered))
        if dialect is None or dialect.delimiter not in offered:
            return None
        separator = dialect.delimiter
    if separator == "\t" and _tabs_only_pad(lines, offered["\t"]):
        return SPACES
    if separator == SPACES and SPACES in offered:
        rows_text = [lines[k] for k in offered[SPACES]]
        gapped = [line for line in rows_text if len(cells_of(line, GAPS)) > 1]
        return GAPS if 2 * len(gapped) > len(rows_text) and _gaps_part_names(gapped) else SPACES
    return separator
