"""`holderjax slopes`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from typer import Option

from holderjax import Smoothness, residuals, smoothness
from holderjax.cli import options
from holderjax.cli.report import conclude, working
from holderjax.cli.survey import Survey, load_survey, mention_renaming, naming_lines
from holderjax.io.annotated import write_annotated
from holderjax.io.atomic import atomically
from holderjax.io.output import check_output
from holderjax.io.table import read_table


def _listing(survey: Survey, chosen: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    """Rows are counted from 1, below the header."""
    table = survey.selection.table
    where = {"row": survey.rows + 1} | (
        {"line": table.places[survey.rows]} if table.noun == "line" else {}
    )
    return pd.DataFrame(
        {
            name: cells[chosen]
            for name, cells in (where | {"value": survey.values} | columns).items()
        }
    )


def _draw(survey: Survey, found: Smoothness, suspects: np.ndarray, path: Path) -> None:
    from holderjax import plot

    figure, (left, right) = plot.new_figure(2)
    if survey.points.shape[1] == 2:
        frame = survey.frame()
    else:  # the first two coordinates, or the only one and the value
        frame = plot.Frame(np.column_stack([survey.points, survey.values])[:, :2], survey.names)
    plot.draw_slopes(left, frame, found.pointwise, suspects)
    plot.draw_tail(right, found.pointwise, found.mean, found.weak)
    plot.save(figure, path)


def slopes(
    samples: options.SamplesFile,
    outputs: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            help="A table (.csv, .nc, .npy) or a figure (.png). Repeat it for several.",
        ),
    ] = None,
    top: Annotated[int, Option(min=1, help="How many steep samples and suspects to list.")] = 20,
    coords: options.Coords = None,
    value: options.Value = None,
    beta: options.Beta = 1.0,
    metric: options.Metric = None,
    scale: options.Scale = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.Json = False,
) -> None:
    """Measure how rough the samples are and where, and list those that look wrong."""
    outputs = outputs or []
    for path in outputs:
        check_output(path, [samples])
    table = read_table(samples, decimal, encoding)
    survey = load_survey(table, coords, value, beta, metric, scale)
    with naming_lines(table, survey.rows), working("Finding slopes and neighbours"):
        found = smoothness(survey.points, survey.values, beta, survey.metric, scale=survey.scale)
        residual = residuals(survey.points, survey.values, survey.metric, scale=survey.scale)
    neighbour = np.where(found.steepest < 0, 0, survey.rows[found.steepest] + 1)

    # A row that repeats an earlier one is not listed again.
    distinct = np.flatnonzero(
        ~pd.DataFrame(np.column_stack([survey.points, survey.values])).duplicated()
    )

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
            neighbour_value=survey.values[found.steepest],
        ),
        "suspects": _listing(
            survey, suspects, neighbours_median=survey.values - residual, residual=residual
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
    for path in outputs:
        with atomically(path) as scratch:
            if scratch.suffix == ".png":
                _draw(survey, found, suspects, scratch)
            else:
                write_annotated(scratch, table, added, survey.attributes)

    averages = {"mean": float(found.mean), "weak": float(found.weak), "max": float(found.max)}
    unit = "km" if survey.metric == "great_circle" and survey.scale is None else "unit of distance"
    titles = (
        "Steepest samples, with the row that each disagrees with",
        "Suspects, by their residual from the median of their neighbours",
    )
    text = [
        f"Slope of {survey.names[-1]} per {unit}{f' ^ {beta:g}' * (beta != 1)}: "
        + ", ".join(f"{k} {v:.6g}" for k, v in averages.items())
    ]
    for title, listing in zip(titles, lists.values(), strict=True):
        if len(listing):
            text.append(f"{title}\n{listing.to_string(index=False, float_format='{:.6g}'.format)}")
    if outputs:
        text.append(f"Wrote {', '.join(map(str, outputs))}")
    records = {name: listing.to_dict("records") for name, listing in lists.items()}
    conclude(
        "\n\n".join(text),
        survey.summary | averages | records | {"outputs": list(map(str, outputs))},
        as_json,
    )
