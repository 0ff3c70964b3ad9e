"""What people use otherwise, to measure ourselves against: the mean, the nearest sample and IDW."""

from collections.abc import Callable
from functools import partial

import numpy as np

from holderjax.learn.dataset import Dataset
from holderjax.learn.folds import Predict
from holderjax.learn.neighbours import neighbours


def inverse_distance(data: Dataset, count: int = 8) -> Predict:
    """The mean of the nearest positions, weighted by 1 / distance²."""
    find = neighbours(data.geometry, data.positions.points, count)

    def predict(queries: np.ndarray) -> np.ndarray:
        distances, rows = find(queries)
        weights = 1 / (distances**2 + 1e-40)
        return (weights / weights.sum(1, keepdims=True) * data.positions.values[rows]).sum(1)

    return predict


def mean(data: Dataset) -> Predict:
    return lambda queries: np.full(len(queries), np.average(data.values, weights=data.weights))


BASELINES: dict[str, Callable[[Dataset], Predict]] = {
    "mean": mean,
    "nearest": partial(inverse_distance, count=1),
    "IDW": inverse_distance,
}
