"""The nearest rows, on the host and with nothing to compile."""

from collections.abc import Callable

import numpy as np

from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import NORMS, Geometry
from holderjax.learn.dataset import Dataset
from holderjax.learn.robust import quantile
from holderjax.regions import unit_vectors

SAMPLED = 4096  # points, about, that give a centre and a unit
FARTHEST = 1e100  # units, whose square is finite
DISTANCES_AT_ONCE = 2**22


def has_coordinates(geometry: Geometry) -> bool:
    return geometry.metric == "great_circle" or geometry.metric in NORMS


def _embedding(geometry: Geometry, points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    if geometry.metric == "great_circle":
        return unit_vectors
    low, centre, high = quantile(points[:: len(points) // SAMPLED + 1], [0.1, 0.5, 0.9])
    scale = geometry.scale / (geometry.along_axes(high - low).max() or 1)

    def embedded(places: np.ndarray) -> np.ndarray:
        scaled = (places - centre) * scale if scale.ndim == 1 else (places - centre) @ scale.T
        return np.clip(scaled, -FARTHEST, FARTHEST)

    return embedded


def neighbours(
    geometry: Geometry, points: np.ndarray, count: int
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Gives the relative distances and the numbers [m, count] of the nearest `points`."""
    from scipy.spatial import KDTree

    if not has_coordinates(geometry):
        raise ValueError("The baselines need coordinates and a named metric.")
    embedded = _embedding(geometry, points)
    tree = KDTree(embedded(points), balanced_tree=False)
    ranks, order = range(1, min(count, tree.n) + 1), NORMS.get(str(geometry.metric), 2)
    return lambda queries: tree.query(embedded(queries), ranks, p=order, workers=-1)


def nearest_others(data: Dataset, asked: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """[asked, count]: in any metric, the nearest rows of `among` to each, itself left out."""
    count = min(count, len(among) - 1)
    if has_coordinates(data.geometry):
        nearest = neighbours(data.geometry, data.points[among], count + 1)(data.points[asked])[1]
    else:
        options = data.geometry.options
        cloud = Cloud.read(data.points, None, **options, duplicates="keep")
        blocks = np.array_split(asked, len(asked) * len(among) // DISTANCES_AT_ONCE + 1)
        distances = (cloud.distances(block[:, None], among[None]) for block in blocks)
        nearest = np.vstack([np.argsort(d, kind="stable")[:, : count + 1] for d in distances])
    rows = among[nearest]
    others_first = np.argsort(rows == asked[:, None], axis=1, kind="stable")
    return np.take_along_axis(rows, others_first[:, :count], 1)
