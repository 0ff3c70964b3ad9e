"""Rows that are held out, and the errors made on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from holderjax.learn.dataset import Dataset, fingerprints
from holderjax.learn.robust import root_mean_square

Predict = Callable[[np.ndarray], np.ndarray]
FOLDS = 5
ENOUGH_HELD_OUT = 2000  # further folds are skipped once this many positions have been
LARGEST_FOLD = 5000  # positions. So many also share a large job's own program.


class HeldOut(NamedTuple):
    """For each row."""

    fold: np.ndarray  # or -1
    errors: np.ndarray  # its value less the prediction made without that fold
    say: np.ndarray  # in a score: its weight, or 0 if it is wild or was never held out

    @property
    def rmse(self) -> float:
        return root_mean_square(self.errors[self.say > 0], self.say[self.say > 0])

    @property
    def mae(self) -> float:
        return float(np.average(np.abs(self.errors[self.say > 0]), weights=self.say[self.say > 0]))


def random_folds(count: int, seed: int, enough: float = ENOUGH_HELD_OUT) -> np.ndarray:
    """The fold of each of `count` things, or -1 for those that need never be held out."""
    fold = np.random.default_rng(seed).permutation(count) % FOLDS
    return np.where((fold * count < enough * FOLDS) & (count > 1), fold, -1)


def position_folds(data: Dataset, seed: int, enough: float = ENOUGH_HELD_OUT) -> np.ndarray:
    """Random folds that are the same for every method, in any order of the rows."""
    points = data.positions.points
    fold = np.full(len(points), -1)
    if len(points) <= FOLDS * LARGEST_FOLD:
        fold[np.lexsort(points.T)] = random_folds(len(points), seed, enough)
    else:
        fold[np.argpartition(fingerprints(points, seed), LARGEST_FOLD)[:LARGEST_FOLD]] = 0
    return fold


def row_folds(data: Dataset, seed: int, enough: float = ENOUGH_HELD_OUT) -> np.ndarray:
    """Rows at one position stay together, or they would predict one another."""
    return position_folds(data, seed, enough)[data.positions.place]


def scored(data: Dataset, fold: np.ndarray, errors: np.ndarray, wild: np.ndarray) -> HeldOut:
    held = fold >= 0
    return HeldOut(fold, np.where(held, errors, np.nan), data.weights * (held & ~wild))


def hold_out(
    data: Dataset,
    fold: np.ndarray,
    fit: Callable[[Dataset], Predict],
    wild: np.ndarray,
) -> HeldOut:
    """`fit` is given the `wild` rows too, as it would be in use, but is not scored on them."""
    errors = np.full(len(data), np.nan)
    for number in range(fold.max() + 1):
        training, queries = data.split(held := fold == number)
        errors[held] = data.values[held] - fit(training)(queries)
    return scored(data, fold, errors, wild)
