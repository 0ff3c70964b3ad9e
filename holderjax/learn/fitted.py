"""A function fitted to one value column, with the rows that it came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from holderjax import __version__
from holderjax.engine.geometry import NORMS
from holderjax.extension import Extension
from holderjax.learn.dataset import Dataset
from holderjax.learn.features import Features
from holderjax.learn.folds import HeldOut, hold_out, row_folds
from holderjax.learn.intervals import Calibration, Gauge, calibrate
from holderjax.learn.methods import Settings, Trained, measured, through, train
from holderjax.learn.robust import heavy_weight, quantile
from holderjax.learn.wild import unscored

LIGHT = 0.01  # of the usual weight. A lighter row does not make its place familiar.
SAME_PLACE = 1e-6  # of the typical distance, which allows for rounding


@dataclass(frozen=True)
class Fitted:
    data: Dataset
    trained: Trained

    @staticmethod
    def of(data: Dataset, settings: Settings) -> "Fitted":
        return Fitted(data, train(data, settings))

    @property
    def function(self) -> Any:
        return self.trained.function

    @property
    def learnt(self) -> Any:
        """The learnt metric, or None."""
        return getattr(self.function, "learnt", None)

    @cached_property
    def held_out(self) -> HeldOut:
        settings = self.trained.settings
        return self.trained.held_out or hold_out(
            self.data,
            row_folds(self.data, settings.seed),
            lambda rows: train(rows, settings).function,
            unscored(self.data, False),
        )

    @cached_property
    def relied_on(self) -> np.ndarray:
        """The rows that shape the function."""
        if self.trained.settings.method == "exact":
            return np.ones(len(self.data), bool)
        weights = self.data.weights
        usual = min(quantile(weights, 0.1, weights), heavy_weight(weights))
        return ~self.trained.wild & (weights >= LIGHT * usual)

    def image(self, points: np.ndarray) -> np.ndarray:
        """Points where `measured` has them."""
        with np.errstate(invalid="ignore"):
            return self.learnt.image(points) if self.learnt else points

    @cached_property
    def measured(self) -> Dataset:
        """The rows, in the metric that the function uses."""
        return measured(self.data, self.function)

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.data, self.measured, self.held_out, self.relied_on, self.function)

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self.measured, self.relied_on)

    @cached_property
    def _features(self) -> Features:
        return self.learnt.features if self.learnt else Features.of(self.data.points)

    @property
    def provenance(self) -> dict[str, Any]:
        """How it was made, in plain values, for files that can record it."""
        geometry, settings = self.data.geometry, self.trained.settings
        metric = geometry.metric if isinstance(geometry.metric, str) else "custom"
        made = {
            "source": f"holderjax {__version__}",
            "method": settings.method,
            "samples": len(self.data.positions.rows),
            "metric": f"learnt {metric}" if self.learnt else metric,
            "beta": geometry.beta,
        }
        if np.any(geometry.scale != 1):
            made["scale"] = geometry.scale.ravel().tolist()
        if settings.method == "relabel":
            made |= {"budget": settings.budget, "loss": settings.loss}
        if self.trained.wild.any():
            made["wild_values"] = int(self.trained.wild.sum())
        return made

    def _half_width(self, queries: np.ndarray, coverage: float) -> np.ndarray:
        geometry, inside, outside = self.data.geometry, queries, np.zeros(len(queries))
        if geometry.metric in NORMS:  # slopes fade with distance, so they are taken at the edge
            inside = np.clip(queries, self._features.low, self._features.high)
        if self.learnt:  # a feature that is idle in the box need not be so outside it
            outside = np.abs((queries - inside) * self._features.scale).max(1, initial=0)
        slope = self._gauge.slope(self.image(inside))
        weight = self._gauge.weight(self.image(queries))
        seen = weight <= SAME_PLACE**geometry.beta * self.calibration.law.typical[1]
        return self.calibration.half_width(np.stack([slope, weight]), outside, seen, coverage)

    def interval(
        self, queries: np.ndarray, centre: np.ndarray, coverage: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """About the function's values `centre` at queries [m, d]. It crosses 0 if the labels do."""
        with np.errstate(invalid="ignore", over="ignore"):
            half = self._half_width(queries, coverage)
        lower, upper, labels = centre - half, centre + half, self.data.values[self.relied_on]
        if self.calibration.new.quantile(coverage) == np.inf:  # too few to show a sign either
            return lower, upper
        if labels.min() >= 0:
            lower = np.maximum(lower, np.minimum(centre, 0))
        if labels.max() <= 0:
            upper = np.minimum(upper, np.maximum(centre, 0))
        return lower, upper


def fitted_columns(model: Any) -> list[Fitted]:
    """Those of a fitted `HolderRegressor`, and none for anything else."""
    columns = getattr(model, "fitted_", None)
    return [c for c in columns if isinstance(c, Fitted)] if isinstance(columns, list) else []


def fitted_of(model: Any) -> Fitted:
    """The one value column of an `Extension` or a `HolderRegressor`."""
    samples = model.samples if isinstance(model, Extension) else None
    columns = samples.values.shape[1] if samples else len(fitted_columns(model))
    if columns != 1:
        raise ValueError(
            "This needs an extension or a fitted HolderRegressor with one value column, not "
            f"{columns}. Fit one model for each column."
        )
    if samples is None:
        return model.fitted_[0]
    weights, geometry = np.ones(len(samples.rows)), samples.geometry
    data = Dataset(samples.points, samples.values[:, 0], weights, geometry.for_own_use)
    function = model if samples.one_column and not geometry.latitude_first else through(data)
    return Fitted(data, Trained(function, Settings("exact"), None, np.zeros(len(data), bool)))


def names_of(model: Any) -> list[str]:
    """The names of its coordinates, if it was given a data frame."""
    if isinstance(model, Extension):
        return list(model.samples.geometry.names or ())
    names = list(getattr(model, "feature_names_in_", ()))
    return names[::-1] if getattr(model, "latitude_first_", False) else names
