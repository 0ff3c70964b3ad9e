"""Labelled rows that may share positions, and their division into folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.geometry import Geometry, Metric
from holderjax.engine.samples import (
    check_finite,
    first_at_position,
    read_samples,
    report_conflicts,
    warn_if_lopsided,
)

FOLDS = 5
ENOUGH_HELD_OUT = 2000  # further folds are skipped once this many positions have been


class Positions(NamedTuple):
    """Distinct, in the order of their first rows."""

    points: np.ndarray  # for precomputed distances, column numbers
    values: np.ndarray  # the weighted mean of the rows there
    weights: np.ndarray
    rows: np.ndarray  # the first there
    place: np.ndarray  # the position of each row


class HeldOut(NamedTuple):
    """For each row: its fold, or -1; and its value less the prediction made without that fold."""

    fold: np.ndarray
    errors: np.ndarray

    @property
    def rmse(self) -> float:
        return root_mean_square(self.errors[self.fold >= 0])


@dataclass(frozen=True)
class Dataset:
    """Checked rows, each with one value and a positive weight."""

    points: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.values)

    def columns(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`queries` as `subset(rows)` takes them."""
        return queries[:, rows] if self.geometry.metric == "precomputed" else queries

    def subset(self, rows: np.ndarray) -> "Dataset":
        points = self.columns(self.points[rows], rows)
        geometry = replace(self.geometry, dim=points.shape[1])
        return Dataset(points, self.values[rows], self.weights[rows], geometry)

    def split(self, held: np.ndarray) -> tuple["Dataset", np.ndarray]:
        """The other rows, and the `held` ones as queries for a model of those."""
        return self.subset(~held), self.columns(self.points[held], ~held)

    def warn_of_conflicts(self) -> None:
        first = self.positions.rows[self.positions.place]
        report_conflicts(self.values[:, None], first, "mean")

    @cached_property
    def positions(self) -> Positions:
        precomputed = self.geometry.metric == "precomputed"
        given = self.geometry.canonical(self.points)
        first = first_at_position(given, precomputed)
        points = np.arange(len(self), dtype=float)[:, None] if precomputed else given
        leads = first == np.arange(len(self))
        kept, place = np.flatnonzero(leads), (np.cumsum(leads) - 1)[first]
        weights = np.bincount(place, self.weights)
        # From departures, so that rows which agree give their own value to the last bit.
        departure = np.bincount(place, self.weights * (self.values - self.values[first]))
        return Positions(
            points[kept], self.values[kept] + departure / weights, weights, kept, place
        )


def checked_dataset(
    points: Any,
    values: Any,
    weights: np.ndarray | None,
    beta: float,
    metric: Metric,
    scale: Any,
    warn_of_scale: bool = True,
) -> Dataset:
    samples, given = read_samples(points, values, beta, metric, scale)
    samples, given = samples.on_host(), np.asarray(given, float)
    check_finite(samples, given)
    if warn_of_scale:
        warn_if_lopsided(samples.points, samples.geometry)
    if not samples.one_column:
        raise ValueError("values must have shape [n] here. Take several columns one at a time.")
    weights = np.ones(len(given)) if weights is None else weights
    return Dataset(given, samples.values[:, 0], weights, samples.geometry)


def root_mean_square(errors: np.ndarray) -> float:
    if not len(errors):
        return np.nan
    largest = np.abs(errors).max() or 1  # so that no square overflows
    return float(largest * np.sqrt(np.mean((errors / largest) ** 2)))


def random_folds(count: int, seed: int, enough: float = ENOUGH_HELD_OUT) -> np.ndarray:
    """The fold of each of `count` things, or -1 for those that need never be held out."""
    fold = np.random.default_rng(seed).permutation(count) % FOLDS
    return np.where((fold * count < enough * FOLDS) & (count > 1), fold, -1)
