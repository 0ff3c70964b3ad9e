"""The path for host input: NumPy in, NumPy out, through bounded memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from holderjax.engine.checks import require_memory
from holderjax.engine.results import Request
from holderjax.engine.solver import Plan, Solver
from holderjax.engine.streaming import Batch, Order, Progress, Workers, curve_order, workers
from holderjax.kernels import tuning

Source = Callable[[int, Order | None], Iterator[Batch]]


def prepare(team: Workers, solver: Solver, count: int, double: bool = False) -> Plan:
    """Plan for `count` queries and build the index that they need."""
    plan: Plan = team.submit(solver.plan, count, double).result()
    team.submit(solver.model, plan.search, plan.dtype).result()
    return plan


def run(
    solver: Solver,
    request: Request,
    source: Source,
    count: int,
    single: bool,
    progress: Progress | None,
) -> list[np.ndarray]:
    """The fields of `request` as [count, k], for the `count` queries of `source`."""
    samples = solver.samples
    real: Any = (
        np.float32 if single and samples.single_points and samples.single_values else np.float64
    )
    dtypes = [np.dtype(real if kind is float else np.int64) for kind in request.kinds]
    columns = samples.values.shape[1]
    size = count * columns * sum(dtype.itemsize for dtype in dtypes)
    require_memory(
        size, f"The result for {count:,} queries", "Ask for fewer at a time, or for a coarser grid."
    )
    fields = [np.empty((count, columns), dtype) for dtype in dtypes]
    if not count:
        return fields

    def work(plan: Plan, batch: Batch) -> int:
        rows, queries = batch()
        with np.errstate(over="ignore", invalid="ignore"):
            parts = request.finish(
                samples.values, samples.rows, solver.solve(plan, queries, request.slope)
            )
        for field, part in zip(fields, parts, strict=True):
            for column in range(columns):
                field[:, column][rows] = part[column]
        return len(queries)

    with workers() as team:
        # An envelope's rounding grows with its width, which has no bound.
        plan = prepare(team, solver, count, double=request.slope is not None)
        question = solver.model(plan.search, plan.dtype).question
        order = partial(curve_order, team, question, samples.geometry.canonical, plan.batch)
        # A GPU sorts for itself.
        batches = source(plan.at_once, order if plan.search == "tree" and tuning.on_cpu() else None)
        team.drain((partial(work, plan, batch) for batch in batches), progress)
    return fields
