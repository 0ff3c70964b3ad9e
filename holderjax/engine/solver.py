"""One batch of host queries, answered to the promised accuracy at the least cost.

Large jobs search in float32. The few queries whose answer that cannot certify are asked again in
float64, on the caller's own coordinates.
"""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from holderjax.engine import devices
from holderjax.engine.checks import default_float
from holderjax.engine.geometry import corners, limbs
from holderjax.engine.model import Model, build_model
from holderjax.engine.precision import single_blur, working_in
from holderjax.engine.programs import compiled, trace_folder
from holderjax.engine.samples import Samples
from holderjax.kernels import search, tuning
from holderjax.kernels.arrays import bucket
from holderjax.kernels.cones import horizon, tolerances
from holderjax.kernels.metrics import Sphere
from holderjax.kernels.search import Answer
from holderjax.kernels.sphere import REGION

# Padding costs time and each new shape costs a compile, so small calls share one shape more.
SMALL_CALL, SMALL_BATCH = 2**14, {"dense": 2**10, "tree": 2**12}
NUMBERS_AT_ONCE = 2**22  # coordinates, or results, in one batch
CROWDED_LEAVES = 8
BROKEN_METRIC = (
    "The metric gave NaN or a negative number. "
    "It must give a distance for any two points, equal ones too."
)


class Plan(NamedTuple):
    search: str
    dtype: Any
    batch: int  # the one shape that is compiled

    @property
    def at_once(self) -> int:
        return self.batch * len(devices.local_devices())


