"""`holderjax predict`."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument

from holderjax.cli import options
from holderjax.cli.methods import fit
from holderjax.cli.report import conclude, progress
from holderjax.cli.survey import describe, load_survey, mention_renaming, naming_lines
from holderjax.io.annotated import write_annotated
from holderjax.io.columns import match, matrix
from holderjax.io.atomic import atomically
from holderjax.io.output import check_output
from holderjax.io.table import read_table


def predict(
    samples: options.SamplesFile,
    queries: Annotated[
        Path, Argument(metavar="QUERIES", help="A table with the samples' coordinate columns.")
    ],
    outputs: options.Outputs,
    method: options.Method = options.MethodName.exact,
    budget: options.Budget = None,
    loss: options.Loss = None,
    coords: options.Coords = None,
    value: options.Value = None,
    beta: options.Beta = 1.0,
    metric: options.Metric = None,
    scale: options.Scale = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.Json = False,
) -> None:
    """Add a prediction and its slope to each row of a table."""
    started = time.perf_counter()
    for path in outputs:
        check_output(path, [samples, queries])
    survey = load_survey(read_table(samples, decimal, encoding), coords, value, beta, metric, scale)
    survey.check_drawable(outputs)
    table = read_table(queries, decimal, encoding)
    columns = match(table, survey.selection)
    places = matrix(table, columns)
    answered = len(describe(table, columns, places, "No prediction for"))

    extension, fitting = fit(survey, method, budget, loss)
    with naming_lines(table, np.arange(len(table))), progress("Predicting", len(table)) as advance:
        search = extension.prepare(len(table))
        found = extension.evaluate(places, progress=advance)
    added = {"prediction": found.value, "slope": found.slope}
    mention_renaming(table, list(added))
    for path in outputs:
        with atomically(path) as scratch:
            if scratch.suffix == ".png":
                from holderjax import plot

                figure, (axes,) = plot.new_figure()
                plot.draw_points(axes, survey.frame(), places, found.value, survey.names[-1])
                plot.save(figure, scratch)
            else:
                write_annotated(scratch, table, added, survey.attributes | fitting)

    seconds = time.perf_counter() - started
    conclude(
        f"Wrote {', '.join(map(str, outputs))}: {answered:,} predictions, by the {search} search, "
        f"in {seconds:.1f} s",
        survey.summary
        | fitting
        | {
            "queries": len(table),
            "predictions": answered,
            "search": search,
            "seconds": seconds,
            "outputs": list(map(str, outputs)),
        },
        as_json,
    )
