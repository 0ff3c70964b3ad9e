"""Finding wild rows. The labels of a real peak lie together, and blunders only by chance."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from holderjax.engine.checks import AboutRows
from holderjax.engine.geometry import NORMS
from holderjax.learn.dataset import Dataset, fingerprints
from holderjax.learn.features import Features
from holderjax.learn.folds import HeldOut
from holderjax.learn.neighbours import nearest_others
from holderjax.learn.robust import GAP, far_cells, fence, quantile

POPULATION, POPULATION_SHARE = 5, 0.03  # distinct cells, and their share of a column
NEIGHBOURS = 16
# A label is believed if chance would gather its witnesses less often than (CREDIT / far)², where
# `far` is its distance from the median in fences. So the further out, the more it must show.
CREDIT, MOST_CHANCE, LEAST_CHANCE = 3, 0.25, 1e-4
FEWEST_TO_CHOOSE = 3  # witnesses, for features to be chosen by them
GROUND = 7  # the nearest rows, which say what a label stands on
ON_LOW_GROUND = 0.01  # times that chance, if most of them lie on the other side of the median
CHASM = 1e20  # times all smaller departures. Such a label is a fill value, in any company.
SPIKE = 10  # median held-out errors
RUINOUS = 1 / 3  # of the squared held-out error. Spikes that make less are not worth a second fit.


class WildRowsWarning(AboutRows, UserWarning):
    """Some rows were set aside as blunders."""


def mention_wild(wild: np.ndarray) -> None:
    """For the commands. In Python, the estimators have an attribute."""
    if wild.any():
        message = "Set aside {rows} as wild: far out, and with too few like them nearby."
        warnings.warn(WildRowsWarning(message, np.flatnonzero(wild)), stacklevel=2)


def has_features(data: Dataset) -> bool:
    """Nothing says how to weigh one coordinate against another."""
    return data.geometry.metric in NORMS and bool(np.all(data.geometry.scale == 1))


def standardised(data: Dataset) -> Dataset:
    """The same rows, with a metric in which features of different units have equal say."""
    scale = Features.of(data.points, data.weights).scale
    return replace(data, geometry=replace(data.geometry, scale=np.where(scale > 0, scale, 1)))


def wild_cells(data: Dataset) -> np.ndarray:
    """Those far out in their column, unless so many and so varied as to be a remote population."""
    if data.geometry.metric not in NORMS:
        return np.zeros(data.points.shape, bool)
    far = far_cells(data.points, data.weights)
    if not far.any():
        return far
    for column in np.flatnonzero(data.weights @ far >= POPULATION_SHARE * data.weights.sum()):
        far[:, column] &= len(np.unique(data.points[far[:, column], column])) < POPULATION
    return far


def misplaced(data: Dataset, cells: np.ndarray | None = None) -> np.ndarray:
    """The rows with a wild cell. Among very many features most have one, and none stands out."""
    cells = wild_cells(data) if cells is None else cells
    if not cells.any():
        return np.zeros(len(data), bool)
    rows = cells.any(1)
    return rows & (rows[data.positions.rows].mean() < 0.5)


def unscored(data: Dataset, by_feature: bool) -> np.ndarray:
    """The rows at which an error says more about the row than about the method."""
    return wild_labels(data, by_feature) | misplaced(data)


def _distinct(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Rows less their exact copies, in an order that is random but fixed; and each row's place."""
    points = data.positions.points[data.positions.place]
    keys = fingerprints(np.column_stack([points, data.values]), 0)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _chance(hits: np.ndarray, draws: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """A bound on that of so many hits, for the best of the neighbourhoods along the last axis."""
    from scipy.special import gammaln

    def log_ways(count: Any) -> np.ndarray:
        return gammaln(count + 1) - gammaln(count - hits + 1)

    ways = log_ways(draws) + log_ways(witnesses.sum() - 1) - log_ways(len(witnesses) - 1)
    return np.exp((ways - gammaln(hits + 1)).min(-1, initial=0))


def _chance_among(nearest: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    return _chance(witnesses[nearest].cumsum(1), np.arange(1, nearest.shape[1] + 1), witnesses)


def _chance_along(column: np.ndarray, asked: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """For neighbourhoods in one feature, in which many rows may tie."""
    ranked, theirs = np.sort(column), np.sort(column[witnesses])
    rank, widths = np.searchsorted(ranked, column[asked])[:, None], 2 ** np.arange(32)
    widths = widths[widths < len(column)]
    low, high = (ranked.take(rank + sign * widths, mode="clip") for sign in (-1, 1))
    hits, draws = (
        np.searchsorted(among, high, "right") - np.searchsorted(among, low) - 1
        for among in (theirs, ranked)
    )
    return _chance(hits, draws, witnesses)


def _chance_in_few_features(data: Dataset, asked: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """In any one feature, or in the two that gather the witnesses best, since others may be idle.

    Each chance is multiplied by the number of ways to choose the features.
    """
    dim, geometry = data.geometry.dim, data.geometry
    along = np.array([_chance_along(column, asked, witnesses) for column in data.points.T])
    if dim < 3:
        return dim * along.min(0)
    theirs = data.points[witnesses] * geometry.scale
    scatter = np.abs(theirs - np.median(theirs, axis=0)).mean(0)
    best = np.lexsort([scatter, np.ptp(data.points, axis=0) == 0])[:2]
    geometry = replace(geometry, dim=2, scale=geometry.scale[best])
    plane = replace(data, points=data.points[:, best], geometry=geometry)
    nearest = nearest_others(plane, asked, np.arange(len(data)), NEIGHBOURS)
    return np.minimum(dim * along.min(0), math.comb(dim, 2) * _chance_among(nearest, witnesses))


def wild_labels(data: Dataset, by_feature: bool) -> np.ndarray:
    """The rows whose labels are far out, with too few others like them nearby to be believed.

    If `by_feature`, the metric is yet to be learnt, so nearness in few features counts too.
    """
    limit = fence(data.values, data.weights)
    if limit.reach == np.inf:
        return np.zeros(len(data), bool)
    rows, place = _distinct(data)
    data = (standardised(data) if by_feature else data).subset(rows)
    departure, wild = data.values - limit.centre, limit.beyond(data.values)
    suspects = np.flatnonzero(wild)
    side, size = np.sign(departure[suspects]), np.abs(departure[suspects])
    nearest = nearest_others(data, suspects, np.arange(len(data)), NEIGHBOURS)
    around = side[:, None] * departure[nearest]
    log_far = np.log2(size) - np.log2(limit.reach)
    credit = np.where(np.median(around[:, :GROUND], axis=1) > 0, 1, ON_LOW_GROUND) * CREDIT**2
    allowed = np.clip(credit * 4**-log_far, LEAST_CHANCE, MOST_CHANCE)
    groups = side * np.maximum(np.ceil(log_far), 1)
    for group in np.unique(groups):  # of one sign and size, which share their witnesses
        own = groups == group
        witnesses = np.sign(group) * departure > max(size[own].min() / GAP**2, limit.reach / GAP)
        chance = _chance_among(nearest[own], witnesses)
        if by_feature and witnesses.sum() >= FEWEST_TO_CHOOSE:
            chance = np.minimum(chance, _chance_in_few_features(data, suspects[own], witnesses))
        wild[suspects[own]] = witnesses.sum() * chance > allowed[own]
    # The flank of a peak that is believed.
    wild[suspects] &= ~(
        ~wild[nearest] & (around > np.maximum(size / GAP, limit.reach)[:, None])
    ).any(1)
    sizes = np.sort(np.append(size, limit.reach))
    fill = sizes[1:][sizes[1:] / CHASM > sizes[:-1]].min(initial=np.inf)
    return (wild | (np.abs(departure) >= fill))[place]


def ground(data: Dataset, asked: np.ndarray, wild: np.ndarray) -> np.ndarray:
    """[asked, some]: the labels of the nearest other rows that are not `wild`."""
    rows, place = _distinct(data)
    return data.values[nearest_others(data, rows[place[asked]], rows[~wild[rows]], GROUND)]


def mended(data: Dataset, wild: np.ndarray) -> np.ndarray:
    """The labels, with the median of its neighbours' in place of each that is `wild`."""
    values = data.values.copy()
    if wild.any():
        values[wild] = np.median(ground(data, np.flatnonzero(wild), wild), axis=1)
    return values


def spikes(measured: Callable[[], Dataset], held: HeldOut, wild: np.ndarray) -> np.ndarray:
    """Labels within the fence that stand alone above their neighbours', if they ruined a fit.

    `measured` gives the rows in that fit's metric.
    """
    none, errors = np.zeros(len(wild), bool), np.where(held.say > 0, np.abs(held.errors), 0)
    if np.count_nonzero(held.say) < 2 * NEIGHBOURS or not errors.any():
        return none
    least = SPIKE * quantile(errors, 0.5, held.say)
    squares = held.say * (errors / errors.max()) ** 2
    if squares[errors > least].sum() < RUINOUS * squares.sum():
        return none
    data = measured()
    inside = ~fence(data.values, data.weights).beyond(data.values) & ~wild

    def alone(asked: np.ndarray) -> np.ndarray:
        around, found = ground(data, np.flatnonzero(asked), wild), none.copy()
        level = np.median(around, axis=1)
        spread, rise = np.abs(around.T - level).max(0), np.abs(data.values[asked] - level)
        found[asked] = (rise > least) & (rise > GAP * spread) & (spread > 0)
        return found

    asked = inside & (errors > least)
    if not asked.any() or squares[alone(asked)].sum() < RUINOUS * squares.sum():
        return none
    return alone(inside & ((errors > least) | (held.say == 0)))
