"""`AbstainingRegressor`: a scikit-learn regressor that can say where not to trust it."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from holderjax.abstain import Plan, mma
from holderjax.abstain.calibrated import around_clone
from holderjax.abstain.models import Abstainer, abstainer
from holderjax.engine.geometry import Metric
from holderjax.estimators import query_rows, training_rows
from holderjax.learn.dataset import checked_dataset
from holderjax.learn.fitted import names_of
from holderjax.learn.methods import Settings, can_learn, seed_of


class AbstainingRegressor(RegressorMixin, BaseEstimator):
    """`predict` answers every row; `abstain` and `plan` say which answers to throw away.

    Args:
        cost: The error, in the units of y, at which declining is as good as answering. By
            default, twice the cross-validated RMSE.
        model: "holder" is the calibrated space around the boosted PMSE, and a scikit-learn
            regressor gets the same around itself. "exact" is the PMSE, for labels without noise.
            "linear" and "quadratic" are confidence ellipsoids.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        learn_metric: As for `HolderRegressor`.
        random_state: Chooses anchors and folds.

    Attributes:
        cost_: The cost in use.
        rmse_: The cross-validated error, at rows that are not wild.
        wild_rows_: Whether each training row was set aside as a blunder.
    """

    def __init__(
        self,
        cost: float | None = None,
        model: Any = "holder",
        *,
        beta: float = 1.0,
        metric: Metric = "euclidean",
        scale: Any = None,
        learn_metric: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.cost, self.model, self.beta, self.metric, self.scale = cost, model, beta, metric, scale
        self.learn_metric, self.random_state = learn_metric, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        points, values = training_rows(self, X, y, ensure_min_samples=2)
        data = checked_dataset(points, values, None, self.beta, self.metric, self.scale, False)
        seed = seed_of(self.random_state)
        if isinstance(self.model, str):
            learn = bool(self.learn_metric) and can_learn(self.metric, self.scale)
            self.abstainer_ = abstainer(data, self.model, Settings(learn_metric=learn, seed=seed))
        else:
            names = tuple(names_of(self)) or None
            named = replace(data, geometry=replace(data.geometry, names=names))
            self.abstainer_ = Abstainer.around(around_clone(self.model, named, seed))
        self.rmse_, self.cost_ = self.abstainer_.rmse, self.abstainer_.error_cost(self.cost)
        self.wild_rows_ = self.abstainer_.wild
        return self

    def predict(self, X: Any) -> np.ndarray:
        queries = query_rows(self, X)
        return self.abstainer_.predict(queries)

    def plan(self, X: Any) -> Plan:
        """For these rows as one test set. Its losses are squared errors."""
        queries = query_rows(self, X)
        return mma(self.abstainer_.space_for(queries), self.cost_**2)

    def abstain(self, X: Any) -> np.ndarray:
        return self.plan(X).abstain
