"""Every sample's slope and steepest neighbour, on host input and on JAX input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import jax
import numpy as np

from holderjax.engine.checks import Array, default_float, is_traced
from holderjax.engine.cloud import Cloud, question_among
from holderjax.engine.geometry import Geometry, limbs
from holderjax.engine.host import programs, runner
from holderjax.engine.host.devices import using
from holderjax.engine.host.indexes import widened
from holderjax.engine.host.runner import Plan
from holderjax.engine.host.solver import BROKEN_METRIC, Solver
from holderjax.engine.model import build_model
from holderjax.engine.precision import working_in
from holderjax.engine.samples import Samples
from holderjax.kernels import search, slopes
from holderjax.kernels.cones import tolerances

Found = tuple[Array, Array]  # slopes and steepest neighbours, [n, k]


def on_device(samples: Samples, given: Array, geometries: Sequence[Geometry]) -> list[Found]:
    count, dtype = len(samples.rows), default_float()
    model = build_model(samples, search.choose(count, count, samples.geometry.box_dim), dtype)
    results = []
    for geometry in geometries:
        question, unit = question_among(geometry, samples.points, given, dtype)
        slope, steepest = slopes.slopes(
            model.indexes, question, model.sites, model.values, count, model.value_unit
        )
        sound = model.sound & (geometry.beta > 0) & (geometry.beta <= 1)
        slope = jax.numpy.where(sound, slope[:count] / unit**geometry.beta, np.nan)
        results.append((slope, steepest[:count]))
    return results


def on_host(
    cloud: Cloud, values: np.ndarray, geometries: Sequence[Geometry], only_double: bool = False
) -> list[Found]:
    """For `values` [positions, k]. One index serves every beta."""
    solver = Solver(replace(cloud.samples, values=values))
    # Float32 settles unless two samples are nearly within its blur of one another.
    for double in (True,) if only_double else (False, True):
        plan = solver.plan(len(cloud), double, compact=True)
        attempts = (_attempt(cloud, solver, plan, geometry) for geometry in geometries)
        results: list[Any] = list(takewhile(bool, attempts))
        if len(results) == len(geometries):
            return results
    raise RuntimeError("The search for slopes did not settle. Please report this.")


def holder_constant(samples: Samples) -> Array:
    """[k]: the greatest slope of each column, raised by as much as the search may miss."""
    geometry = samples.geometry
    if geometry.metric == "precomputed":
        raise ValueError(
            "An extension does not keep the distances between precomputed samples, so give the "
            "slope. The least that fits is smoothness(distances, values, beta, 'precomputed').max."
        )
    if is_traced(samples):
        [(slope, _)] = on_device(samples, samples.points, [geometry])
    else:
        cloud = Cloud(samples, samples.points, np.arange(len(samples.rows)), samples.values)
        [(slope, _)] = on_host(cloud, samples.values, [geometry], only_double=True)
    return slope.max(0) * (1 + tolerances(slope.dtype)[1])


@dataclass(frozen=True)
class Window:
    """A run of the anchors, in their index's order."""

    start: int
    count: int


def _attempt(cloud: Cloud, solver: Solver, plan: Plan, geometry: Geometry) -> Found | None:
    samples, count, dtype = solver.samples, len(cloud), plan.dtype
    values, capacity = samples.values, solver.capacity(plan.search)
    size = min(capacity, plan.batch)
    question, unit = question_among(geometry, samples.points, cloud.given, dtype)
    spread = np.ptp(values, axis=0)
    heights, gain = values, (spread > 0) / solver.units.value
    if dtype == np.float32:
        question = replace(question, blur=np.float32(solver.blur))
        heights, gain = (values - values.min(0)) * gain, spread > 0

    with using(plan.device), working_in(dtype):
        indexes: Any = solver.indexes(plan)
        parts = jax.tree.map(lambda a: widened(a, capacity), limbs(heights, dtype))
        arguments = *jax.device_get((indexes.rows, indexes.anchors.values)), *parts
        ordered = programs.call(slopes.heights_in_order, *arguments, gain.astype(dtype))
        indexes = slopes.with_heights(indexes, programs.replicated(ordered, plan.devices))
    slope, steepest = np.empty_like(values), np.empty(values.shape, int)
    columns, faults = np.arange(values.shape[1])[:, None], []

    def compute(call: Callable[..., Any], start: Array, live: Array) -> Any:
        return call(slopes.steepest_in_window, (indexes, question), (start, live), size=size)

    def collect(_: Window, found: Any) -> None:
        row, other, weight, settled = found
        rise = values[other, columns] - values[row, columns]
        distance = np.multiply(weight, unit**geometry.beta, dtype=float)
        slope[row, columns], steepest[row, columns] = slopes.ratio(rise, distance, np), other
        if np.isnan(weight).any():
            raise ValueError(BROKEN_METRIC)
        only_seems_to_coincide = dtype == np.float32 and rise[weight == 0].any()
        faults.append(only_seems_to_coincide or not settled.all())

    windows = (Window(start, min(size, count - start)) for start in range(0, count, size))
    runner.on_parts(plan, windows, lambda window: np.int32(window.start), compute, collect)
    return None if any(faults) else (slope, steepest)
