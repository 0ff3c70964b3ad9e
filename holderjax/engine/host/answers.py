"""An extension's answers to host queries, to the promised accuracy at the least cost.

Large jobs search in float32. The few queries whose answer that cannot certify are asked again in
float64, on the caller's own coordinates.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from holderjax.engine.bulk import corners
from holderjax.engine.checks import Array, require_memory
from holderjax.engine.host import runner
from holderjax.engine.host.devices import using
from holderjax.engine.host.indexes import widened
from holderjax.engine.host.queries import Part, Queries, Scattered
from holderjax.engine.host.runner import Plan, Progress
from holderjax.engine.host.solver import BROKEN_METRIC, Solver, Units
from holderjax.engine.model import asked
from holderjax.engine.precision import working_in
from holderjax.engine.results import Request
from holderjax.engine.samples import check_resolution
from holderjax.kernels import search, sphere, tuning
from holderjax.kernels.arrays import take
from holderjax.kernels.batches import Batch
from holderjax.kernels.cones import horizon, tolerances
from holderjax.kernels.metrics import Sphere
from holderjax.kernels.search import Answer

ENVELOPE_SHARE = 1.5  # of the range: the greatest slope × weight that float32 can certify


class Table(NamedTuple):
    """The samples in float64, as results are made from them."""

    points: Array | None  # if the search is in float32
    values: Array
    rows: Array
    units: Units
    beta: Any
    blur: Any


def _doubtful(table: Table, request: Request, found: Answer, points: Array) -> Array:
    """[k, m]: float32 answers that lie past the horizon, or within the blur of a sample."""
    low_weight, high_weight = found.low_weight, found.high_weight
    nearer, farther = jnp.minimum(low_weight, high_weight), jnp.maximum(low_weight, high_weight)
    beyond = (horizon(np.float32) / 2) ** table.beta
    if request.slope is None:
        low, high = (jnp.take_along_axis(table.values.T, end, 1) for end in found[:2])
        rise, span = (high - low) / table.units.value[:, None], low_weight + high_weight
        far = nearer > beyond
    else:  # an envelope's rounding grows with its width
        rise, span = (request.slope * table.units.weight / table.units.value)[:, None], jnp.ones(())
        far = (rise * farther > ENVELOPE_SHARE) | (farther > beyond)
    matters = rise * table.blur**table.beta > span * tolerances(np.float32)[1] / 2
    sample = take(table.points, jnp.where(low_weight <= high_weight, found.low, found.high))
    beside = (nearer <= (2 * table.blur) ** table.beta) & (sample != points[None]).any(-1)
    return far | (matters & beside)


def finish(
    table: Table, request: Request, found: Answer, points: Array, real: Any
) -> tuple[list[Array], Array]:
    """The fields [k, m] that were asked for, and the queries whose answer is not certain."""
    low, high = (weight.astype(jnp.float64) for weight in found[2:4])
    found = found._replace(low_weight=low, high_weight=high)
    doubtful = ~found.settled | jnp.isnan(low + high)
    if table.points is not None:
        doubtful |= _doubtful(table, request, found, points)
    unit = table.units.weight
    found = found._replace(low_weight=low * unit, high_weight=high * unit)
    fields = request.finish(table.values, table.rows, found)
    dtypes = [real if kind is float else jnp.int32 for kind in request.kinds]
    fields = [field.astype(dtype) for field, dtype in zip(fields, dtypes, strict=True)]
    return fields, doubtful.any(0) & jnp.isfinite(points).all(1)


def _table(solver: Solver, plan: Plan) -> Table:
    samples, single = solver.samples, plan.dtype == np.float32
    widen = partial(widened, size=solver.capacity(plan.search))

    def make() -> Table:
        points, rows = widen(samples.points) if single else None, samples.rows.astype(np.int32)
        beta, blur = np.float64(samples.geometry.beta), np.float64(solver.blur if single else 0)
        return Table(points, widen(samples.values), widen(rows), solver.units, beta, blur)

    return solver.on_devices(plan, ("table", plan.search, single), make)


def is_regional(solver: Solver, queries: Queries) -> bool:
    """Whether the short form of the arc holds."""
    ends = [[f.reduce(column) for f in (np.fmin, np.fmax)] for column in queries.columns]
    with np.errstate(invalid="ignore"):
        box = np.array(list(itertools.product(*ends)), float)
        # Along the way from corner to corner, a longitude must not pass the seam.
        off_poles = np.c_[sphere.wrap(box[:, 0]), box[:, 1]]
        own = solver.once("corners", lambda: corners(solver.samples.points))
        spans = np.ptp(box, axis=0), np.ptp([*own, *off_poles, *sphere.canonical(box)], axis=0)
        return all(np.hypot(*span) <= sphere.REGION for span in spans)


def _plan(solver: Solver, request: Request, count: int) -> Plan:
    """An envelope is tried in float32 only where float64 is slow, and its range gives a scale."""
    if request.slope is None:
        return solver.plan(count)
    return solver.plan(count, tuning.on_cpu() or not np.ptp(solver.samples.values, axis=0).all())


def answer(
    solver: Solver, request: Request, queries: Queries, progress: Progress | None = None
) -> list[np.ndarray]:
    """The fields of `request` as [queries, k]."""
    samples, count = solver.samples, queries.count
    single = queries.single and samples.single_points and samples.single_values
    real = np.dtype(np.float32 if single else np.float64)
    dtypes = [real if kind is float else np.dtype(np.int64) for kind in request.kinds]
    columns = samples.values.shape[1]
    size = count * columns * sum(dtype.itemsize for dtype in dtypes)
    require_memory(
        size, f"The result for {count:,} queries", "Ask for fewer at a time, or for a coarser grid."
    )
    fields = [np.empty((count, columns), dtype) for dtype in dtypes]
    if count:
        plan = _plan(solver, request, count)
        _fill(solver, plan, request, queries, [field.T for field in fields], progress)
    return fields


def _fill(
    solver: Solver,
    plan: Plan,
    request: Request,
    queries: Queries,
    fields: Any,
    progress: Progress | None,
) -> None:
    """Write `fields`, each [k, queries]."""
    samples, indexes, table = solver.samples, solver.indexes(plan), _table(solver, plan)
    plain = solver.question(plan.dtype)
    question = asked(plain, request.slope, *solver.units)
    if plan.dtype == np.float32:
        question = replace(question, blur=np.float32(solver.blur))
        with using(plan.device):  # only a CPU is short of arithmetic
            if isinstance(plain.space, Sphere) and tuning.on_cpu() and is_regional(solver, queries):
                question = replace(question, space=Sphere(regional=True))

    def compute(call: Callable[..., Any], batch: Batch) -> Any:
        found = call(search.answer_in_order, (indexes, question), (*batch.limbs, batch.live))
        with working_in(np.float64):
            return call(finish, (table, request), (found, batch.points), real=fields[0].dtype)

    def collect(part: Part, results: Any) -> None:
        found, doubtful = results
        if doubtful.any():
            found = [np.array(field) for field in found]
            for field, redone in zip(found, ask_again(part.points()[doubtful], found), strict=True):
                field[:, doubtful] = redone
        for field, own in zip(fields, found, strict=True):
            for column, values in zip(field, own, strict=True):
                part.write(column, values)

    def ask_again(points: np.ndarray, like: list[np.ndarray]) -> list[np.ndarray]:
        if callable(samples.geometry.metric):
            raise ValueError(BROKEN_METRIC)
        if plan.dtype == np.float64:
            check_resolution(samples)  # a learner's samples have not been through it
            raise RuntimeError(
                f"The search did not settle at the query {points[0]}. Please report this."
            )
        redone = [np.empty((len(field), len(points)), field.dtype) for field in like]
        again = solver.plan(len(points), double=True)
        _fill(solver, again, request, Scattered(points), redone, None)
        return redone

    exact = samples.single_points and queries.single
    runner.run(plan, queries, plain.space, compute, collect, progress, exact)
