"""`holderjax slopes`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from holderjax import __version__, residuals, smoothness
from holderjax.cli.models import map_context
from holderjax.cli.options import Slopes
from holderjax.cli.outputs import figure_file, writing, wrote
from holderjax.cli.reading import mention_renaming, naming_lines
from holderjax.cli.report import conclude, working
from holderjax.cli.survey import Survey, load_survey
from holderjax.io.annotated import annotated_file
from holderjax.io.output import TABLES, check_outputs


def _listing(survey: Survey, chosen: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    """Rows are counted from 1, below the header."""
    table = survey.table
    where = {"row": survey.rows + 1} | (
        {"line": table.places[survey.rows]} if table.noun == "line" else {}
    )
    return pd.DataFrame(
        {
            name: cells[chosen]
            for name, cells in (where | {"value": survey.data.values} | columns).items()
        }
    )


def run(options: Slopes) -> None:
    outputs, beta, top = options.outputs or [], options.beta, options.top
    check_outputs(outputs, [options.samples], TABLES)
    survey = load_survey(options.samples, options)
    table, points, values = survey.table, survey.data.points, survey.data.values
    metric, scale = survey.data.geometry.metric, survey.data.geometry.scale
    with naming_lines(table, survey.rows), working("Finding slopes and neighbours"):
        found = smoothness(points, values, **survey.data.geometry.options)
        residual = residuals(points, values, metric, scale=scale)
    neighbour = np.where(found.steepest < 0, 0, survey.rows[found.steepest] + 1)

    # A row that repeats an earlier one is not listed again.
    distinct = np.flatnonzero(~pd.DataFrame(np.column_stack([points, values])).duplicated())

    def largest(sizes: np.ndarray) -> np.ndarray:
        order = distinct[np.argsort(-sizes[distinct], kind="stable")[:top]]
        return order[sizes[order] > 0]

    suspects = largest(np.abs(residual))
    lists = {
        "steepest": _listing(
            survey,
            largest(found.pointwise),
            slope=found.pointwise,
            neighbour=neighbour,
            neighbour_value=values[found.steepest],
        ),
        "suspects": _listing(
            survey, suspects, neighbours_median=values - residual, residual=residual
        ),
    }

    added: dict[str, Any] = {}
    for name, cells in (
        ("slope", found.pointwise),
        ("neighbour", neighbour),
        ("residual", residual),
    ):
        added[name] = np.full(len(table), 0 if name == "neighbour" else np.nan, cells.dtype)
        added[name][survey.rows] = cells
    if outputs:
        mention_renaming(table, list(added))
    provenance = {"source": f"holderjax {__version__}", "metric": metric, "beta": beta}
    provenance |= {"scale": scale.ravel().tolist()} if options.scale else {}

    def draw(plot: Any, axes: list[Any], _: Any) -> None:
        context = map_context(survey)
        if points.shape[1] != 2:  # the first two coordinates, or the only one and the value
            context = {"labels": survey.schema.labels}
        places = np.column_stack([points, values])[:, :2]
        plot.slopes(axes[0], places, found.pointwise, suspects, **context)
        plot.tail(axes[1], found)

    def opener(path: Path) -> Any:
        if path.suffix == ".png":
            return figure_file(path, provenance, draw, panels=2)
        return annotated_file(path, table, survey.columns, list(added), provenance)

    with writing(outputs, opener) as write:
        write(table, list(added.values()))

    averages = {"mean": float(found.mean), "weak": float(found.weak), "max": float(found.max)}
    unit = "km" if metric == "great_circle" and scale == 1 else "unit of distance"
    titles = (
        "Steepest samples, with the row that each disagrees with",
        "Suspects, by their residual from the median of their neighbours",
    )
    text = [
        f"Slope of {survey.schema.labels[-1]} per {unit}{f' ^ {beta:g}' * (beta != 1)}: "
        + ", ".join(f"{k} {v:.6g}" for k, v in averages.items())
    ]
    for title, listing in zip(titles, lists.values(), strict=True):
        if len(listing):
            text.append(f"{title}\n{listing.to_string(index=False, float_format='{:.6g}'.format)}")
    if outputs:
        text.append(wrote(outputs))
    records = {name: listing.to_dict("records") for name, listing in lists.items()}
    conclude(
        "\n\n".join(text),
        survey.summary | averages | records | {"outputs": list(map(str, outputs))},
        options.as_json,
    )
