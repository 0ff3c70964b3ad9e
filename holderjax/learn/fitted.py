"""A function fitted to one value column, with the rows that it came from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from holderjax.learn.dataset import Dataset, HeldOut
from holderjax.learn.intervals import Calibration, calibrate, difficulty
from holderjax.learn.methods import Settings, Trained, hold_out, row_folds, train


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

    def half_width(self, queries: np.ndarray, coverage: float) -> np.ndarray:
        """Of the conformal interval at queries [m, d]."""
        quantile = self.calibration.quantile(coverage)
        return quantile * self.calibration.scale(difficulty(self.measured, self.image(queries)))
