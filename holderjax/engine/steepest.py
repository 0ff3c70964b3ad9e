"""Every sample's slope and steepest neighbour, on host input and on JAX input."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import jax
import numpy as np

from holderjax.engine import devices
from holderjax.engine.checks import Array, default_float
from holderjax.engine.cloud import Cloud, question_among
from holderjax.engine.geometry import Geometry, limbs
from holderjax.engine.model import build_model, padded
from holderjax.engine.precision import working_in
from holderjax.engine.samples import Samples
from holderjax.engine.solver import BROKEN_METRIC, Plan, Solver
from holderjax.engine.streaming import Workers, workers
from holderjax.kernels import search, slopes

Found = tuple[Array, Array]  # slopes and steepest neighbours, [n, k]


def on_device(samples: Samples, given: Array, geometries: Sequence[Geometry]) -> list[Found]:
    count, dtype = len(samples.rows), default_float()
    model = build_model(samples, search.choose(count, count, samples.geometry.box_dim), dtype)
    results = []
    for geometry in geometries:
        question, unit = question_among(geometry, samples.points, given, dtype)
        slope, steepest = slopes.slopes(model.indexes, question, model.sites, model.values, count)
        sound = model.sound & (geometry.beta > 0) & (geometry.beta <= 1)
        slope = jax.numpy.where(sound, slope[:count] / unit**geometry.beta, np.nan)
        results.append((slope, steepest[:count]))
    return results


def on_host(cloud: Cloud, values: np.ndarray, geometries: Sequence[Geometry]) -> list[Found]:
    """For `values` [positions, k]. One index serves every beta."""
    solver = Solver(replace(cloud.samples, values=values))
    with workers() as team:
        # Float32 settles unless two samples are nearly within its blur of one another.
        for double in (False, True):
            plan = team.submit(solver.plan, len(cloud), double).result()
            attempts = (_attempt(team, cloud, solver, plan, geometry) for geometry in geometries)
            results: list[Any] = list(takewhile(bool, attempts))
            if len(results) == len(geometries):
                return results
    raise RuntimeError("The search for slopes did not settle. Please report this.")


def _attempt(
    team: Workers, cloud: Cloud, solver: Solver, plan: Plan, geometry: Geometry
) -> Found | None:
    samples, count, (kind, dtype, batch) = solver.samples, len(cloud), plan
    values, capacity = samples.values, search.capacity(kind, count)
    size = min(capacity, batch)
    question, unit = question_among(geometry, samples.points, cloud.given, dtype)
    spread = np.ptp(values, axis=0)
    heights, gain = values, (spread > 0) / np.where(spread > 0, spread, 1)
    if dtype == np.float32:
        question = replace(question, blur=np.float32(solver.blur))
        heights, gain = (values - values.min(0)) * gain, spread > 0

    def prepare() -> Any:
        with working_in(dtype):
            parts = limbs(padded(heights, capacity), dtype)
            indexes = solver.model(kind, dtype).indexes
            return devices.replicated(slopes.with_heights(indexes, *parts, gain.astype(dtype)))

    indexes = team.submit(prepare).result()
    slope, steepest = np.empty_like(values), np.empty(values.shape, int)

    columns = np.arange(values.shape[1])[:, None]

    def one_window(start: int) -> bool:
        ends = (start + size * np.arange(len(devices.local_devices()) + 1)).clip(0, count).tolist()
        parts = list(map(slice, ends, ends[1:]))
        own = [(np.int32(part.start), np.int32(part.stop - part.start)) for part in parts]
        with working_in(dtype):
            found = devices.on_devices(
                slopes.steepest_in_window, (indexes, question), own, size=size
            )
        row, other, weight, settled = devices.joined(found, parts)
        rise = values[other, columns] - values[row, columns]
        distance = np.multiply(weight, unit**geometry.beta, dtype=float)
        slope[row, columns], steepest[row, columns] = slopes.ratio(rise, distance, np), other
        if np.isnan(weight).any():
            raise ValueError(BROKEN_METRIC)
        only_seems_to_coincide = dtype == np.float32 and rise[weight == 0].any()
        return bool(settled.all()) and not only_seems_to_coincide

    step = size * len(devices.local_devices())
    tasks = [team.submit(one_window, start) for start in range(0, count, step)]
    return (slope, steepest) if all(task.result() for task in tasks) else None
