"""Nets, their Voronoi cells, and covering numbers."""

from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.checks import as_numbers, check_number
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric


class Covering(NamedTuple):
    """Bounds on the least number of balls of each radius that cover the points."""

    radius: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def shuffled(cloud: Cloud, seed: int) -> np.ndarray:
    """Positions in the order in which `default_rng(seed).permutation(rows)` first meets them."""
    order = np.random.default_rng(seed).permutation(len(cloud.place))
    if len(cloud) == len(order):
        return order
    met = cloud.place[order]
    return met[np.sort(np.unique(met, return_index=True)[1])]


def net(
    points: Any, radius: float, metric: Metric = "euclidean", *, scale: Any = None, seed: int = 0
) -> np.ndarray:
    """Rows, in increasing order, that are more than `radius` apart and within it of every point.

    It is the greedy net in the order `np.random.default_rng(seed).permutation(n)`, with the first
    row at a position standing for all of them.

    Example:
        >>> len(net([0, 0.1, 5, 5.1, 9], radius=1))
        3
    """
    radius = check_number("radius", radius)
    cloud = Cloud.read(points, None, 1, metric, scale, "quiet")
    return np.sort(cloud.samples.rows[cloud.net(radius, shuffled(cloud, seed))])


def voronoi(
    points: Any, centres: Any, metric: Metric = "euclidean", *, scale: Any = None
) -> np.ndarray:
    """For each point, the place in `centres` (rows of `points`) of the nearest; ties to the first.

    Example:
        >>> voronoi([0, 1, 2, 3, 4], centres=[4, 0])
        array([1, 1, 0, 0, 0])
    """
    cloud = Cloud.read(points, None, 1, metric, scale, "quiet")
    centres = as_numbers(centres, "centres")
    count = len(cloud.place)
    if (
        centres.dtype.kind not in "iu"
        or centres.ndim != 1
        or not centres.size
        or not 0 <= centres.min() <= centres.max() < count
    ):
        raise ValueError(
            f"centres must be one or more row numbers from 0 to {count - 1}, as `net` returns."
        )
    return cloud.nearest(cloud.place[centres])[cloud.place]


def covering_numbers(
    points: Any, radii: Any, metric: Metric = "euclidean", *, scale: Any = None, seed: int = 0
) -> Covering:
    """Bounds on the covering number N(t) of these points: |net(2t)| <= N(t) <= |net(t)|.

    They say nothing certain of the space that the points were drawn from.
    """
    radii = np.array([check_number("A radius", r) for r in np.ravel(as_numbers(radii, "radii"))])
    cloud = Cloud.read(points, None, 1, metric, scale, "quiet")
    order = shuffled(cloud, seed)
    size = {radius: len(cloud.net(radius, order)) for radius in {*radii, *(2 * radii)}}
    return Covering(radii, *(np.array([size[factor * r] for r in radii]) for factor in (2, 1)))
