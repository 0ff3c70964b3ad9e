"""The calibrated space: any regressor, give or take a multiple of the distance to its data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from holderjax.abstain.slopes import EnvelopeSpace
from holderjax.engine.geometry import check_geometry
from holderjax.learn.dataset import Dataset
from holderjax.learn.features import Features
from holderjax.learn.fitted import Fitted
from holderjax.learn.folds import FOLDS, HeldOut, hold_out, row_folds
from holderjax.learn.intervals import Gauge
from holderjax.learn.screened import without_wild_rows
from holderjax.learn.wild import has_features, unscored

PERCENTILE, MULTIPLE = 98, 2
ASSUMPTION = (
    "The regressor is right on its training rows, and its error grows no faster than the distance "
    f"from them, reaching {MULTIPLE} times its cross-validated RMSE at the distance that "
    f"{100 - PERCENTILE}% of held-out rows exceed. That is a calibrated distance rule, which no "
    "training set can confirm."
)


def _usual_weight(data: Dataset, held: HeldOut, relied_on: np.ndarray) -> float:
    """The distance ** beta from a held-out row to the others, that few exceed."""
    folds = (held.fold == number for number in range(held.fold.max() + 1))
    weights = np.concatenate(
        [Gauge(data, relied_on & ~own).weight(data.points[own & (held.say > 0)]) for own in folds]
    )
    # Just above it, since on a lattice many rows tie there.
    return float(np.percentile(weights, PERCENTILE)) * (1 + 1e-9) or 1.0


@dataclass(frozen=True)
class Calibrated:
    predict: Callable[[np.ndarray], np.ndarray]
    rmse: float
    data: Dataset
    relied_on: np.ndarray  # the rows that the regressor learnt from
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
        weights = Gauge(self._placed(), self.relied_on).weight(self._seen(queries))
        with np.errstate(over="ignore"):
            losses = (self.slope * weights) ** power
        points = self.data.points[self.relied_on]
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


def _calibrate(
    data: Dataset, relied_on: np.ndarray, predict: Any, held: HeldOut, maps: list[Any]
) -> Calibrated:
    size = np.abs(data.values[held.say > 0]).max()
    rmse = max(held.rmse, 1e-12 * size, 1e-100)  # 0 would trust any distance
    found = Calibrated(predict, rmse, data, relied_on, [], 0)
    views = []
    for view in maps:
        alone = replace(found, views=[(view, 1)])._placed()
        views.append((view, _usual_weight(alone, held, relied_on) ** (-1 / data.geometry.beta)))
    found = replace(found, views=views)
    usual = 1 if len(views) == 1 else _usual_weight(found._placed(), held, relied_on)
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
    data, learnt, maps = fitted.data, fitted.learnt, []
    if learnt:
        data = replace(data, points=learnt.features.bounded(data.points))
        maps = [learnt.features.standard, learnt.image]
    return _calibrate(data, fitted.relied_on, fitted.function, fitted.held_out, maps)


def _named(data: Dataset, points: np.ndarray) -> Any:
    """As the estimator was given them. Folds take some of the columns of precomputed distances."""
    import pandas as pd

    names = data.geometry.names
    named = names and len(names) == points.shape[1]
    return pd.DataFrame(points, columns=list(names or ())) if named else points


def _predict(estimator: Any, data: Dataset, queries: np.ndarray) -> np.ndarray:
    rows, own = _named(data, queries), list(getattr(estimator, "feature_names_in_", ()))
    turned = own and own[::-1] == list(data.geometry.names or ())  # it had latitude first
    return np.ravel(estimator.predict(rows[own] if turned else rows))


def _fit_clone(estimator: Any, training: Dataset) -> Callable[[np.ndarray], np.ndarray]:
    from sklearn.base import clone

    model = clone(estimator).fit(_named(training, training.points), training.values)
    return partial(_predict, model, training)


def _around(data: Dataset, relied_on: np.ndarray, predict: Any, held: HeldOut) -> Calibrated:
    if not has_features(data):
        return _calibrate(data, relied_on, predict, held, [])
    features = Features.of(data.points)
    data = replace(data, points=features.bounded(data.points))
    return _calibrate(data, relied_on, predict, held, [features.standard])


def around_estimator(estimator: Any, data: Dataset, seed: int = 0) -> Calibrated:
    """A scikit-learn regressor that was fitted to all these rows. Its clones measure its error."""
    _check_size(data)
    wild = unscored(data, has_features(data))
    held = hold_out(data, row_folds(data, seed), partial(_fit_clone, estimator), wild)
    return _around(data, np.ones(len(data), bool), partial(_predict, estimator, data), held)


def around_clone(estimator: Any, data: Dataset, seed: int) -> Calibrated:
    """A clone of any scikit-learn regressor, fitted to the rows that are not wild."""
    _check_size(data)
    fit = without_wild_rows(data, partial(_fit_clone, estimator), seed)
    return _around(data, ~fit.wild, fit.predict, fit.held_out)
