"""Saying what was read, and naming lines of a file in errors."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from holderjax.cli.options import SEPARATORS, Querying, Reading
from holderjax.cli.report import say
from holderjax.engine.checks import ROWS_NAMED, AboutRows, RowError, name_rows
from holderjax.io.output import distinct
from holderjax.io.read.columns import Columns
from holderjax.io.read.separator import NAMED
from holderjax.io.read.table import Dialect, Table


def _dialect(
    options: Reading, prefix: str, separator: str | None, header: str | None, skip: int
) -> Dialect:
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , but is {options.decimal!r}.")
    if separator is not None:
        separator = (NAMED | {"\\t": "\t"}).get(separator.lower(), separator)
        if separator not in NAMED.values() and not re.fullmatch(r'[^\w"\n.+-]', separator):
            raise ValueError(f"{prefix}separator must be {SEPARATORS}")
    if header is not None and not re.fullmatch(r"(?i)none|[1-9]\d*", header):
        raise ValueError(f"{prefix}header must be the number of a line, from 1, or none.")
    line = None if header is None else int(header) if header.isdecimal() else 0
    if line and line <= skip:
        raise ValueError(
            f"{prefix}header counts from the top of the file, so it must exceed {prefix}skip."
        )
    nodata = tuple(options.nodata or ())
    return Dialect(options.decimal, options.encoding, nodata, separator, line, skip, prefix)


def sample_dialect(options: Reading) -> Dialect:
    return _dialect(options, "--", options.separator, options.header, options.skip)


def query_dialect(options: Reading, queries: Querying) -> Dialect:
    own = queries.query_separator, queries.query_header, queries.query_skip
    return _dialect(options, "--query-", *own)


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

    def __init__(self, table: Table, columns: Columns) -> None:
        self.table, self.columns, count = table, columns, len(columns.used)
        self.rows, self.incomplete, self.passed = 0, Lines(), Lines()
        self.low, self.high = np.full(count, np.inf), np.full(count, -np.inf)

    def take(self, run: Table) -> tuple[np.ndarray, np.ndarray]:
        """The columns as numbers, and which rows have them all."""
        data = self.columns.read(run)
        finite = np.isfinite(data).all(1)
        self.rows += len(run)
        self.incomplete.add(run.places[~finite])
        self.passed.add(run.passed)
        for k, cells in enumerate(data.T):
            self.low[k] = cells.min(initial=self.low[k], where=finite)
            self.high[k] = cells.max(initial=self.high[k], where=finite)
        return data, finite

    def report(self, fate: str) -> None:
        """`fate` is that of the rows without finite numbers."""
        table, names, used = self.table, self.columns.names, self.columns.used
        say(f"Read {self.rows:,} rows from {table.path}")
        for column, low, high in zip(used, self.low, self.high, strict=True):
            if low <= high:
                say(f"  {names[column]}: {low:.10g} to {high:.10g}")
        taken = [*used, self.columns.geometry]
        if unused := [name for k, name in enumerate(table.names) if name and k not in taken]:
            say(f"  Not used: {', '.join(unused)}")
        for lines, what in (
            (self.passed, "Passed over {:,} with titles, units, notes or totals"),
            (self.incomplete, fate + " {:,} with a missing or infinite number"),
        ):
            if lines.count:
                where = name_rows(lines.first, table.noun, lines.count)
                say(f"  {what.format(lines.count)}: {where}")


def mention_renaming(table: Table, added: list[str]) -> None:
    if (names := distinct([*table.names, *added])[-len(added) :]) != added:
        say(f"  A name was taken, so the new columns are {', '.join(names)}")
