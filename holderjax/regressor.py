"""`HolderRegressor`: the scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from holderjax.engine.geometry import Metric
from holderjax.estimators import plain, query_rows, training_rows
from holderjax.learn.dataset import checked_dataset
from holderjax.learn.fitted import Fitted
from holderjax.learn.methods import Settings, can_learn, seed_of
from holderjax.learn.robust import heavy_weight

NEGLIGIBLE = 1e-6  # of the heavy rows' weight


def _check_weights(given: Any, count: int) -> np.ndarray:
    weights = (
        np.full(count, 1.0 if given is None else given)
        if np.isscalar(given) or given is None
        else given
    )
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,) or weights.min() < 0:
        raise ValueError(f"sample_weight must be {count} numbers >= 0, one for each row.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be a non-zero number.")
    return np.where(weights > NEGLIGIBLE * heavy_weight(weights), weights, 0)


class HolderRegressor(RegressorMixin, BaseEstimator):
    """Regression by minimal slope extensions. It needs no settings and no scaling of features.

    Args:
        method: "boosted", a trend plus a coarse-to-fine sum of PMSEs, predicts best. "exact" is
            the PMSE and "relabel" the paper's agnostic learner; the theorems cover those two.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`. With one, the metric is not learnt.
        learn_metric: Whether "boosted" fits a trend and learns how to warp the features, which it
            can for the three norms. Turn it off for maps, on which a warp can draw streaks.
        budget: For "relabel", as for `learn.agnostic`.
        loss: For "relabel": "squared" or "absolute".
        random_state: Chooses anchors and folds. On a CPU, the same one gives the same bits.

    Attributes:
        feature_scales_: What each feature is multiplied by in the metric, on average: [d], or
            [k, d] for k outputs. Absent for a metric without a scale for each axis.
        held_out_rmse_: The cross-validated error of each output, at rows that are not wild.
        wild_labels_: Shaped like y: whether each label was set aside as a blunder.

    Example:
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> model = HolderRegressor().fit(x, np.sin(6 * x[:, 0]))
        >>> model.predict([[0.25, 0.5]]).round(1)
        array([1.])
    """

    def __init__(
        self,
        method: str = "boosted",
        *,
        beta: float = 1.0,
        metric: Metric = "euclidean",
        scale: Any = None,
        learn_metric: bool = True,
        budget: float | None = None,
        loss: str = "squared",
        random_state: Any = 0,
    ) -> None:
        self.method, self.beta, self.metric, self.scale = method, beta, metric, scale
        self.learn_metric, self.budget, self.loss = learn_metric, budget, loss
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 2 counts as two rows, and one of weight 0, or next to it, as none."""
        X, y = training_rows(self, X, y, order="C", multi_output=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        weights = _check_weights(plain(sample_weight, "sample_weight"), len(y))
        learn = bool(self.learn_metric) and can_learn(self.metric, self.scale)
        settings = Settings(self.method, learn, self.budget, self.loss, seed_of(self.random_state))
        measured = not (learn and self.method == "boosted")
        columns = [
            checked_dataset(X, column, weights, self.beta, self.metric, self.scale, measured)
            for column in y.reshape(len(y), -1).T
        ]
        self.fitted_ = [Fitted.of(column.subset(weights > 0), settings) for column in columns]
        self.one_column_, self.used_rows_ = y.ndim == 1, weights > 0
        return self

    @classmethod
    def around(cls, fitted: Fitted, names: list[str] | None) -> Self:
        """The estimator of a model that was fitted elsewhere."""
        geometry, settings = fitted.data.geometry, fitted.trained.settings
        model = cls(
            settings.method,
            beta=geometry.beta,
            metric=geometry.metric,
            scale=geometry.scale if np.any(geometry.scale != 1) else None,
            learn_metric=settings.learn_metric,
            budget=settings.budget,
            loss=settings.loss,
            random_state=settings.seed,
        )
        model.fitted_, model.one_column_ = [fitted], True
        model.used_rows_, model.n_features_in_ = np.ones(len(fitted.data), bool), geometry.dim
        if names:
            model.feature_names_in_ = np.array(names, object)
        return model

    def _queries(self, X: Any) -> np.ndarray:
        queries = query_rows(self, X, ensure_min_samples=0)
        return self.fitted_[0].data.columns(queries, self.used_rows_)

    def _by_output(self, columns: list[Any], axis: int = -1) -> Any:
        return columns[0] if self.one_column_ else np.stack(columns, axis)

    def predict(self, X: Any) -> np.ndarray:
        queries = self._queries(X)
        return self._by_output([fitted.function(queries) for fitted in self.fitted_])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper ends that hold about that share of new values.

        The share is an average over rows that arrive as the training rows did, with their repeats
        and weights. Nothing is promised for one row, or after a shift. With too few training rows
        the ends are infinite.
        """
        queries = self._queries(X)
        ends = [f.interval(queries, f.function(queries), coverage) for f in self.fitted_]
        lower, upper = (self._by_output(list(end)) for end in zip(*ends, strict=True))
        return lower, upper

    @property
    def feature_scales_(self) -> np.ndarray:
        check_is_fitted(self)
        geometry = self.fitted_[0].data.geometry
        if geometry.scale.ndim != 1:
            raise AttributeError("This metric has no scale for each feature.")
        scales = [
            f.learnt.scales(f.data.points) if f.learnt else geometry.scale for f in self.fitted_
        ]
        return self._by_output(scales, 0)

    @property
    def wild_labels_(self) -> np.ndarray:
        check_is_fitted(self)
        wild = np.zeros((len(self.fitted_), len(self.used_rows_)), bool)
        wild[:, self.used_rows_] = [fitted.trained.wild for fitted in self.fitted_]
        return self._by_output(list(wild))

    @property
    def held_out_rmse_(self) -> Any:
        check_is_fitted(self)
        return self._by_output([fitted.held_out.rmse for fitted in self.fitted_])
