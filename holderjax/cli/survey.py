"""From a table to samples, saying what was read."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from holderjax import __version__
from holderjax.cli.options import MetricName, numbers
from holderjax.cli.report import say
from holderjax.engine.checks import AboutRows, RowError
from holderjax.engine.geometry import check_geometry
from holderjax.io.columns import Selection, matrix, select
from holderjax.io.output import distinct
from holderjax.io.table import Table

if TYPE_CHECKING:
    from holderjax.plot import Frame


@dataclass(frozen=True)
class Survey:
    """The usable rows of a table, and how to measure distance between them."""

    selection: Selection
    rows: np.ndarray
    points: np.ndarray
    values: np.ndarray
    beta: float
    metric: str
    scale: Any

    @property
    def summary(self) -> dict[str, Any]:
        table, _, value = self.selection
        return {
            "rows": len(table),
            "skipped": len(table) - len(self.rows),
            "coords": self.selection.coord_names,
            "value": table.names[value],
            "metric": self.metric,
            "beta": self.beta,
        }

    @property
    def names(self) -> list[str]:
        """Those of the coordinates, then that of the value."""
        table, coords, value = self.selection
        if table.has_header or len(coords) > 3:
            return [table.names[k] for k in (*coords, value)]
        return [*"xyz"[: len(coords)], "value"]

    @property
    def geographic(self) -> bool:
        return self.selection.geographic or self.metric == "great_circle"

    @property
    def attributes(self) -> dict[str, Any]:
        """How a result was made, for formats that can record it."""
        made = {
            "source": f"holderjax {__version__}",
            "metric": self.metric,
            "beta": self.beta,
        }
        return made if self.scale is None else made | {"scale": self.scale}

    def check_drawable(self, outputs: Sequence[Path]) -> None:
        if self.points.shape[1] != 2 and any(path.suffix.lower() == ".png" for path in outputs):
            raise ValueError(
                "A map needs two coordinates. Choose them with --coords, or write another format."
            )

    def frame(self) -> "Frame":
        from holderjax.plot import Frame

        return Frame(
            self.points,
            self.names,
            self.geographic,
            np.ones(2) * (1 if self.scale is None else self.scale),
        )


def _in_file(problem: AboutRows, table: Table, rows: np.ndarray) -> str:
    return problem.template.format(rows=table.where(rows[problem.rows]))


@contextmanager
def naming_lines(table: Table, rows: np.ndarray) -> Iterator[None]:
    """Report errors and warnings about `rows` of a table by their lines in its file."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        except RowError as error:
            raise ValueError(f"{table.path}: {_in_file(error, table, rows)}") from None
    for problem in (warning.message for warning in caught):
        text = _in_file(problem, table, rows) if isinstance(problem, AboutRows) else str(problem)
        say(f"  {text.replace('set scale', 'set --scale')}")


def describe(table: Table, columns: Sequence[int], data: np.ndarray, fate: str) -> np.ndarray:
    """Say what was read, and the `fate` of rows without finite numbers. Returns the other rows."""
    finite = np.isfinite(data).all(1)
    above = (
        f", below {table.titles} line{'s' * (table.titles > 1)} of title" if table.titles else ""
    )
    say(f"Read {len(table):,} rows from {table.path}{above}")
    for column, cells in zip(columns, data[finite].T, strict=True):
        if len(cells):
            say(f"  {table.names[column]}: {cells.min():.10g} to {cells.max():.10g}")
    if unused := [name for k, name in enumerate(table.names) if k not in columns]:
        say(f"  Not used: {', '.join(unused)}")
    if not finite.all():
        say(
            f"  {fate} {(~finite).sum():,} with a missing or infinite number: "
            f"{table.where(~finite)}"
        )
    return np.flatnonzero(finite)


def mention_renaming(table: Table, added: list[str]) -> None:
    if (names := distinct([*table.names, *added])[-len(added) :]) != added:
        say(f"  A name was taken, so the new columns are {', '.join(names)}")


def _scale(text: str | None, points: np.ndarray) -> Any:
    if text == "range":
        extent = np.ptp(points, axis=0)
        return 1 / np.where(extent > 0, extent, 1)
    factors = numbers(text, "--scale")
    return None if factors is None else np.squeeze(factors)


def load_survey(
    table: Table,
    coords: str | None,
    value: str | None,
    beta: float,
    metric: MetricName | None,
    scale: str | None,
) -> Survey:
    selection = select(
        table, [name.strip() for name in coords.split(",")] if coords else None, value
    )
    columns = [*selection.coords, selection.value]
    data = matrix(table, columns)
    rows = describe(table, columns, data, "Skipped")
    if not len(rows):
        raise ValueError(
            f"{table.path}: no row has all of {', '.join(table.names[k] for k in columns)}. Check "
            "--coords and --value."
        )
    points, values = data[rows, :-1], data[rows, -1]
    name = metric.value if metric else "great_circle" if selection.geographic else "euclidean"
    say(
        f"  Taking {table.names[selection.value]} over {', '.join(selection.coord_names)}: "
        f"{name}, beta {beta:g}"
    )
    factors = _scale(scale, points)
    with naming_lines(table, rows):
        check_geometry(points, None, beta, name, factors).check_domain(points, "points")
    return Survey(selection, rows, points, values, beta, name, factors)
