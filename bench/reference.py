"""The PMSE in float64 NumPy. It shares no code with the package, so it can judge it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

EARTH_RADIUS_KM = 6371.0088
SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev"}


def great_circle(query: np.ndarray, points: np.ndarray) -> np.ndarray:
    def near(longitude: np.ndarray) -> np.ndarray:
        return longitude - 360 * np.round(longitude / 360)

    def cosine(latitude: np.ndarray) -> np.ndarray:
        return np.sin(np.radians(90 - np.abs(latitude)))

    # Half a turn is taken from each side before subtracting, which is exact across the seam.
    own, other = near(query[0]), near(points[:, 0])
    half_turn = 180 * np.round((other - own) / 360)
    east = np.radians((other - half_turn) - (own + half_turn)) / 2
    north, middle = (np.radians(points[:, 1] + sign * query[1]) / 2 for sign in (-1, 1))
    both = cosine(points[:, 1]) * cosine(query[1])
    inside = np.sin(north) ** 2 + both * np.sin(east) ** 2
    outside = np.sin(middle) ** 2 + both * np.cos(east) ** 2
    return 2 * EARTH_RADIUS_KM * np.arctan2(np.sqrt(inside), np.sqrt(outside))


def distances(
    points: Any, queries: Any, metric: str = "euclidean", scale: Any = None
) -> Iterator[np.ndarray]:
    """Each query's distances to all points."""
    points, queries = (np.asarray(a, float).reshape(len(a), -1) for a in (points, queries))
    for query in queries:
        if metric == "great_circle":
            yield great_circle(query, points)
        elif scale is None:
            yield cdist(query[None], points, SCIPY_NAMES[metric])[0]
        else:
            offsets = (points - query) @ (
                np.diag(scale) if np.ndim(scale) == 1 else np.transpose(scale)
            )
            yield cdist(np.zeros_like(offsets[:1]), offsets, SCIPY_NAMES[metric])[0]


def solve(values: np.ndarray, weights: np.ndarray, slope: float = 0.0) -> tuple[float, float]:
    """Value and slope by Dinkelbach's iteration, from any `slope` below the true one."""
    if not weights.all():
        own, apart = values[weights.argmin()], weights > 0
        return own, (np.abs(values[apart] - own) / weights[apart]).max(initial=0)
    if len(values) > 4096 and not slope:  # a subsample's slope is a lower bound
        slope = solve(values[::64], weights[::64])[1] * (1 - 1e-9)
    value = values[0]
    while True:
        ceiling, floor = values + slope * weights, values - slope * weights
        low, high = ceiling.argmin(), floor.argmax()
        steeper = (values[high] - values[low]) / (weights[low] + weights[high])
        if steeper <= slope:
            return value, slope
        slope, value = steeper, values[low] + steeper * weights[low]
        # Only anchors that some other still conflicts with can be in the final pair.
        live = (floor >= ceiling[low]) | (ceiling <= floor[high])
        live[[low, high]] = True
        values, weights = values[live], weights[live]


def pmse(
    points: Any,
    values: Any,
    queries: Any,
    beta: float = 1.0,
    metric: str = "euclidean",
    scale: Any = None,
) -> np.ndarray:
    """[2, m]: the value and the slope at each query. The points must be distinct."""
    values = np.asarray(values, float)
    base = values.min()
    raised = values - base
    found = np.array(
        [solve(raised, row**beta) for row in distances(points, queries, metric, scale)]
    )
    return found.T + np.array([[base], [0]])
