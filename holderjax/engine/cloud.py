"""Checked host samples, and the questions that they can be asked about one another."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from holderjax.engine.checks import Array, as_numbers, is_traced
from holderjax.engine.geometry import Geometry, Metric
from holderjax.engine.model import padded
from holderjax.engine.precision import working_in
from holderjax.engine.programs import compiled
from holderjax.engine.samples import Samples, clean_samples, read_samples
from holderjax.engine.streaming import apart
from holderjax.kernels import nearby, nets, search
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


def in_double(task: Callable[[], Any]) -> Any:
    """Run `task` in 64-bit mode and outside any trace, and bring its arrays to the host."""

    def run() -> Any:
        with working_in(np.float64):
            return jax.device_get(task())

    return apart(run)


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
    def search(self) -> str:
        return search.choose(len(self), len(self), self.samples.geometry.box_dim)

    @cached_property
    def question(self) -> tuple[Steepest, float]:
        """In float64, with its unit of distance."""
        question, unit = question_among(
            self.samples.geometry, self.samples.points, self.given, np.float64
        )
        return question, float(unit)

    @cached_property
    def _plain(self) -> tuple[Any, Any]:
        return self._index(self.samples, self.search)

    def _index(self, samples: Samples, kind: str) -> tuple[Any, Any]:
        """A float64 index on constant values, and the sites in the samples' order."""
        points = padded(samples.points, search.capacity(kind, len(samples.rows)))
        return compiled(search.build_plain, "search")(
            kind, self.question[0].space, points, len(samples.rows)
        )

    def _on_index(self, kernel: Callable[..., Any], *arguments: Any, **static: int) -> Any:
        """kernel(index, space, *arguments), in float64."""
        run: Any = compiled(kernel, *static)
        return in_double(lambda: run(self._plain[0], self.question[0].space, *arguments, **static))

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
        kind = search.choose(len(centres), len(self), self.samples.geometry.box_dim)

        def task() -> Any:
            index = self._index(self.samples.subset(centres, np.zeros(len(centres))), kind)[0]
            own = self._plain[0]
            return own.rows, compiled(nearby.nearest)(
                index, self.question[0].space, own.anchors.sites, np.int32(len(self))
            )

        rows, found = (array[: len(self)] for array in in_double(task))
        return found[np.argsort(rows)].astype(int)

    @cached_property
    def farthest_pair(self) -> tuple[float, int, int]:
        """The diameter and its ends: exact up to 4,096 positions, and at least half beyond."""
        probes = max(DIAMETER_WORK // len(self), 32)
        found = in_double(
            lambda: compiled(nearby.farthest_pair)(self.question[0].space, self._plain[1], probes)
        )
        return float(found[0]) * self.question[1], int(found[1]), int(found[2])

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Between positions, which broadcast."""
        space, unit = self.question[0].space, self.question[1]
        ends = self.samples.points[first], self.samples.points[second]
        return np.sqrt(in_double(lambda: _squared(space, *ends))) * unit


@jax.jit
def _squared(space: Space, first: Array, second: Array) -> Array:
    return space.squared(space.sites(first), space.sites(second))
