"""Saying what was read, and naming lines of a file in errors."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from holderjax.cli.options import Reading
from holderjax.cli.report import say
from holderjax.engine.checks import ROWS_NAMED, AboutRows, RowError, name_rows
from holderjax.io.columns import matrix
from holderjax.io.output import distinct
from holderjax.io.reader import Dialect
from holderjax.io.table import Table

SENTINELS = (-99999, -32768, -9999, -999.25, -999, -99, 9999, 99999)


def dialect(options: Reading) -> Dialect:
    return Dialect(options.decimal, options.encoding, tuple(options.nodata or ()))


def _in_file(problem: AboutRows, table: Table, rows: np.ndarray) -> str:
    return problem.template.format(rows=table.where(rows[problem.rows]))


@contextmanager
def naming_lines(table: Table, rows: np.ndarray | None = None) -> Iterator[None]:
    """Report errors and warnings about `rows` of a table by their lines in its file."""
    rows = np.arange(len(table)) if rows is None else rows
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        except RowError as error:
            raise ValueError(f"{table.path}: {_in_file(error, table, rows)}") from None
    problems = (warning.message for warning in caught)
    texts = (_in_file(p, table, rows) if isinstance(p, AboutRows) else str(p) for p in problems)
    for text in dict.fromkeys(texts):
        say(f"  {text.replace('set scale', 'set --scale')}")


class Lines:
    """A count of lines, and the first few."""

    def __init__(self) -> None:
        self.count, self.first = 0, np.zeros(0, int)

    def add(self, lines: np.ndarray) -> None:
        self.count, self.first = self.count + len(lines), np.r_[self.first, lines][:ROWS_NAMED]


class Tally:
    """What has been read of some columns of a table, over all its runs."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.table, self.columns = table, columns
        self.rows, self.incomplete, self.notes = 0, Lines(), Lines()
        self.low, self.high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)

    def take(self, run: Table) -> tuple[np.ndarray, np.ndarray]:
        """The columns as numbers, and which rows have them all."""
        data = matrix(run, self.columns)
        finite = np.isfinite(data).all(1)
        self.rows += len(run)
        self.incomplete.add(run.places[~finite])
        self.notes.add(run.notes)
        for k, cells in enumerate(data.T):
            self.low[k] = cells.min(initial=self.low[k], where=finite)
            self.high[k] = cells.max(initial=self.high[k], where=finite)
        return data, finite

    def report(self, fate: str) -> None:
        """`fate` is that of the rows without finite numbers."""
        table, titles = self.table, self.table.titles
        above = f", below {titles} line{'s' * (titles > 1)} of title" if titles else ""
        say(f"Read {self.rows:,} rows from {table.path}{above}")
        for column, low, high in zip(self.columns, self.low, self.high, strict=True):
            if low <= high:
                odd = [end for end in (low, high) if end in SENTINELS or abs(end) >= 1e30]
                hint = f" (if {odd[0]:.10g} means no data, say so with --nodata)" if odd else ""
                say(f"  {table.names[column]}: {low:.10g} to {high:.10g}{hint}")
        if unused := [name for k, name in enumerate(table.names) if k not in self.columns]:
            say(f"  Not used: {', '.join(unused)}")
        for lines, what in (
            (self.notes, "Passed over {:,} with comments or notes"),
            (self.incomplete, fate + " {:,} with a missing or infinite number"),
        ):
            if lines.count:
                where = name_rows(lines.first, table.noun, lines.count)
                say(f"  {what.format(lines.count)}: {where}")


def mention_renaming(table: Table, added: list[str]) -> None:
    if (names := distinct([*table.names, *added])[-len(added) :]) != added:
        say(f"  A name was taken, so the new columns are {', '.join(names)}")
