"""Standardised features, and the linear trend in them."""

from typing import NamedTuple

import numpy as np

RIDGE = 0.005


class Features(NamedTuple):
    centre: np.ndarray
    spread: np.ndarray  # 0 for a constant feature
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def of(points: np.ndarray) -> "Features":
        low, high = points.min(0), points.max(0)
        extent = np.where(high > low, high - low, 1)
        spread = ((points - low) / extent).std(0) * extent  # whose squares cannot overflow
        # About the median, float32 is finest where most points are.
        return Features(np.median(points, axis=0), spread, low, high)

    @property
    def scale(self) -> np.ndarray:
        return (self.spread > 0) / np.where(self.spread > 0, self.spread, 1)

    def standard(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) * self.scale

    def clamped(self, points: np.ndarray) -> np.ndarray:
        """Standardised, and moved into the training box, past which a trend is not trusted."""
        return self.standard(np.clip(points, self.low, self.high))


def fit_trend(points: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The intercept, then the ridge coefficients."""
    share = weights / weights.sum()
    centre, level = share @ points, share @ values
    weighted = (points - centre).T * share
    gram = weighted @ (points - centre) + RIDGE * np.eye(len(centre))
    coefficients = np.linalg.solve(gram, weighted @ (values - level))
    return np.r_[level - centre @ coefficients, coefficients]


def trend_at(trend: np.ndarray, points: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose rounding depends on the size and layout of the batch.
    terms = (slope * column for slope, column in zip(trend[1:], points.T, strict=True))
    return sum(terms, np.full(len(points), trend[0]))
