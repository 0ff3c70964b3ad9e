"""`holderjax fit`."""

import time

from holderjax.cli import models
from holderjax.cli.options import Fit
from holderjax.cli.report import conclude
from holderjax.cli.survey import load_survey
from holderjax.io.models import write_model
from holderjax.io.output import GRIDS, check_outputs
from holderjax.regressor import HolderRegressor


def run(options: Fit) -> None:
    started, path = time.perf_counter(), options.output
    if path.suffix.lower() in GRIDS:
        raise ValueError(f"A model is not a {path.suffix} file. End its name in .npz.")
    check_outputs([path], [options.samples], None)
    model = models.fit(load_survey(options.samples, options), options, "boosted")
    schema = model.schema
    estimator = HolderRegressor.around(model.fitted, schema.coords if schema.has_header else None)
    write_model(path, estimator, {"schema": schema._asdict(), "summary": model.summary})
    seconds = time.perf_counter() - started
    conclude(
        f"Wrote {path}: {model.summary['method']}, from {len(model.data):,} samples, in "
        f"{seconds:.1f} s{model.verdict}",
        model.summary | {"seconds": seconds, "outputs": [str(path)]},
        options.as_json,
    )
