"""From a file to checked samples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.cli.options import Reading, numbers, words
from holderjax.cli.reading import Tally, dialect, naming_lines
from holderjax.cli.report import say
from holderjax.io.columns import Schema, select
from holderjax.io.reader import read_table
from holderjax.io.table import Table
from holderjax.learn.dataset import Dataset, checked_dataset


@dataclass(frozen=True)
class Survey:
    """The usable rows of a table, and how to measure distance between them."""

    table: Table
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


def load_survey(path: Path, options: Reading) -> Survey:
    table = read_table(path, dialect(options))
    selection = select(table, words(options.coords), options.value)
    schema, tally = selection.schema, Tally(table, [*selection.coords, selection.value])
    cells, finite = tally.take(table)
    tally.report("Skipped")
    if not finite.any():
        raise ValueError(
            f"{path}: no row has all of {', '.join([*schema.coords, schema.value])}. Check "
            "--coords and --value."
        )
    rows, points, values = np.flatnonzero(finite), cells[finite, :-1], cells[finite, -1]
    metric = str(options.metric or ("great_circle" if schema.geographic else "euclidean"))
    say(f"  Taking {schema.value} over {', '.join(schema.coords)}: {metric}, beta {options.beta:g}")
    with naming_lines(table, rows):
        scale = _scale(options.scale, points)
        data = checked_dataset(points, values, None, options.beta, metric, scale, False)
    return Survey(table, schema, rows, data)
