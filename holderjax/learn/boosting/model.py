"""The fitted model, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from holderjax.engine.checks import require_memory
from holderjax.engine.geometry import NORMS, Geometry, check_geometry, limbs
from holderjax.engine.host import runner
from holderjax.engine.host.devices import device_for, is_small, using
from holderjax.engine.host.queries import Gridded, Part, Queries, Scattered
from holderjax.engine.host.runner import Plan, Progress
from holderjax.engine.host.solver import BROKEN_METRIC
from holderjax.engine.precision import single_blur
from holderjax.kernels import tuning
from holderjax.kernels.arrays import bucket
from holderjax.kernels.batches import Batch
from holderjax.kernels.cones import Question, Steepest
from holderjax.kernels.metrics import Normed
from holderjax.learn.boosting import stages
from holderjax.learn.boosting.chain import MOST_COLUMNS, Band, band_layout, cast
from holderjax.learn.boosting.trend import trend_at
from holderjax.learn.boosting.warp import Pieces, Warp, greatest_stretch, warped
from holderjax.learn.features import Features

NUMBERS_AT_ONCE = 2**20  # coordinates in a batch. Each batch builds every stage's index anew.


class Learnt(NamedTuple):
    """One metric on the features that stands for those of all the stages."""

    features: Features
    pieces: Pieces
    warp: Warp

    def image(self, points: np.ndarray) -> np.ndarray:
        return warped(self.pieces, self.warp, self.features.standard(points), np)

    def scales(self, points: np.ndarray) -> np.ndarray:
        """The mean stretch of each feature over `points`. The one with most say gets spread 1."""
        bent = warped(self.pieces, self.warp._replace(mix=None), self.features.clamped(points), np)
        say = bent.std(0)
        if self.warp.mix is not None:
            say *= np.linalg.norm(np.eye(len(say)) + self.warp.mix, axis=1)
        return say / (say.max() or 1) * self.features.scale


def stage_question(geometry: Geometry, points: np.ndarray) -> tuple[Question, float]:
    """The kernels' question, in float32 where that will do, and their unit of distance ** beta."""
    blur = single_blur(geometry, points)
    dtype = np.float64 if blur is None else np.float32
    question, unit = geometry.question(points, dtype)
    space = question.space
    if isinstance(space, Normed):
        space = replace(space, most_columns=MOST_COLUMNS)
    blurred = Steepest(space, question.exponent, np.asarray(blur or 0, dtype))
    return blurred, float(unit**geometry.beta)


def image_geometry(geometry: Geometry) -> Geometry:
    """The same norm and beta, for features that are already scaled."""
    return check_geometry(np.zeros((1, geometry.dim)), None, geometry.beta, geometry.metric, None)


