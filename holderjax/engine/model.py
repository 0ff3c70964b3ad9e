"""Samples as the kernels hold them: padded, normalised and indexed on a device."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.engine.checks import Array
from holderjax.engine.geometry import limbs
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
    value_unit: Array  # [k]: the range of each column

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


def build_model(samples: Samples, kind: str, dtype: Any, indexes: Any = None) -> Model:
    """A pure function of JAX samples. Host ones may bring their `indexes`."""
    geometry, count = samples.geometry, len(samples.rows)
    capacity = search.capacity(kind, count)

    pad = partial(padded, size=capacity)
    values = samples.values
    if is_jax(values):
        values = jnp.nan_to_num(lax.stop_gradient(values).astype(dtype))
    levels, spread = search.normalised(values, namespace(values))
    question, unit = geometry.question(samples.points, dtype)
    points = jax.tree.map(pad, limbs(samples.points, dtype, samples.single_points))
    if indexes is None:
        sites, indexes = search.build(
            kind, question.space, *points, pad(levels.astype(dtype)), count
        )
    else:
        sites = question.space.sites(*points)
    xp = namespace(samples)
    sound = (
        xp.isfinite(samples.values).all(0)
        & xp.isfinite(samples.points).all()
        & (geometry.beta > 0)
        & (geometry.beta <= 1)
    )
    with np.errstate(over="ignore"):
        values = pad(samples.values.astype(dtype))
    rows = pad(samples.rows.astype(np.int32))
    return Model(question, indexes, sites, values, rows, sound, unit**geometry.beta, spread)
