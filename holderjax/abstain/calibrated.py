"""The calibrated space: any regressor, give or take a multiple of the distance to its data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from holderjax.abstain.slopes import EnvelopeSpace
from holderjax.engine.geometry import NORMS, check_geometry
from holderjax.learn.boosting.features import Features
from holderjax.learn.dataset import FOLDS, Dataset, HeldOut
from holderjax.learn.fitted import Fitted
from holderjax.learn.intervals import Gauge
from holderjax.learn.methods import hold_out, row_folds

PERCENTILE, MULTIPLE = 98, 2
ASSUMPTION = (
    "The regressor is right on its training rows, and its error grows no faster than the distance "
    f"from them, reaching {MULTIPLE} times its cross-validated RMSE at the distance that "
    f"{100 - PERCENTILE}% of held-out rows exceed. That is a calibrated distance rule, which no "
    "training set can confirm."
)


def _usual_weight(data: Dataset, fold: np.ndarray) -> float:
    """The distance ** beta from a held-out row to the others, that few exceed."""
    splits = (data.split(fold == number) for number in range(fold.max() + 1))
    weights = np.concatenate([Gauge(training).weight(queries) for training, queries in splits])
    # Just above it, since on a lattice many rows tie there.
    return float(np.percentile(weights, PERCENTILE)) * (1 + 1e-9) or 1.0


@dataclass(frozen=True)
class Calibrated:
    predict: Callable[[np.ndarray], np.ndarray]
    rmse: float
    data: Dataset
    views: list[tuple[Callable[[np.ndarray], np.ndarray], float]]  # maps of the rows, and scales
    slope: float

    def _seen(self, points: np.ndarray) -> np.ndarray:
        return (
            np.hstack([view(points) * scale for view, scale in self.views])
            if self.views
            else points
        )

    def _placed(self) -> Dataset:
        if not self.views:
            return self.data
        points, geometry = self._seen(self.data.points), self.data.geometry
        return replace(
            self.data,
            points=points,
            geometry=check_geometry(points, None, geometry.beta, geometry.metric, None),
        )

    def space(self, queries: np.ndarray, power: int = 2) -> EnvelopeSpace:
        losses = (self.slope * Gauge(self._placed()).weight(self._seen(queries))) ** power
        points = self.data.points
        # Nothing is known of a feature that never varied.
        constant = (np.ptp(points, axis=0) == 0) & bool(self.views)
        unbounded = (queries[:, constant] != points[0, constant]).any(1) | ~np.isfinite(losses)
        losses = np.where(unbounded, 0, losses)
        return EnvelopeSpace(
            prediction=self.predict(queries),
            above=losses,
            below=losses,
            unbounded=unbounded,
            assumption=ASSUMPTION,
        )


def _calibrate(data: Dataset, predict: Any, held: HeldOut, maps: list[Any]) -> Calibrated:
    rmse = max(held.rmse, 1e-12 * np.abs(data.values).max(), 1e-100)  # 0 would trust any distance
    found = Calibrated(predict, rmse, data, [], 0)
    views = []
    for view in maps:
        alone = replace(found, views=[(view, 1)])._placed()
        views.append((view, _usual_weight(alone, held.fold) ** (-1 / data.geometry.beta)))
    found = replace(found, views=views)
    usual = 1 if len(views) == 1 else _usual_weight(found._placed(), held.fold)
    return replace(found, slope=MULTIPLE * rmse / usual)


def _check_size(data: Dataset) -> None:
    if len(data.positions.rows) < 2 * FOLDS:
        raise ValueError(
            f"Calibrating needs training rows at {2 * FOLDS} positions or more. With fewer exact "
            "labels, use the exact model, which takes the samples' own slopes."
        )


def around_fitted(fitted: Fitted) -> Calibrated:
    """Distance counts both in standardised features and in the metric that was learnt."""
    _check_size(fitted.data)
    maps = [fitted.learnt.features.standard, fitted.learnt.image] if fitted.learnt else []
    return _calibrate(fitted.data, fitted.function, fitted.held_out, maps)


def _named(data: Dataset, points: np.ndarray) -> Any:
    """As the estimator was given them."""
    import pandas as pd

    names = data.geometry.names
    return pd.DataFrame(points, columns=list(names)) if names else points


def _predict(estimator: Any, data: Dataset, queries: np.ndarray) -> np.ndarray:
    return np.ravel(estimator.predict(_named(data, queries)))


def around_estimator(estimator: Any, data: Dataset, seed: int = 0) -> Calibrated:
    """Any scikit-learn regressor, which is cloned to cross-validate it."""
    from sklearn.base import clone

    def fit(training: Dataset) -> Callable[[np.ndarray], np.ndarray]:
        model = clone(estimator).fit(_named(data, training.points), training.values)
        return partial(_predict, model, data)

    _check_size(data)
    plain = data.geometry.metric in NORMS and np.all(data.geometry.scale == 1)
    maps = [Features.of(data.points).standard] if plain else []
    held = hold_out(data, row_folds(data, seed), fit)
    return _calibrate(data, partial(_predict, estimator, data), held, maps)
