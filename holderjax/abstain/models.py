"""The named models of the estimator and the command: each makes a space for any test rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from holderjax.abstain.calibrated import MULTIPLE, Calibrated, around_fitted
from holderjax.abstain.contract import Space
from holderjax.abstain.holder import exact_space
from holderjax.abstain.linear import linear_space
from holderjax.engine.checks import check_choice, check_number
from holderjax.learn.dataset import Dataset
from holderjax.learn.fitted import Fitted
from holderjax.learn.methods import Settings, hold_out, row_folds

MODELS = ("holder", "exact", "linear", "quadratic")


class Abstainer(NamedTuple):
    predict: Callable[[np.ndarray], np.ndarray]
    space_for: Callable[[np.ndarray], Space]
    rmse: float  # cross-validated

    @staticmethod
    def around(calibrated: Calibrated) -> "Abstainer":
        return Abstainer(calibrated.predict, calibrated.space, calibrated.rmse)

    def error_cost(self, given: float | None) -> float:
        """The error at which declining is as good as answering."""
        if given is None and not self.rmse > 0:
            raise ValueError("Cross-validation found no error to set the cost by. Give a cost.")
        return MULTIPLE * self.rmse if given is None else check_number("cost", given, ends="()")


def _least_squares(quadratic: bool, data: Dataset, queries: np.ndarray) -> np.ndarray:
    return linear_space(data.points, data.values, queries, quadratic=quadratic, radius=0).prediction


def abstainer(data: Dataset, model: str, settings: Settings) -> Abstainer:
    check_choice("model", model, MODELS)
    if model == "holder":
        return Abstainer.around(around_fitted(Fitted.of(data, settings)))
    if model == "exact":
        fitted = Fitted.of(data, Settings("exact", seed=settings.seed))
        return Abstainer(fitted.function, partial(exact_space, data), fitted.held_out.rmse)
    predict = partial(_least_squares, model == "quadratic")
    held = hold_out(data, row_folds(data, settings.seed), lambda rows: partial(predict, rows))
    space_for = partial(linear_space, data.points, data.values, quadratic=model == "quadratic")
    return Abstainer(partial(predict, data), space_for, held.rmse)
