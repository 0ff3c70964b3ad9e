"""From a file to checked samples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.cli.options import Reading, numbers, words
from holderjax.cli.reading import Tally, naming_lines, sample_dialect
from holderjax.cli.report import say
from holderjax.engine.names import geographic_pairs, meaning
from holderjax.io.crs import could_be_degrees
from holderjax.io.read.columns import Columns, Schema
from holderjax.io.read.fills import refuse_fills
from holderjax.io.read.geometry import is_geographic_crs
from holderjax.io.read.margins import without_margins
from holderjax.io.read.reader import read_table
from holderjax.io.read.selection import select
from holderjax.io.read.table import Table
from holderjax.learn.dataset import Dataset, checked_dataset


@dataclass(frozen=True)
class Survey:
    """The usable rows of a table, and how to measure distance between them."""

    table: Table
    columns: Columns
    schema: Schema
    rows: np.ndarray
    data: Dataset

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self.table),
            "skipped": len(self.table) - len(self.rows),
            "coords": self.schema.coords,
            "value": self.schema.value,
            "metric": self.data.geometry.metric,
            "beta": self.data.geometry.beta,
        }

    @property
    def has_features(self) -> bool:
        """The coordinates have units of their own, and the user has not said how to weigh them."""
        geometry = self.data.geometry
        given = geometry.metric == "great_circle" or np.any(geometry.scale != 1)
        return not (self.schema.spatial or given)


def _scale(text: str | None, points: np.ndarray) -> Any:
    if text == "range":
        extent = np.ptp(points, axis=0)
        return 1 / np.where(extent > 0, extent, 1)
    factors = numbers(text, "--scale")
    return None if factors is None else np.squeeze(factors)


def _check_comparable(schema: Schema, options: Reading) -> None:
    """Places whose axes are in different units have no distance until the user gives one."""
    if not schema.spatial or options.metric or options.scale:
        return
    names = ", ".join(schema.coords)
    if len(schema.coords) > 2 and geographic_pairs(schema.meant):
        raise ValueError(
            f"The coordinates would be {names}, but degrees and heights have no common distance. "
            f"Use --coords {','.join(schema.coords[:2])} for a surface on the globe, or weigh the "
            "axes with --metric euclidean and --scale."
        )
    if len(units := {meaning(name).unit for name in schema.meant} - {None}) > 1:
        listed = ", ".join(sorted(map(str, units)))
        raise ValueError(
            f"The coordinates {names} are in different units ({listed}). "
            "Convert them, or weigh the axes with --scale."
        )


def _one_value(options: Reading) -> str | None:
    values = list(dict.fromkeys(options.value or ()))
    if len(values) > 1:
        raise ValueError(
            f"--value takes one column, but got {' and '.join(values)}. Run the command for each."
        )
    return next(iter(values), None)


def load_survey(path: Path, options: Reading, crs: str | None = None) -> Survey:
    """A geographic `crs` makes any two coordinates a longitude and a latitude."""
    table = without_margins(read_table(path, sample_dialect(options)))
    on_sphere = options.metric == "great_circle" or (not options.metric and is_geographic_crs(crs))
    columns, schema = select(table, words(options.coords), _one_value(options), on_sphere)
    _check_comparable(schema, options)
    tally = Tally(table, columns)
    cells, finite = tally.take(table)
    for column, numbers_read in zip(columns.used, cells.T, strict=True):
        usable = np.where(finite, numbers_read, np.nan)
        refuse_fills(usable, table, columns.names[column], column == columns.value)
    tally.report("Skipped")
    if not finite.any():
        raise ValueError(
            f"{path}: no row has all of {', '.join([*schema.coords, schema.value])}. Check "
            "--coords and --value."
        )
    rows, points, values = np.flatnonzero(finite), cells[finite, :-1], cells[finite, -1]
    # Metres under a geographic CRS are left flat here, for the grid to refuse with its reason.
    degrees = on_sphere and points.shape[1] == 2 and could_be_degrees(points)
    metric = str(
        options.metric or ("great_circle" if schema.geographic or degrees else "euclidean")
    )
    if metric != "great_circle" and not (options.metric and len(schema.coords) == 2):
        for k in (
            columns.coords.index(k) for k, role in columns.roles.items() if role == "longitude"
        ):
            if points[:, k].min() < 0 and points[:, k].max() > 180:  # in two conventions
                points[:, k] %= 360
    say(f"  Taking {schema.value} over {', '.join(schema.coords)}: {metric}, beta {options.beta:g}")
    with naming_lines(table, rows):
        scale = _scale(options.scale, points)
        data = checked_dataset(points, values, None, options.beta, metric, scale, False)
    return Survey(table, columns, schema, rows, data)
