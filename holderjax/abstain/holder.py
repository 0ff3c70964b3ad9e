"""`holder_space`: version spaces of functions whose slopes are limited."""

from typing import Any, Literal

import numpy as np

from holderjax.abstain.calibrated import around_estimator, around_fitted
from holderjax.abstain.contract import Space, finite_rows, power_of
from holderjax.abstain.majorants import Segments, majorants
from holderjax.abstain.slopes import BudgetSpace, EnvelopeSpace
from holderjax.engine.checks import check_choice, check_number
from holderjax.engine.geometry import Metric
from holderjax.learn.dataset import Dataset, checked_dataset
from holderjax.learn.fitted import Fitted, fitted_columns, fitted_of
from holderjax.learn.methods import Settings, can_learn, through
from holderjax.roughness import smoothness

LEAST_ROOM = 1.1  # the default budget, over the least that the test rows need


def _bounds(given: Any, values: np.ndarray) -> np.ndarray:
    bounds = np.array([-np.inf, np.inf] if given is None else given, float)
    if bounds.shape != (2,) or not bounds[0] <= values.min() <= values.max() <= bounds[1]:
        raise ValueError("bounds must be (low, high), and hold every training label.")
    return bounds


def exact_space(
    data: Dataset,
    queries: np.ndarray,
    max_slope: float | None = None,
    average_slope: float | None = None,
    bounds: Any = None,
    power: int = 2,
    midpoint: bool = False,
) -> Space:
    """The functions through the rows, within a cap on slope and a budget for its average."""
    data.warn_of_conflicts()
    function, geometry, limits = through(data), data.geometry, _bounds(bounds, data.values)
    anchors = data.subset(data.positions.rows)
    own = smoothness(anchors.points, data.positions.values, **geometry.options)
    cap = float(own.max) if max_slope is None else check_number("max_slope", max_slope, ends="[]")
    if cap < own.max * (1 - 1e-5):
        raise ValueError(
            f"No function through the training rows has slopes within {cap:.6g}, since theirs "
            f"reach {own.max:.6g}. Raise max_slope, or pass a regressor if the labels are noisy."
        )
    assumption, budget = "The labels are exact", average_slope
    if cap < np.inf:
        assumption += f", the truth is nowhere steeper than {cap:.4g}"
    if budget is not None:
        budget = check_number("average_slope", budget, ends="[]")
    if budget == np.inf or midpoint:
        if cap == np.inf or budget not in (None, np.inf):
            raise ValueError(
                "The midpoint, or an infinite average_slope, needs a finite max_slope and no "
                "budget."
            )
        lower, upper = np.clip(function.envelope(queries, cap), *limits)
        prediction = (lower + upper) / 2 if midpoint else function(queries)
        above, below = (np.abs(end - prediction) ** power for end in (upper, lower))
        return EnvelopeSpace(
            prediction=prediction, above=above, below=below, assumption=assumption + "."
        )

    if cap == np.inf:  # no row can be steeper than the whole budget
        cap = len(queries) * max(budget or own.mean, LEAST_ROOM * own.max * (budget is None))
    prediction, least, segments = majorants(function.samples, queries, cap, limits, power)
    budget = max(float(own.mean), LEAST_ROOM * least.mean()) if budget is None else budget
    if budget < least.mean() * (1 - 1e-9):
        raise ValueError(
            f"No function through the training rows has an average slope of {budget:.6g} on these "
            f"test rows. The least is {least.mean():.6g}; raise average_slope above it."
        )
    return BudgetSpace(
        prediction=prediction,
        segments=Segments(*(np.append(a, 0) for a in segments)),  # never empty
        budget=np.float64(max(budget - least.mean(), 0) * len(queries)),
        assumption=f"{assumption}, and its slope averages at most {budget:.4g} over the test rows.",
    )


def holder_space(
    X: Any,
    y: Any,
    X_test: Any,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    regressor: Any = None,
    max_slope: float | None = None,
    average_slope: float | None = None,
    bounds: tuple[float, float] | None = None,
    predictor: Literal["pmse", "midpoint"] = "pmse",
    loss: Literal["squared", "absolute"] = "squared",
) -> Space:
    """Functions of limited slope: through exact labels, or near a regressor of noisy ones.

    Args:
        X: Training rows, as for `extend`.
        y: Their labels [m].
        X_test: Test rows.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        regressor: For noisy labels: a scikit-learn regressor that was fitted to X and y, or
            "boosted" to fit ours. The space is then calibrated by cross-validation, and takes
            none of the next four.
        max_slope: The cap on slope. By default, the steepest among the training rows.
        average_slope: The budget for its mean over the test rows. By default, the mean among the
            training rows. Either may be infinite.
        bounds: The least and greatest value that the truth can take, if they are known.
        predictor: "midpoint" predicts the middle of the envelope of `max_slope`, with no budget.
        loss: Between the prediction and the truth.
    """
    check_choice("predictor", predictor, ("pmse", "midpoint"))
    data, power = checked_dataset(X, y, None, beta, metric, scale, False), power_of(loss)
    queries = finite_rows(data.geometry.query_rows(X_test)[0], "X_test")
    if regressor is None:
        return exact_space(
            data, queries, max_slope, average_slope, bounds, power, predictor == "midpoint"
        )
    if predictor != "pmse" or any(
        given is not None for given in (max_slope, average_slope, bounds)
    ):
        raise ValueError("max_slope, average_slope, bounds and predictor are for exact labels.")
    if isinstance(regressor, str):
        check_choice("regressor", regressor, ("boosted",))
        fitted = Fitted.of(data, Settings(learn_metric=can_learn(metric, scale)))
    elif fitted_columns(regressor):
        fitted, used = fitted_of(regressor), regressor.used_rows_
        if len(data) == len(used):  # with the rows that had no weight
            data, queries = data.subset(used), data.columns(queries, used)
        if not np.array_equal(fitted.data.points, data.points):
            raise ValueError("The regressor was fitted to other rows than X. Pass its own.")
        if not np.array_equal(fitted.data.values, data.values):
            raise ValueError("The regressor was fitted to other labels than y. Pass its own.")
    else:
        return around_estimator(regressor, data).space(queries, power)
    return around_fitted(fitted).space(queries, power)
