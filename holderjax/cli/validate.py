"""`holderjax validate`."""

from pathlib import Path
from typing import Any

import pandas as pd

from holderjax.cli.options import Validate, words
from holderjax.cli.outputs import figure_file, writing, wrote
from holderjax.cli.reading import naming_lines
from holderjax.cli.report import conclude, progress
from holderjax.cli.survey import load_survey
from holderjax.io.output import check_outputs
from holderjax.io.rows import row_file
from holderjax.learn.methods import Settings
from holderjax.validation import Score, compare


def run(options: Validate) -> None:
    outputs, methods = options.outputs or [], words(options.methods.lower()) or [""]
    check_outputs(outputs, [options.samples], (".csv", ".png"))
    survey = load_survey(options.samples, options)
    settings = Settings(learn_metric=survey.has_features)
    with (
        naming_lines(survey.table, survey.rows),
        progress("Validating", 2 * len(methods)) as advance,
    ):
        found = compare(survey.data, settings, methods, options.blocks, progress=advance)
    scores = pd.DataFrame(found.scores).astype({"coverage": float})

    def opener(path: Path) -> Any:
        if path.suffix == ".csv":
            return row_file(path, Score._fields, {})
        return figure_file(
            path,
            survey.summary,
            lambda plot, axes, _: plot.validation(axes[0], found, survey.schema.value),
        )

    with writing(outputs, opener) as write:
        write([scores[name].to_numpy() for name in scores])
    formats = {"rmse": "{:.4g}".format, "mae": "{:.4g}".format, "coverage": "{:.1%}".format}
    table = scores.to_string(index=False, formatters=formats, na_rep="")
    legend = "coverage: the share of held-out values inside the 90% interval"
    conclude(
        "\n".join([table, legend, *[wrote(outputs)] * bool(outputs), found.recommendation]),
        survey.summary
        | found._asdict()
        | {
            "scores": [score._asdict() for score in found.scores],
            "outputs": list(map(str, outputs)),
        },
        options.as_json,
    )
