"""Conformal intervals, wider where the data are steep or far away."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from holderjax.engine.checks import check_number
from holderjax.learn.dataset import Dataset, pooled
from holderjax.learn.folds import HeldOut
from holderjax.learn.methods import through
from holderjax.learn.robust import quantile

POWERS = list(itertools.product((0, 0.5, 1, 1.5, 2), (0.25, 0.5, 1, 1.5)))  # of slope and distance
TUNED_COVERAGE = 0.9
RARE = 0.02  # of the held-out rows, which are too few to trust a law beyond them
FEWEST_REPEATS = 20  # rows, to be calibrated by themselves
FEWEST_ALIKE = 10  # positions with equally many rows, to show how closely those are followed


class Gauge:
    """How hard it is to predict from some rows, at any place."""

    def __init__(self, data: Dataset, used: np.ndarray | None = None) -> None:
        self._steep = through(data, used)
        self._flat = through(replace(data, values=np.zeros(len(data))), used)

    def weight(self, queries: np.ndarray) -> np.ndarray:
        """The distance ** beta to the nearest row: the envelope of zeros, at slope 1."""
        return self._flat.envelope(queries, 1)[1]

    def slope(self, queries: np.ndarray) -> np.ndarray:
        """The least that the rows force."""
        return self._steep.evaluate(queries).slope


class Scores(NamedTuple):
    ascending: np.ndarray
    shares: np.ndarray  # of the weight up to each, a new row's being counted in the whole

    @staticmethod
    def of(scores: np.ndarray, weights: np.ndarray) -> "Scores":
        if not len(scores):
            return Scores(scores, scores)
        order, weights = np.argsort(scores), weights / weights.max()
        whole = weights.sum() + weights @ weights / weights.sum()
        return Scores(scores[order], np.cumsum(weights[order]) / whole)

    def quantile(self, coverage: float) -> float:
        """Infinite if there are too few scores to promise that coverage."""
        coverage = check_number("coverage", coverage, 0, 1, "()")
        rank = np.searchsorted(self.shares, coverage - 1e-12)
        return self.ascending[rank] if rank < len(self.shares) else np.inf


class Law(NamedTuple):
    """How errors grow. Each field has a number for the slope and one for the distance."""

    least: np.ndarray  # below which they are not taken to shrink, since noise does not
    typical: np.ndarray
    powers: np.ndarray

    def scale(self, measures: np.ndarray) -> np.ndarray:
        return np.prod((1 + np.maximum(measures.T, self.least) / self.typical) ** self.powers, 1)


class Calibration(NamedTuple):
    law: Law
    new: Scores  # errors over their scales, at positions that the fit had not seen
    repeated: Scores  # errors at positions that it had
    far: float  # the distance that held-out rows seldom exceed
    mean_scale: float

    def half_width(
        self, measures: np.ndarray, outside: np.ndarray, seen: np.ndarray, coverage: float
    ) -> np.ndarray:
        """`outside` is the way from each query to the rows' box, in standard deviations."""
        # Where no error was measured, it is taken to grow as a random walk does.
        beyond = np.maximum(measures[1] / self.far - 1, 0) + outside
        scale = self.law.scale(measures) + self.mean_scale * (np.sqrt(1 + 2 * beyond) - 1)
        half, again = self.new.quantile(coverage) * scale, self.repeated.quantile(coverage)
        return np.where(seen, again, half) if again < np.inf else half


def _repeat_errors(
    data: Dataset, held: HeldOut, used: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> Scores:
    """The error at each row that shares its position, had it alone been left out.

    A fit goes some share of the way from what the other positions suggest to a position's own
    mean. That share is measured, so one row's part can be taken out without fitting again.
    """
    place, weights = data.positions.place, data.weights * used
    means, totals = pooled(data.values, weights, place)
    counts = np.bincount(place, used).astype(int)
    rows = np.flatnonzero((held.fold >= 0) & (counts[place] > used))
    if used[rows].sum() < FEWEST_REPEATS:
        return Scores(np.zeros(0), np.zeros(0))
    examples = np.flatnonzero((held.fold >= 0) & used)
    examples = examples[np.unique(place[examples], return_index=True)[1]]
    known, suggested, fitted = place[examples], np.zeros(len(means)), np.zeros(len(means))
    suggested[known] = data.values[examples] - held.errors[examples]
    fitted[known] = function(data.points[examples])
    way, gone = (means - suggested)[known], (fitted - suggested)[known]
    unit = np.abs(way).max() or 1
    along, whole = (np.bincount(counts[known], way / unit * (a / unit)) for a in (gone, way))
    alike = np.flatnonzero((np.bincount(counts[known]) >= FEWEST_ALIKE) & (whole > 0))

    def share(count: np.ndarray) -> np.ndarray:
        if not len(alike):
            return np.clip(along.sum() / (whole.sum() or 1), 0, 1)
        return np.clip(np.interp(count, alike, along[alike] / whole[alike]), 0, 1)

    at, own = place[rows], weights[rows]
    pull = own * (data.values[rows] - means[at]) / np.maximum(totals[at] - own, 1e-9 * totals[at])
    way = (means - suggested)[at]
    without = fitted[at] - share(counts[at]) * way + share(counts[at] - used[rows]) * (way - pull)
    return Scores.of(np.abs(data.values[rows] - without), data.weights[rows])


def calibrate(
    data: Dataset,
    measured: Dataset,
    held: HeldOut,
    used: np.ndarray,
    function: Callable[[np.ndarray], np.ndarray],
) -> Calibration:
    """With the powers that make the held-out rows' intervals narrowest on average.

    `measured` has the rows in the function's metric, and `used` marks those that it relies on.
    """
    repeated = _repeat_errors(data, held, used, function)
    measures, counted = np.zeros((2, len(data))), np.zeros(len(data), bool)
    for number in range(held.fold.max() + 1):
        if (others := used & ~(own := held.fold == number)).any():
            gauge, queries = Gauge(measured, others), measured.points[own]
            measures[:, own], counted[own] = (gauge.slope(queries), gauge.weight(queries)), True
    # A much repeated position says no more about new ones than any other does.
    weights = (data.weights / np.bincount(data.positions.place)[data.positions.place])[counted]
    measures, errors, tame = (
        measures[:, counted],
        np.abs(held.errors[counted]),
        held.say[counted] > 0,
    )
    if not tame.any():
        nothing = Scores(np.zeros(0), np.zeros(0))
        return Calibration(Law(np.zeros(2), np.ones(2), np.zeros(2)), nothing, repeated, 1, 1)
    usual, say = measures[:, tame], weights[tame]
    typical = np.array([quantile(m[m > 0], 0.5, say[m > 0]) if m.any() else 1 for m in usual])
    least, (_, far) = quantile(usual.T, [RARE, 1 - RARE], say)

    def mean_scale(law: Law) -> float:
        return float(np.average(law.scale(usual), weights=say))

    def mean_width(law: Law) -> float:
        # Several quantiles, since one alone is too noisy to choose by.
        around = TUNED_COVERAGE + np.linspace(-0.05, 0.05, 11)
        return mean_scale(law) * quantile(errors[tame] / law.scale(usual), around, say).mean()

    law = min((Law(least, typical, np.array(powers)) for powers in POWERS), key=mean_width)
    new = Scores.of(errors / law.scale(measures), weights)
    return Calibration(law, new, repeated, far or 1, mean_scale(law))
