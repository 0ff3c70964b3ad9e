"""The named models of the estimator and the command: each makes a space for any test rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from holderjax.abstain.calibrated import MULTIPLE, Calibrated, around_fitted
from holderjax.abstain.contract import Space
from holderjax.abstain.holder import exact_space
from holderjax.abstain.linear import least_squares, linear_space
from holderjax.engine.checks import check_choice, check_number
from holderjax.engine.geometry import check_geometry
from holderjax.learn.dataset import Dataset
from holderjax.learn.fitted import Fitted
from holderjax.learn.methods import Settings, through
from holderjax.learn.screened import without_wild_rows

MODELS = ("holder", "exact", "linear", "quadratic")


class Abstainer(NamedTuple):
    predict: Callable[[np.ndarray], np.ndarray]
    space_for: Callable[[np.ndarray], Space]
    rmse: float  # cross-validated
    wild: np.ndarray  # the training rows that were set aside

    @staticmethod
    def around(calibrated: Calibrated) -> "Abstainer":
        return Abstainer(
            calibrated.predict, calibrated.space, calibrated.rmse, ~calibrated.relied_on
        )

    def error_cost(self, given: float | None) -> float:
        """The error at which declining is as good as answering."""
        if given is None and not self.rmse > 0:
            raise ValueError("Cross-validation found no error to set the cost by. Give a cost.")
        return MULTIPLE * self.rmse if given is None else check_number("cost", given, ends="()")


def _centre(space_for: Callable[..., Space], queries: np.ndarray) -> np.ndarray:
    return space_for(queries, radius=0).prediction


def abstainer(data: Dataset, model: str, settings: Settings) -> Abstainer:
    check_choice("model", model, MODELS)
    if model == "holder":
        return Abstainer.around(around_fitted(Fitted.of(data, settings)))
    if model == "exact":  # which keeps every label, but lets no wild one set the cost
        rmse = without_wild_rows(data, through, settings.seed).held_out.rmse
        return Abstainer(through(data), partial(exact_space, data), rmse, np.zeros(len(data), bool))
    if data.geometry.metric == "precomputed":  # each distance is a feature, in every fold
        geometry = check_geometry(data.points, None, 1, "euclidean", None)
        data = replace(data, geometry=geometry)
    quadratic = model == "quadratic"
    fit = without_wild_rows(
        data, lambda rows: partial(least_squares, quadratic, rows), settings.seed
    )
    space_for = partial(linear_space, fit.kept.points, fit.kept.values, quadratic=quadratic)
    return Abstainer(partial(_centre, space_for), space_for, fit.held_out.rmse, fit.wild)
