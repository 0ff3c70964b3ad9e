"""Statistics that a few wild numbers cannot move, and that leave an honest heavy tail whole."""

from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.bulk import corners

GAP = 5  # a ratio of distances from the median
MOST_WILD = 0.1  # of all numbers
MOST_WILD_OFF_CENTRE = 0.25  # of those that differ from the median, so that rare flags are tame
HEAVY_ROWS = 10
GLANCE = 1024  # numbers


class Fence(NamedTuple):
    """Numbers further than `reach` from `centre` are far out."""

    centre: float
    reach: float

    def beyond(self, numbers: np.ndarray) -> np.ndarray:
        return np.abs(numbers - self.centre) > self.reach


NO_FENCE = Fence(0, np.inf)


def quantile(numbers: np.ndarray, share: Any, weights: np.ndarray | None = None) -> Any:
    """Of each column. It is one of the numbers, so that a weight of 2 is the same as a repeat."""
    if weights is not None and not np.ptp(weights):
        weights = None  # which needs no sort
    return np.quantile(numbers, share, axis=0, method="inverted_cdf", weights=weights)


def heavy_weight(weights: np.ndarray) -> float:
    """That of the heavy rows, which a few that are heavier still cannot raise."""
    return float(np.sort(weights)[-HEAVY_ROWS:][0])


def _plainly_tame(columns: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """A glance that spares most columns a sort. At twice `MOST_WILD`, a sample cannot mislead."""
    if len(columns) <= 2 * GLANCE or (weights is not None and np.ptp(weights)):
        return np.zeros(columns.shape[1], bool)
    sample = columns[np.random.default_rng(0).integers(len(columns), size=GLANCE)]
    low, centre, high = np.sort(sample, axis=0)[[int(GLANCE * share) for share in (0.4, 0.5, 0.6)]]
    usual = np.sort(np.abs(sample - centre), axis=0)[int(GLANCE * (1 - 2 * MOST_WILD))]
    least, greatest = corners(columns)
    return np.maximum(greatest - low, high - least) <= GAP * usual


def fence(numbers: np.ndarray, weights: np.ndarray | None = None) -> Fence:
    """At `GAP` times the first distance from the median at which the tail stops thinning out.

    An honest tail, even Cauchy's, has lost most of its numbers by `GAP` times any distance. Wild
    numbers lie past a stretch in which it loses fewer than half.
    """
    if _plainly_tame(numbers[:, None], weights)[0]:
        return NO_FENCE
    weights = np.ones(len(numbers)) if weights is None else weights / weights.max()
    centre = float(quantile(numbers, 0.5, weights))
    away = np.abs(numbers - centre)
    most = min(MOST_WILD * weights.sum(), MOST_WILD_OFF_CENTRE * weights[away > 0].sum())
    most *= 1 + 1e-9
    if weights[away >= away.max() / GAP].sum() > most:
        return NO_FENCE
    if np.ptp(weights):
        weights = weights[np.argsort(away)]
    away.sort()
    remaining = np.append(np.cumsum(weights[::-1])[::-1], 0)
    tail = away[remaining[1:] <= most]
    past, far_past = (remaining[np.searchsorted(away, k * tail, "right")] for k in (1, GAP))
    ends = tail[(past <= most) & (2 * far_past > past * (1 + 1e-9))]
    return Fence(centre, float(GAP * ends[0])) if len(ends) else NO_FENCE


def far_cells(points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """[n, d]: those that are far out in their column."""
    far = np.zeros(points.shape, bool)
    for column in np.flatnonzero(~_plainly_tame(points, weights)):
        numbers = points[:, column].copy()
        far[:, column] = fence(numbers, weights).beyond(numbers)
    return far


def root_mean_square(errors: np.ndarray, weights: np.ndarray | None = None) -> float:
    if not len(errors):
        return np.nan
    largest = np.abs(errors).max() or 1  # so that no square overflows
    return float(largest * np.sqrt(np.average((errors / largest) ** 2, weights=weights)))
