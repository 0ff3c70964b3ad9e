"""Checked host samples, and the questions that they can be asked about one another."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from holderjax.engine.checks import Array, as_numbers, is_traced
from holderjax.engine.geometry import Geometry, Metric
from holderjax.engine.host import programs
from holderjax.engine.host.devices import device_for, in_double, is_small, using
from holderjax.engine.host.indexes import build_indexes
from holderjax.engine.model import padded
from holderjax.engine.samples import Samples, clean_samples, read_samples
from holderjax.kernels import nearby, nets, search
from holderjax.kernels.arrays import bucket, like
from holderjax.kernels.cones import Steepest
from holderjax.kernels.metrics import Space

DIAMETER_WORK = 2**24  # distances spent on proving a diameter


def question_among(
    geometry: Geometry, points: Array, given: Array, dtype: Any
) -> tuple[Steepest, Array]:
    """As `Geometry.question`, where the queries are the samples."""
    question, unit = geometry.question(points, dtype)
    if geometry.metric == "precomputed":
        question = replace(question, space=question.space.locate(given.astype(dtype), None)[0])
    return question, unit


class Cloud:
    """Distinct positions. Its methods speak of these; `place` maps the caller's rows to them."""

    def __init__(
        self, samples: Samples, given: np.ndarray, place: np.ndarray, labels: np.ndarray
    ) -> None:
        self.samples, self.given, self.place = samples, given, place
        self.labels = labels  # the caller's values [rows, k], before any were merged

    @classmethod
    def read(
        cls, points: Any, values: Any, beta: Any, metric: Metric, scale: Any, duplicates: str
    ) -> "Cloud":
        """`values` may be None."""
        if values is None:
            values = np.zeros(as_numbers(points, "points").shape[:1])
        samples, given = read_samples(points, values, beta, metric, scale)
        if is_traced(samples, given):
            raise ValueError(
                "This function needs the samples' numbers, so it cannot run under jit, vmap or "
                "grad."
            )
        samples = replace(samples, geometry=samples.geometry.for_own_use)
        merged, place = clean_samples(samples, given, duplicates)
        return cls(merged, np.asarray(given), place, np.asarray(samples.values, float))

    @classmethod
    def labelled(
        cls, points: Any, values: Any, beta: Any, metric: Metric, scale: Any, duplicates: str
    ) -> "Cloud":
        """With exactly one value a point."""
        cloud = cls.read(points, as_numbers(values, "values"), beta, metric, scale, duplicates)
        if not cloud.samples.one_column:
            raise ValueError("values must have shape [n] here. Take several columns one at a time.")
        return cloud

    def subset(self, chosen: np.ndarray) -> "Cloud":
        """The positions where `chosen` is true, with all their rows."""
        rows = chosen[self.place]
        samples = self.samples.subset(np.flatnonzero(chosen), self.samples.values[chosen, 0])
        return Cloud(
            samples, self.given, (np.cumsum(chosen) - 1)[self.place[rows]], self.labels[rows]
        )

    def weights(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """distance ** beta between positions, which broadcast."""
        return self.distances(first, second) ** self.samples.geometry.beta

    def __len__(self) -> int:
        return len(self.samples.rows)

    @property
    def small(self) -> bool:
        return is_small(len(self), len(self), self.samples.geometry.box_dim)

    def search_among(self, anchors: int, often: bool = False) -> str:
        """The search for so many of the positions, by all of them."""
        with using(device_for(self.small)):
            return search.choose(anchors, len(self), self.samples.geometry.box_dim, often)

    @cached_property
    def search(self) -> str:
        """Nets and relabelling search many times."""
        return self.search_among(len(self), often=True)

    @cached_property
    def question(self) -> tuple[Steepest, float]:
        """In float64, with its unit of distance."""
        question, unit = question_among(
            self.samples.geometry, self.samples.points, self.given, np.float64
        )
        return question, float(unit)

    @cached_property
    def _plain(self) -> Any:
        return self._index(self.samples.points, self.search)

    def _index(self, points: np.ndarray, kind: str) -> Any:
        """A float64 index on constant values."""
        space, capacity = self.question[0].space, search.capacity(kind, len(points))
        with using(device_for(self.small)):
            indexes = build_indexes(kind, space, points, np.zeros((len(points), 1)), True, capacity)
        return jax.tree.map(lambda a: a[0], indexes)

    def run(self, kernel: Callable[..., Any], *arguments: Any, **static: Any) -> Any:
        """In float64, with results on the host."""
        return in_double(lambda: programs.call(kernel, *arguments, **static), self.small)

    def _on_index(self, kernel: Callable[..., Any], *arguments: Any, **static: int) -> Any:
        return self.run(kernel, self._plain, self.question[0].space, *arguments, **static)

    def net(self, radius: float, order: np.ndarray) -> np.ndarray:
        """The greedy net of the positions in `order`, in that order."""
        rank = np.full(search.capacity(self.search, len(self)), nearby.LAST, np.int32)
        rank[order] = np.arange(len(order))
        centres = self._on_index(
            nets.greedy_net, rank, np.int32(len(self)), np.float64(radius / self.question[1])
        )
        return order[centres[order]]

    def neighbours(self, k: int) -> np.ndarray:
        """[positions, min(k, positions - 1)]: the nearest others."""
        k = min(k, len(self) - 1)
        if not k:
            return np.zeros((len(self), 0), int)
        return self._on_index(nearby.neighbours, np.int32(len(self)), k=k)[: len(self)]

    def nearest(self, centres: np.ndarray) -> np.ndarray:
        """For each position, which of the `centres` is nearest; ties go to the first."""
        index = self._index(self.samples.points[centres], self.search_among(len(centres)))
        own, count = self._plain, np.int32(len(self))
        found = self.run(nearby.nearest, index, self.question[0].space, own.anchors.sites, count)
        return found[np.argsort(own.rows[:count])].astype(int)

    @cached_property
    def farthest_pair(self) -> tuple[float, int, int]:
        """The diameter and its ends: exact up to 4,096 positions, and at least half beyond."""
        probes = max(DIAMETER_WORK // len(self), 32)
        space, points = self.question[0].space, padded(self.samples.points, bucket(len(self), 2**8))
        found = self.run(nearby.farthest_pair, space, space.sites(points), probes)
        return float(found[0]) * self.question[1], int(found[1]), int(found[2])

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Between positions, which broadcast."""
        space, unit = self.question[0].space, self.question[1]
        ends = self.samples.points[like(first, second)], self.samples.points[like(second, first)]
        return np.sqrt(self.run(_squared, space, *ends)) * unit


def _squared(space: Space, first: Array, second: Array) -> Array:
    return space.squared(space.sites(first), space.sites(second))