def _batch_size(queries: int, dim: int) -> int:
    """One of three, since each is compiled, and padding costs every stage."""
    most = max(NUMBERS_AT_ONCE // bucket(dim), 64)
    if not tuning.on_cpu():
        return min(8 * most, 2**15 if queries <= 2**17 else 2**20 if queries <= 2**22 else 8 * most)
    return min(most, 2**10 if queries <= 2**13 else 2**15 if queries <= 2**17 else most)


@dataclass(frozen=True)
class Boosted:
    """A trend plus a sum of PMSEs, of one value column. It is called as an `Extension` is."""

    geometry: Geometry
    points: np.ndarray  # as the stages measure them
    learnt: Learnt | None
    trend: np.ndarray
    bands: list[Band]
    unit: float  # of the stages' values, in the caller's
    limits: tuple[float, float]

    def __call__(self, queries: Any, *, progress: Progress | None = None) -> np.ndarray:
        rows, shape = self.geometry.query_rows(queries)
        return self._run(Scattered(np.asarray(rows)), shape, progress)

    def grid(self, *axes: Any, progress: Progress | None = None) -> np.ndarray:
        checked = [np.asarray(axis) for axis in self.geometry.grid_axes(axes)]
        shape = tuple(len(axis) for axis in reversed(checked))
        return self._run(Gridded(checked), shape, progress)

    def slope_bound(self, queries: Any) -> np.ndarray:
        """At least the slope at each query; with a learnt metric, in standardised features."""
        rows, shape = self.geometry.query_rows(queries)
        return self._run(Scattered(np.asarray(rows)), shape, None, bounded=True)

    @cached_property
    def _question(self) -> tuple[Question, float]:
        geometry = image_geometry(self.geometry) if self.learnt else self.geometry
        return stage_question(geometry, self.points)

    def _trend(self, part: Part) -> Any:
        if not self.learnt:
            return self.trend[0]
        with np.errstate(invalid="ignore", over="ignore"):
            return trend_at(self.trend, self.learnt.features.clamped(part.points().astype(float)))

    def _inside(self, queries: np.ndarray) -> np.ndarray:
        """Queries as the stages of a learnt metric measure them."""
        assert self.learnt
        with np.errstate(invalid="ignore", over="ignore"):
            return self.learnt.features.drawn_in(queries.astype(float, copy=False))

    def _trend_slope(self) -> float:
        if not self.learnt:
            return 0
        features, order = self.learnt.features, NORMS[str(self.geometry.metric)]
        diameter = np.linalg.norm((features.high - features.low) * features.scale, order)
        dual = {1: np.inf, 2: 2, np.inf: 1}[order]
        return float(np.linalg.norm(self.trend[1:], dual) * diameter ** (1 - self.geometry.beta))

    def _stages(self, band: Band, capacity: int, bounded: bool) -> stages.Stage:
        question, unit = self._question
        dtype, stretch = question.blur.dtype, np.ones(len(band.counts))
        ends = np.cumsum(band.counts)[:, None]
        slots = np.minimum(ends - band.counts[:, None] + np.arange(capacity), ends - 1)
        if self.learnt and bounded:
            order = NORMS[str(self.geometry.metric)]
            for k in range(len(stretch)):
                warp = jax.tree.map(lambda a, k=k: a[k], band.warps)
                stretch[k] = greatest_stretch(self.learnt.pieces, warp, order)
        return stages.Stage(
            limbs(self.points[band.anchors[slots]], dtype, exact=bool(self.learnt)),
            band.values[slots].astype(dtype),
            band.counts,
            cast(band.warps, dtype),
            (stretch**self.geometry.beta / unit).astype(dtype),
        )

    def _run(
        self,
        queries: Queries,
        shape: tuple[int, ...],
        progress: Progress | None,
        bounded: bool = False,
    ) -> np.ndarray:
        """The value; or if `bounded`, the bound on the slope."""
        count, question = queries.count, self._question[0]
        require_memory(8 * count, f"The result for {count:,} queries", "Ask for fewer at a time.")
        result, dtype = np.empty(count), question.blur.dtype
        if not count:
            return result.reshape(shape)
        largest, box_dim = int(self.bands[-1].counts[-1]), self.geometry.box_dim
        device = device_for(is_small(largest, count * len(self.bands), None))
        with using(device):
            layouts = [band_layout(largest, band.counts[-1], count, box_dim) for band in self.bands]
            plan = Plan.here(layouts[0][0], dtype, _batch_size(count, self.geometry.dim))
        pieces = cast(self.learnt.pieces, dtype) if self.learnt else None

        def compute(call: Callable[..., Any], batch: Batch) -> list[Any]:
            sums = []
            for band, (kind, capacity) in zip(self.bands, layouts, strict=True):
                shared = question, pieces, self._stages(band, capacity, bounded)
                both = call(stages.evaluate_band, shared, (*batch.limbs, batch.live), kind=kind)
                sums.append(both[bounded].block_until_ready())  # so one band is held at a time
            return sums

        def collect(part: Part, sums: list[np.ndarray]) -> None:
            valid = np.isfinite(part.points()).all(1)
            total: Any = self._trend_slope() if bounded else self._trend(part)
            for one in sums:
                total = total + self.unit * one.astype(float)
            if np.isnan(total[valid]).any():
                raise ValueError(BROKEN_METRIC)
            total = total if bounded else np.clip(total, *self.limits)
            part.write(result, np.where(valid, total, np.nan))

        view = self._inside if self.learnt else None
        runner.run(plan, queries, question.space, compute, collect, progress, bool(view), view)
        return result.reshape(shape)
