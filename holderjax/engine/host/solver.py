"""Host samples with their indexes, and the plan that answers a job on them soonest."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from holderjax.engine.bulk import Bulk
from holderjax.engine.checks import default_float
from holderjax.engine.host import programs
from holderjax.engine.host.devices import chosen_device, device_for, is_small, using
from holderjax.engine.host.indexes import build_indexes, shared_capacity, tree_order
from holderjax.engine.host.runner import Plan
from holderjax.engine.model import Model, build_model, bulk_of, normalised
from holderjax.engine.precision import single_blur, working_in
from holderjax.engine.samples import Samples
from holderjax.kernels import search, tuning
from holderjax.kernels.arrays import bucket
from holderjax.kernels.cones import Steepest

SMALL_JOB = 2**23  # anchors times queries, for which float32 would save next to nothing
SMALL_TREE, FEW_WALKS = 2**12, 64  # but a larger tree is worth it for more queries than these
SPARSE = 32  # with so many anchors for each query, queries walk a tree best alone
NUMBERS_ON_CPU, NUMBERS_ON_GPU = 2**22, 2**25  # coordinates, or results, in one batch
CROWDED_LEAVES = 8
BROKEN_METRIC = (
    "The metric gave NaN or a negative number. "
    "It must give a distance for any two points, equal ones too."
)


class Units(NamedTuple):
    """Of the kernels, in the caller's."""

    weight: Any  # of distance ** beta
    value: Any  # [k]: the range of each column, less any far values


class Solver:
    """Checked host samples, and what has been built on them."""

    def __init__(self, samples: Samples, one_call: bool = False, by_range: bool = False) -> None:
        """With `by_range`, the kernels' values span [-1/2, 1/2], those of far samples too."""
        self.samples, self._one_call, self._asked = samples, one_call, 0.0
        self._by_range = by_range
        self._built: dict[Any, Any] = {}
        self._lock = threading.RLock()

    @property
    def blur(self) -> float | None:
        """Of float32 distances; None if float32 will not do, for them or for far values."""

        def make() -> float | None:
            samples, bulk = self.samples, self._bulk(np.float64)
            if bulk and bulk.has_strays and (self.units.value < np.ptp(samples.values, 0)).any():
                return None
            return single_blur(samples.geometry, samples.points, bulk)

        return self.once("blur", make)

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._built:
                self._built[key] = make()
            return self._built[key]

    def question(self, dtype: Any) -> Steepest:
        return self._measure(dtype)[0]

    @property
    def units(self) -> Units:
        def make() -> Units:
            unit = self._measure(np.float64)[1] ** self.samples.geometry.beta
            return Units(np.float64(unit), self._normalised(np.float64)[1])

        return self.once("units", make)

    def _measure(self, dtype: Any) -> tuple[Steepest, Any]:
        def make() -> tuple[Steepest, Any]:
            return self.samples.geometry.question(self.samples.points, dtype, self._bulk(dtype))

        return self.once(np.dtype(dtype).name, make)

    def _normalised(self, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
        return normalised(self.samples, None if self._by_range else self._bulk(dtype), dtype)

    def _bulk(self, dtype: Any) -> Bulk | None:
        return self.once(("bulk", np.dtype(dtype).name), partial(bulk_of, self.samples, dtype))

    def capacity(self, kind: str) -> int:
        return shared_capacity(kind, *self.samples.values.shape)

    def _host_indexes(self, kind: str, dtype: Any, capacity: int) -> search.Index:
        samples, space = self.samples, self.question(dtype).space
        levels = self._normalised(dtype)[0].astype(dtype)
        return build_indexes(kind, space, samples.points, levels, samples.single_points, capacity)

    def tree_order(self) -> np.ndarray:
        with using(chosen_device()):
            return tree_order(self.question(np.float64).space, self.samples.points)

    def on_devices(self, plan: Plan, name: Any, make: Callable[[], Any]) -> Any:
        """The host arrays that `make` gives, made once and copied to the plan's devices."""

        def copy() -> Any:
            with using(plan.device), working_in(np.float64):
                return programs.replicated(make(), plan.devices)

        return self.once((name, plan.devices), copy)

    def indexes(self, plan: Plan) -> search.Index:
        kind, dtype = plan.search, np.dtype(plan.dtype)
        return self.on_devices(
            plan, (kind, dtype.name), lambda: self._host_indexes(kind, dtype, self.capacity(kind))
        )

    def model(self, kind: str, dtype: Any) -> Model:
        """For JAX input. It has no room to spare, since it may become a program's constant."""

        def make() -> Model:
            indexes = self._host_indexes(kind, dtype, search.capacity(kind, len(self.samples.rows)))
            model = build_model(self.samples, kind, dtype, indexes)
            names = "indexes", "sites", "values", "rows"
            return model._replace(**jax.device_put({name: getattr(model, name) for name in names}))

        with using(chosen_device()), working_in(dtype):
            return self.once((kind, np.dtype(dtype).name, tuning.device_in_use()), make)

    def plan(self, queries: int, double: bool = False, compact: bool = False) -> Plan:
        """For a call of so many queries; in float64 if `double`, or if float32 will not do.

        However few they are, `compact` queries lie as close together as the anchors do.
        """
        (anchors, columns), box_dim = self.samples.values.shape, self.samples.geometry.box_dim
        with using(device_for(is_small(anchors * columns, queries, box_dim))):
            if on_cpu := tuning.on_cpu():
                kind = search.choose_on_cpu(anchors, queries, box_dim, columns, self._one_call)
            else:  # scan until the calls so far would have paid for compiling an index's search
                self._asked += queries * columns
                kind = search.choose(anchors, self._asked, box_dim)
            plan = Plan.here(kind, np.float64, self._batch(kind, queries, compact))
        small_job = on_cpu and anchors * queries <= SMALL_JOB
        small_job &= kind != "tree" or anchors <= SMALL_TREE or queries <= FEW_WALKS
        if double or small_job or self.blur is None or default_float() == np.float64:
            return plan
        single = plan._replace(dtype=np.float32)
        return plan if kind == "tree" and self._crowded(single) else single

    def _batch(self, kind: str, queries: int, compact: bool) -> int:
        """Padding costs time and each shape costs a compile, so there are two."""
        (anchors, columns), (small, large) = self.samples.values.shape, tuning.current().batches
        if not tuning.on_cpu():
            few = queries <= large
        elif kind == "tree":
            few = not compact and queries <= max(2 * small, anchors // SPARSE)
        else:
            few = kind == "bands" or queries <= 16 * small
        width = bucket(max(self.samples.geometry.dim, columns))
        numbers = NUMBERS_ON_CPU if tuning.on_cpu() else NUMBERS_ON_GPU
        return min(small if few else large, max(numbers // width, 64))

    def _crowded(self, plan: Plan) -> bool:
        index: Any = self.indexes(plan)
        return np.asarray(index.crowded_leaves).max() > CROWDED_LEAVES
