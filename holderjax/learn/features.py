"""Standardised features, whose scales a few far cells cannot move."""

from typing import NamedTuple

import numpy as np

from holderjax.learn.robust import far_cells

FARTHEST = 1e5  # standard deviations
UNBENT = 30  # standard deviations beyond the box, about, from where distance is drawn in


class Features(NamedTuple):
    centre: np.ndarray
    spread: np.ndarray  # 0 for a constant feature
    low: np.ndarray  # the box of the cells that are not far out
    high: np.ndarray
    extremes: np.ndarray  # [2, d]: the box of all

    @staticmethod
    def of(points: np.ndarray, weights: np.ndarray | None = None) -> "Features":
        tame = ~far_cells(points, weights)
        centre = np.median(points, axis=0)  # about which float32 is finest
        low = points.min(0, where=tame, initial=np.inf)
        high = points.max(0, where=tame, initial=-np.inf)
        extent = np.where(high > low, high - low, 1)
        shares = (np.clip(points, low, high) - low) / extent  # whose squares cannot overflow
        spread = shares.std(0, where=tame) * extent
        extremes = np.array([points.min(0), points.max(0)])
        return Features(np.clip(centre, low, high), spread, low, high, extremes)

    @property
    def scale(self) -> np.ndarray:
        return (self.spread > 0) / np.where(self.spread > 0, self.spread, 1)

    def is_far(self, points: np.ndarray) -> np.ndarray:
        """For each cell of the training rows."""
        return (points < self.low) | (points > self.high)

    def standard(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) * self.scale

    def bounded(self, points: np.ndarray) -> np.ndarray:
        """Training rows whose wild cells are still far out, but not so far as to cost precision."""
        return np.clip(
            points, self.low - FARTHEST * self.spread, self.high + FARTHEST * self.spread
        )

    def clamped(self, points: np.ndarray) -> np.ndarray:
        """Standardised, and moved into the box, past which a trend is not trusted."""
        return self.standard(np.clip(points, self.low, self.high))

    def drawn_in(self, points: np.ndarray) -> np.ndarray:
        """As `clamped`, but far cells stay apart, at the logarithm of their distance."""
        if not self.is_far(self.extremes).any():
            return self.clamped(points)
        beyond = np.clip(points, *self.extremes) - np.clip(points, self.low, self.high)
        with np.errstate(divide="ignore"):
            drawn = np.logaddexp(0, np.log(np.abs(beyond)) + np.log(self.scale / UNBENT))
        return self.clamped(points) + UNBENT * np.sign(beyond) * drawn
