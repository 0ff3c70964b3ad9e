"""`holderjax abstain`."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from holderjax import __version__
from holderjax.abstain import mma
from holderjax.abstain.models import abstainer
from holderjax.cli.options import Abstain
from holderjax.cli.outputs import figure_file, writing, wrote
from holderjax.cli.queries import tally_of_queries
from holderjax.cli.reading import mention_renaming, naming_lines, query_dialect
from holderjax.cli.report import conclude, working
from holderjax.cli.survey import load_survey
from holderjax.engine.checks import check_number
from holderjax.io.annotated import annotated_file
from holderjax.io.output import TABLES, check_outputs
from holderjax.io.read.reader import read_table
from holderjax.learn.methods import Settings
from holderjax.learn.wild import mention_wild

ADDED = ["prediction", "abstain"]
DRAWN_COSTS = np.geomspace(1 / 64, 64, 25)  # as multiples of the chosen one


def run(options: Abstain) -> None:
    check_outputs(options.outputs, [options.train, options.test], TABLES)
    check_number("--cost", 1 if options.cost is None else options.cost, ends="()")
    survey = load_survey(options.train, options)
    table = read_table(options.test, query_dialect(options, options))
    tally = tally_of_queries(table, options, survey.schema, survey.data)
    queries, complete = tally.take(table)
    tally.report("Declined")
    if not complete.any():
        raise ValueError(f"{options.test}: no row has all of {', '.join(survey.schema.coords)}.")
    with naming_lines(table):
        survey.data.geometry.check_domain(queries, "queries")

    with naming_lines(survey.table, survey.rows), working("Fitting and cross-validating"):
        model = abstainer(survey.data, options.model, Settings(learn_metric=survey.has_features))
        mention_wild(model.wild)
        error, space = model.error_cost(options.cost), model.space_for(queries[complete])
        plan = mma(space, error**2)
    prediction, declined = np.full(len(table), np.nan), np.ones(len(table), np.int8)
    prediction[complete], declined[complete] = plan.prediction, plan.abstain
    made = {"source": f"holderjax {__version__}", "model": str(options.model), "cost": error}
    made |= {"bound": float(plan.bound), "gap": float(plan.gap), "assumption": plan.assumption}

    def draw(plot: Any, axes: list[Any], _: Any) -> None:
        costs = error**2 * DRAWN_COSTS
        plot.abstention(axes[0], costs, [mma(space, cost) for cost in costs], error**2)

    def opener(path: Path) -> Any:
        if path.suffix == ".png":
            return figure_file(path, made, draw)
        return annotated_file(path, table, tally.columns, ADDED, made)

    mention_renaming(table, ADDED)
    with writing(options.outputs, opener) as write:
        write(table, [prediction, declined])
    count, name = int(declined.sum()), survey.schema.labels[-1]
    lines = [
        f"{wrote(options.outputs)}: declined {count:,} of {len(table):,} rows "
        f"({count / len(table):.1%})",
        f"Declining costs as much as an error of {error:.4g} in {name}. The cross-validated RMSE "
        f"is {model.rmse:.4g}.",
        f"Worst case over the version space: a mean squared loss of {plan.bound:.4g}, against "
        f"{error**2:.4g} for declining every row. No other choice is better by more than "
        f"{plan.gap:.3g}."
        + " The solver stopped early, so that gap is wider than it need be."
        * (not plan.converged),
        f"That leaves out the noise in {name}, and is not a bound on test error. It assumes: "
        f"{plan.assumption}",
    ]
    conclude(
        "\n".join([lines[0], *(textwrap.fill(line, 100) for line in lines[1:])]),
        survey.summary
        | made
        | {
            "queries": len(table),
            "declined": count,
            "held_out_rmse": model.rmse if np.isfinite(model.rmse) else None,
            "converged": bool(plan.converged),
            "outputs": list(map(str, options.outputs)),
        },
        options.as_json,
    )
