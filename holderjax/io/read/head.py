"""The first lines of a text file, and the shape of the rows among them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from holderjax.io.read.cells import COMMENT, GAPS, SPACES, cells_of
from holderjax.io.read.lines import PLACEHOLDER, at, holds_number, is_marker, is_word
from holderjax.io.read.table import Dialect

SAMPLED_ROWS = 100
RECORD = re.compile(r'(?:(?<![^\n\t ,;|])"(?:[^"]|"")*"(?![^\n\t ,;|])|[^\n])*\n')


def records_of(lines: Sequence[str]) -> list[str]:
    """The lines, joined where a quoted cell holds a line end."""
    return [record[:-1] for record in RECORD.findall("\n".join(lines) + "\n")]


def trimmed(cells: list[str]) -> list[str]:
    """Less the empty cells at the end."""
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _sample_rows(records: Sequence[str], separator: str) -> list[list[str]]:
    """The last lines with numbers in the columns where most of the numbers are, the usual first."""
    plain = [record for record in records if not is_marker(record)]
    # The rows themselves may all begin as markers do, with a path or a bound.
    for lines in (plain, [record for record in records if not re.match(COMMENT, record)]):
        rows = (cells_of(line, separator) for line in reversed(lines))
        if found := list(
            islice((row for row in rows if any(map(holds_number, row))), SAMPLED_ROWS)
        ):
            break
    if not found:
        raise ValueError("There are no rows of numbers.")
    held: Counter[int] = Counter()
    for cells in found:
        held[len(cells)] += sum(map(holds_number, cells)) ** 2  # titles hold a number or two
    length = held.most_common(1)[0][0]
    usual = [cells for cells in found if len(cells) == length]
    leading = [k for k, cell in enumerate(usual[0]) if holds_number(cell)][:2]
    if leading[0]:  # above the first usual row, a word and then numbers may be a title
        found = found[: max(k for k, cells in enumerate(found) if len(cells) == length)]
    others = [cells for cells in found if len(cells) != length and len(cells) > leading[-1]]
    return usual[::-1] + [cells for cells in others if all(map(holds_number, at(cells, leading)))]


class Head:
    def __init__(self, records: list[str], separator: str, dialect: Dialect) -> None:
        self.records, self.separator, self.dialect = records, separator, dialect
        self.spaced = separator in (SPACES, GAPS)
        self.rows = _sample_rows(records, separator)
        self.lengths = sorted(set(map(len, self.rows)))
        usual = [row for row in self.rows if len(row) == len(self.rows[0])]
        self.width = max(len(trimmed(row)) for row in usual)
        columns = [[row[k] for row in self.rows if k < len(row)] for k in range(self.lengths[-1])]
        numbers = [sum(map(holds_number, cells)) for cells in columns]
        self.text = {k for k, c in enumerate(columns) if sum(map(is_word, c)) > numbers[k]}
        # Between spaces, the rows may end in a name of several words. This is its first column.
        after_numbers = (k for k in sorted(self.text) if sum(map(bool, numbers[:k])) > 1)
        ends = (k for k in after_numbers if separator == SPACES and self._only_words_from(k))
        self.tail = next(ends, None)
        if self.tail is not None and len(self.lengths) > 1:
            self.text |= set(range(self.tail, len(columns)))
        self.numeric = [k for k in range(self.width) if numbers[k] and k not in self.text] or [0]

    def _only_words_from(self, column: int) -> bool:
        """Whole numbers may be among them, as in St 1."""
        measured = (
            any(holds_number(cell) and not cell.isdecimal() for cell in row[column:])
            for row in self.rows
        )
        return 2 * sum(measured) < len(self.rows)

    def cells(self, k: int) -> list[str]:
        return cells_of(self.records[k], self.separator)

    def line(self, k: int) -> int:
        """The line of the file on which record k starts."""
        return self.dialect.skip + k + 1 + sum(record.count("\n") for record in self.records[:k])

    def is_row(self, k: int) -> bool:
        """Whether it has numbers where the rows have them, and no word there."""
        own = at(cells := self.cells(k), self.numeric)
        if len(trimmed(cells)) > self.lengths[-1] and is_word(cells[0]):
            return False
        if len(own) < len(self.numeric) or re.match(r"\s*[#%>/!]+\s", self.records[k]):
            return False
        return sum(map(holds_number, own)) >= min(len(own), 2) and not any(map(is_word, own))

    def is_flawed_row(self, k: int) -> bool:
        """Whether it is more like a row with a gap or a mistake in it than like a title."""
        cells = self.cells(k)
        own = at(cells, self.numeric)
        if is_marker(self.records[k]) or not any(own) or len(trimmed(cells)) == 1 < self.width:
            return False
        words = sum(is_word(cell) and not PLACEHOLDER.fullmatch(cell) for cell in own)
        whole = len(own) == len(self.numeric) and not self.spaced
        return not words or sum(map(holds_number, own)) + whole > words
