"""`holderjax grid`."""

import time
from enum import StrEnum
from typing import Annotated

import numpy as np
from typer import Option

from holderjax.cli import options
from holderjax.cli.methods import fit
from holderjax.cli.report import conclude, progress, say
from holderjax.cli.survey import Survey, load_survey
from holderjax.io.grids import Grid, bounding_region, check_format, plan_grid, write_grid
from holderjax.io.atomic import atomically
from holderjax.io.output import check_output
from holderjax.io.table import read_table


class Registration(StrEnum):
    node = "node"
    pixel = "pixel"


def _plan(
    survey: Survey, region: str | None, spacing: str | None, shape: str | None, pixel: bool
) -> Grid:
    dim, ends = survey.points.shape[1], options.numbers(region, "--region")
    if dim > 3:
        raise ValueError(
            f"A grid has at most 3 axes, but there are {dim} coordinates. Choose some with "
            "--coords."
        )
    if ends and len(ends) != 2 * dim:
        raise ValueError(
            f"--region needs {2 * dim} numbers: the two ends of {', '.join(survey.names[:-1])}."
        )
    box = np.reshape(ends, (dim, 2)) if ends else bounding_region(survey.points)
    layout = plan_grid(
        box, options.numbers(spacing, "--spacing"), options.numbers(shape, "--shape"), pixel
    )
    if survey.metric == "great_circle" and np.abs(layout.axes[1]).max() > 90:
        raise ValueError(
            "The grid would pass a pole. Give a --region within latitudes -90 to 90 that the "
            "spacing divides."
        )
    if not np.array_equal(layout.region, box):
        say(
            f"The region grew to {','.join(f'{end:.10g}' for end in layout.region.flat)}, a whole "
            "number of cells"
        )
    return layout


def grid(
    samples: options.SamplesFile,
    outputs: options.Outputs,
    region: Annotated[
        str | None, Option(metavar="W,E,S,N", help="Default: the box of the samples.")
    ] = None,
    spacing: Annotated[str | None, Option(metavar="S", help="Between nodes; or SX,SY.")] = None,
    shape: Annotated[
        str | None,
        Option(metavar="NX,NY", help="Values along each axis. Default: 501 on the longest."),
    ] = None,
    registration: Annotated[
        Registration,
        Option(case_sensitive=False, help="Values on nodes, or at the centres of cells."),
    ] = Registration.node,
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
    """Extend samples to a regular grid."""
    started = time.perf_counter()
    for path in outputs:
        check_output(path, [samples])
    survey = load_survey(read_table(samples, decimal, encoding), coords, value, beta, metric, scale)
    survey.check_drawable(outputs)
    layout = _plan(survey, region, spacing, shape, registration == Registration.pixel)
    for path in outputs:
        check_format(path, layout)

    extension, fitting = fit(survey, method, budget, loss)
    with progress("Gridding", layout.size) as advance:
        search = extension.prepare(layout.size)
        values = extension.grid(*layout.axes, progress=advance)
    for path in outputs:
        with atomically(path) as scratch:
            if scratch.suffix == ".png":
                from holderjax import plot

                figure, (axes,) = plot.new_figure()
                x, y = layout.axes
                plot.draw_grid(axes, survey.frame(), x, y, values, survey.names[-1])
                plot.save(figure, scratch)
            else:
                write_grid(
                    scratch,
                    layout,
                    values,
                    survey.names,
                    survey.geographic,
                    survey.attributes | fitting,
                )

    seconds, low, high = time.perf_counter() - started, float(values.min()), float(values.max())
    conclude(
        f"Wrote {', '.join(map(str, outputs))}: {' × '.join(map(str, layout.shape))} values "
        f"from {low:.6g} to {high:.6g}, by the {search} search, in {seconds:.1f} s",
        survey.summary
        | fitting
        | {
            "shape": layout.shape,
            "region": layout.region.ravel().tolist(),
            "spacing": layout.spacing.tolist(),
            "registration": registration,
            "min": low,
            "max": high,
            "search": search,
            "seconds": seconds,
            "outputs": list(map(str, outputs)),
        },
        as_json,
    )
