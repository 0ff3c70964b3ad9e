"""Labelled rows that may share positions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Geometry, Metric
from holderjax.engine.samples import (
    check_finite,
    first_at_position,
    read_samples,
    report_conflicts,
    warn_if_lopsided,
)


class Positions(NamedTuple):
    """Distinct, in the order of their first rows."""

    points: np.ndarray  # for precomputed distances, column numbers
    values: np.ndarray  # the weighted mean of the rows there
    weights: np.ndarray
    rows: np.ndarray  # the first there
    place: np.ndarray  # the position of each row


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
        return Positions(points[kept], *pooled(self.values, self.weights, place), kept, place)


def pooled(
    values: np.ndarray, weights: np.ndarray, place: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and the total weight at each position; the mean is 0 where that is."""
    total = np.bincount(place, weights)
    # From departures, so that rows which agree give their own value to the last bit.
    rows, first = np.flatnonzero(weights)[::-1], np.zeros(len(total))
    first[place[rows]] = values[rows]
    departure = np.bincount(place, weights * (values - first[place]))
    return first + departure / np.where(total > 0, total, 1), total


def fingerprints(rows: np.ndarray, seed: int) -> np.ndarray:
    """A random number for each row, which depends on its contents and not on its place."""
    keys = np.full(len(rows), np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    for column in rows.T:
        keys ^= (column + 0.0).view(np.uint64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            keys ^= keys >> np.uint64(31)
            keys *= np.uint64(factor)
    return keys


def rows_of(cloud: Cloud) -> Dataset:
    """As the caller gave them."""
    points, labels = cloud.given.astype(float, copy=False), cloud.labels[:, 0]
    return Dataset(points, labels, np.ones(len(labels)), cloud.samples.geometry)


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
    return Dataset(given, samples.values[:, 0], weights, samples.geometry.for_own_use)