class Solver:
    """Checked host samples, and the indexes that have been built on them."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.blur = single_blur(samples.geometry, samples.points)
        self._models: dict[tuple[str, str], Model] = {}
        self._copies: dict[Any, search.Index] = {}
        self._lock = threading.Lock()

    def model(self, kind: str, dtype: Any) -> Model:
        """Built on first use. Call it outside any JAX trace."""
        with self._lock, working_in(dtype):
            key = kind, np.dtype(dtype).name
            if key not in self._models:
                model = build_model(self.samples, kind, dtype, compiled(search.build, "search"))
                self._models[key] = jax.block_until_ready(model)
            return self._models[key]

    def _indexes(self, plan: Plan, model: Model) -> search.Index:
        """On every device."""
        with self._lock:
            key = plan.search, np.dtype(plan.dtype).name, devices.local_devices()
            if key not in self._copies:
                self._copies[key] = devices.replicated(model.indexes)
            return self._copies[key]

    def plan(self, queries: int, double: bool) -> Plan:
        samples, sizes = self.samples, tuning.current()
        anchors, geometry = len(samples.rows), samples.geometry
        kind = search.choose(anchors, queries, geometry.box_dim)
        double |= self.blur is None or default_float() == np.float64
        double |= kind == "dense" and anchors * queries <= search.SMALL_JOB
        if kind == "tree" and not double:
            index: Any = self.model(kind, np.float32).indexes
            double = np.asarray(index.crowded_leaves).max() > CROWDED_LEAVES
        batch = 4 * sizes.band_block if kind == "bands" else sizes.batch
        if not tuning.on_cpu():
            batch = min(batch, bucket(queries, tuning.CPU.batch))
        # A command ends too soon for a second shape of the tree search to pay.
        if queries <= SMALL_CALL and (kind == "dense" or (tuning.on_cpu() and not trace_folder())):
            batch = SMALL_BATCH.get(kind, batch)
        width = bucket(max(geometry.dim, samples.values.shape[1]))
        batch = min(batch, max(NUMBERS_AT_ONCE * sizes.batch // tuning.CPU.batch // width, 64))
        return Plan(kind, np.float64 if double else np.float32, batch)

    def solve(self, plan: Plan, queries: np.ndarray, slope: np.ndarray | None) -> Answer:
        """The answer for at most `plan.at_once` queries, with weights in the caller's units."""
        samples, model = self.samples, self.model(plan.search, plan.dtype)
        exact = samples.single_points and queries.dtype == np.float32
        queries = samples.geometry.canonical(queries)
        found = self._search(plan, model, queries, exact, slope)
        doubtful = (
            self._doubtful(model, queries, found)
            if plan.dtype == np.float32
            else ~found.settled.all(0)
        )
        rows = np.flatnonzero(doubtful)
        rows = rows[np.isfinite(queries[rows]).all(1)]
        weights: Any = (np.multiply(w, model.weight_unit, dtype=float) for w in found[2:4])
        low, high = weights
        found = found._replace(low_weight=low, high_weight=high)
        if (
            callable(samples.geometry.metric)
            and np.isnan(low + high)[:, np.isfinite(queries).all(1)].any()
        ):
            raise ValueError(BROKEN_METRIC)
        if not len(rows):
            return found
        if plan.dtype == np.float64:
            raise RuntimeError(
                f"The search did not settle at the query {queries[rows[0]]}. Please report this."
            )
        found, again = jax.tree.map(np.array, found), self.plan(len(rows), double=True)
        for start in range(0, len(rows), again.at_once):
            part = rows[start : start + again.at_once]
            for field, redone in zip(found, self.solve(again, queries[part], slope), strict=True):
                field[:, part] = redone
        return found

    def _search(
        self, plan: Plan, model: Model, queries: np.ndarray, exact: bool, slope: np.ndarray | None
    ) -> Answer:
        count, question = len(queries), model.ask(slope)
        if plan.dtype == np.float32:
            space = Sphere(regional=True) if self._regional(queries) else question.space
            question = replace(question, space=space, blur=np.float32(self.blur))
        parts = devices.parts_of(count)
        own = device_queries(queries, parts, plan.batch, plan.dtype, exact)
        kernel = search.answer_in_order if tuning.on_cpu() else search.answer
        with working_in(plan.dtype):
            found = devices.on_devices(kernel, (self._indexes(plan, model), question), own)
        return devices.joined(found, parts)

    def _regional(self, queries: np.ndarray) -> bool:
        """Whether the short form of the arc holds. Only a CPU is short of arithmetic."""
        if self.samples.geometry.metric != "great_circle" or not tuning.on_cpu():
            return False
        return np.hypot(*np.ptp([*self._corners, *corners(queries)], axis=0)) <= REGION

    @cached_property
    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        return corners(self.samples.points)

    def _doubtful(self, model: Model, queries: np.ndarray, found: Answer) -> np.ndarray:
        """Queries that did not settle, lie past the horizon, or lie within the blur of a sample."""
        assert self.blur is not None
        beta, points = self.samples.geometry.beta, self.samples.points
        nearer = np.minimum(found.low_weight, found.high_weight)
        doubtful = ~found.settled | (nearer > (horizon(np.float32) / 2) ** beta)
        column, row = np.nonzero(nearer <= (2 * self.blur) ** beta)
        low, high, low_weight, high_weight, _ = (field[column, row] for field in found)
        values, span = self.samples.values, low_weight + high_weight
        rise = (values[high, column] - values[low, column]) / model.value_unit[column]
        matters = rise * self.blur**beta > span * tolerances(np.float32)[1] / 2
        beside = (queries[row] != points[np.where(low_weight <= high_weight, low, high)]).any(1)
        doubtful[column, row] |= matters & beside
        return doubtful.any(0)


def padded_limbs(points: np.ndarray, size: int, dtype: Any, exact: bool = False) -> Any:
    parts = limbs(points, dtype, exact)
    if len(points) == size:
        return parts
    return jax.tree.map(
        lambda a: np.concatenate([a, np.ones((size - len(a), a.shape[1]), a.dtype)]), parts
    )


def device_queries(
    queries: np.ndarray, parts: list[slice], size: int, dtype: Any, exact: bool
) -> list[tuple[Any, ...]]:
    """For each device: its queries' two limbs, padded, and their count."""
    return [
        (*padded_limbs(queries[part], size, dtype, exact), np.int32(part.stop - part.start))
        for part in parts
    ]
