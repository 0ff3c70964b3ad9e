"""What people use otherwise, to measure ourselves against: the mean, the nearest sample and IDW."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from holderjax.engine.geometry import NORMS
from holderjax.learn.dataset import Dataset
from holderjax.regions import unit_vectors

Predict = Callable[[np.ndarray], np.ndarray]


def _embedded(data: Dataset, points: np.ndarray) -> np.ndarray:
    metric, scale = data.geometry.metric, data.geometry.scale
    if metric == "great_circle":
        return unit_vectors(points)
    if metric not in NORMS:
        raise ValueError("The baselines need coordinates and a named metric.")
    centred = points - data.points[0]
    scaled = centred * scale if scale.ndim == 1 else centred @ scale.T
    return scaled / (data.geometry.along_axes(np.ptp(data.points, axis=0)).max() or 1)


def neighbours(data: Dataset, count: int) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Gives the relative distances and the numbers [m, count] of the nearest positions."""
    tree = KDTree(_embedded(data, data.positions.points), balanced_tree=False)
    ranks, order = range(1, min(count, tree.n) + 1), NORMS.get(str(data.geometry.metric), 2)
    return lambda queries: tree.query(_embedded(data, queries), ranks, p=order, workers=-1)


def inverse_distance(data: Dataset, count: int = 8) -> Predict:
    """The mean of the nearest positions, weighted by 1 / distance²."""
    find = neighbours(data, count)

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
