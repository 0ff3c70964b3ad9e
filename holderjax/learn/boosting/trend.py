"""The linear trend in standardised features."""

import numpy as np

RIDGE = 0.005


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
