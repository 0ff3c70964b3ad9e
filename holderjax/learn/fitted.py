"""A function fitted to one value column, with the rows that it came from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from holderjax import __version__
from holderjax.extension import Extension
from holderjax.learn.dataset import Dataset, HeldOut
from holderjax.learn.intervals import Calibration, Gauge, calibrate
from holderjax.learn.methods import Settings, Trained, hold_out, row_folds, through, train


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
            self.data, row_folds(self.data, settings.seed), lambda d: train(d, settings).function
        )

    def image(self, points: np.ndarray) -> np.ndarray:
        """Points where `measured` has them."""
        with np.errstate(invalid="ignore"):
            return self.learnt.image(points) if self.learnt else points

    @cached_property
    def measured(self) -> Dataset:
        """The rows, in the metric that the function uses."""
        if not self.learnt:
            return self.data
        geometry = replace(self.data.geometry, scale=np.ones(self.data.geometry.dim))
        return replace(self.data, points=self.image(self.data.points), geometry=geometry)

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.measured, self.held_out)

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self.measured)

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
        return made

    def half_width(self, queries: np.ndarray, coverage: float) -> np.ndarray:
        """Of the conformal interval at queries [m, d]."""
        quantile = self.calibration.quantile(coverage)
        return quantile * self.calibration.scale(self._gauge.difficulty(self.image(queries)))


def fitted_of(model: Any) -> Fitted:
    """The one value column of an `Extension` or a `HolderRegressor`."""
    samples = model.samples if isinstance(model, Extension) else None
    columns = samples.values.shape[1] if samples else len(getattr(model, "fitted_", []))
    if columns != 1:
        raise ValueError(
            "This needs an extension or a fitted HolderRegressor with one value column, not "
            f"{columns}. Fit one model for each column."
        )
    if samples is None:
        return model.fitted_[0]
    data = Dataset(
        samples.points, samples.values[:, 0], np.ones(len(samples.rows)), samples.geometry
    )
    function = model if samples.one_column else through(data)
    return Fitted(data, Trained(function, Settings("exact"), None))


def names_of(model: Any) -> list[str]:
    """The names of its coordinates, if it was given a data frame."""
    if isinstance(model, Extension):
        return list(model.samples.geometry.names or ())
    return list(getattr(model, "feature_names_in_", ()))
