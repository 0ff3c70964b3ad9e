"""The path for JAX input: one pure function, on the input's device."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from holderjax.engine.checks import Array
from holderjax.engine.geometry import limbs
from holderjax.engine.model import Model
from holderjax.engine.results import Request
from holderjax.engine.samples import Samples
from holderjax.kernels import tuning
from holderjax.kernels.arrays import ceil_div, iota, is_jax
from holderjax.kernels.evaluate import differentiable_answer
from holderjax.kernels.search import Answer


@partial(jax.jit, static_argnames="dtype")
def _finish(request: Request, model: Model, found: Answer, dtype: Any) -> list[Array]:
    low, high = (weight * model.weight_unit for weight in (found.low_weight, found.high_weight))
    found = Answer(found.low, found.high, low, high, found.settled & model.sound[:, None])
    fields = request.finish(model.values, model.rows, found)
    return [
        field.T.astype(dtype if kind is float else int)
        for field, kind in zip(fields, request.kinds, strict=True)
    ]


def run(samples: Samples, model: Model, request: Request, queries: Array) -> list[Array]:
    """The fields of `request` as [m, k], for queries [m, d]."""
    dtype = model.question.blur.dtype
    single = queries.dtype == jnp.float32 and samples.single_points and samples.single_values
    real = jnp.float32 if single else dtype
    if not len(queries):
        shape = 0, samples.values.shape[1]
        return [jnp.zeros(shape, real if kind is float else int) for kind in request.kinds]
    parts = limbs(queries if is_jax(queries) else samples.geometry.canonical(queries), dtype)
    found = differentiable_answer(model.indexes, model.ask(request.slope), model.sites, parts)
    return _finish(request, model, found, real)


def run_grid(
    samples: Samples, model: Model, request: Request, axes: Sequence[Array]
) -> list[Array]:
    """As `run`, making the nodes a window at a time."""
    shape = [len(axis) for axis in reversed(axes)]
    count = math.prod(shape)
    if count >= 2**31:
        raise ValueError(
            f"A grid of {count:,} nodes is too large for JAX input. Pass the axes as NumPy arrays."
        )
    size = min(count, tuning.current().window)
    single = all(axis.dtype == jnp.float32 for axis in axes)
    ticks = [jnp.asarray(axis, jnp.float32 if single else float) for axis in axes]

    def one_window(start: Array) -> list[Array]:
        positions = reversed(jnp.unravel_index(start + iota(size), shape))
        nodes = jnp.stack([axis[i] for axis, i in zip(ticks, positions, strict=True)], -1)
        return run(samples, model, request, nodes)

    if not count:
        return run(samples, model, request, jnp.zeros((0, len(axes))))
    if size == count:
        return one_window(jnp.int32(0))
    fields = lax.map(one_window, iota(ceil_div(count, size)) * size)
    return [field.reshape(-1, field.shape[-1])[:count] for field in fields]
