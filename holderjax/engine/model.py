"""Samples as the kernels hold them: padded, normalised and indexed on a device."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.engine.bulk import Bulk, find_bulk, value_span
from holderjax.engine.checks import Array
from holderjax.engine.geometry import NORMS, limbs
from holderjax.engine.samples import Samples
from holderjax.kernels import search
from holderjax.kernels.arrays import is_jax, namespace
from holderjax.kernels.cones import Envelope, Question, Steepest
from holderjax.kernels.metrics import Sites


class Model(NamedTuple):
    question: Steepest
    indexes: search.Index  # one for each value column, stacked
    sites: Sites  # in the order of the samples, for gradients
    values: Array  # [capacity, k], as given
    rows: Array
    sound: Array  # [k]: the samples and beta are valid, which a trace cannot raise about
    weight_unit: Array  # the kernels' unit of distance ** beta, in the caller's
    value_unit: Array  # [k]: the range of each column, less any far values

    def ask(self, slope: Array | None) -> Question:
        return asked(self.question, slope, self.weight_unit, self.value_unit)


def asked(question: Steepest, slope: Array | None, weight_unit: Any, value_unit: Any) -> Question:
    """The question for the PMSE, or for the envelope of `slope`, in the caller's units."""
    if slope is None:
        return question
    with np.errstate(over="ignore"):
        own = (slope * weight_unit / value_unit).astype(question.blur.dtype)
    return Envelope(question.space, question.exponent, question.blur, own)


def padded(array: Array, size: int) -> Array:
    """With its last row repeated to make `size` rows."""
    xp = namespace(array)
    return xp.concatenate(
        [array, xp.broadcast_to(array[-1], (size - len(array), *array.shape[1:]))]
    )


def bulk_of(samples: Samples, dtype: Any) -> Bulk | None:
    """None for a metric that has no far points, or no coordinates to find them by."""
    geometry = samples.geometry
    return find_bulk(samples.points, geometry.scale, dtype) if geometry.metric in NORMS else None


def normalised(samples: Samples, bulk: Bulk | None, dtype: Any) -> tuple[Array, Array]:
    """The values in the kernels' unit, and that unit for each column."""
    values, points = samples.values, samples.points
    if is_jax(values):
        return _normalised_on_device(*lax.stop_gradient((values, points)), bulk, dtype)
    if bulk is None or not (is_jax(bulk) or bulk.has_strays):
        return search.normalised(values, np)
    if not is_jax(bulk):
        return search.normalised(values, np, value_span(values, points, bulk, dtype))
    centred = values - np.median(values, axis=0)  # while they are still in float64
    return _normalised_on_device(centred, lax.stop_gradient(points), bulk, dtype)


@partial(jax.jit, static_argnames="dtype")
def _normalised_on_device(values: Array, points: Array, bulk: Bulk | None, dtype: Any) -> Any:
    values = jnp.nan_to_num(values.astype(dtype))
    return search.normalised(values, jnp, bulk and value_span(values, points, bulk, dtype))


def build_model(
    samples: Samples,
    kind: str,
    dtype: Any,
    indexes: Any = None,
    fine: Array | None = None,
    order: Array | None = None,
) -> Model:
    """A pure function of JAX samples.

    Host ones may bring their `indexes`. Those that were leaves may bring what rounding took from
    their points, and the order of a tree.
    """
    geometry, count = samples.geometry, len(samples.rows)
    capacity = search.capacity(kind, count)

    pad = partial(padded, size=capacity)
    bulk = bulk_of(samples, dtype)
    levels, spread = normalised(samples, bulk, dtype)
    question, unit = geometry.question(samples.points, dtype, bulk)
    points = limbs(samples.points, dtype, samples.single_points)
    points = jax.tree.map(pad, points if fine is None else (points[0], fine.astype(dtype)))
    if indexes is None:
        levels = pad(levels.astype(dtype))
        sites, indexes = search.build(kind, question.space, *points, levels, count, order)
    else:
        sites = question.space.sites(*points)
    xp = namespace(samples)
    with np.errstate(over="ignore"):
        values = pad(samples.values.astype(dtype))
    sound = (
        xp.isfinite(values).all(0)
        & xp.isfinite(points[0]).all()
        & (bulk is None or bulk.is_resolved(dtype))
        & (geometry.beta > 0)
        & (geometry.beta <= 1)
    )
    rows = pad(samples.rows.astype(np.int32))
    return Model(question, indexes, sites, values, rows, sound, unit**geometry.beta, spread)
