"""The definition, taken literally: every pair of anchors, for every query.

From S. Hanneke, A. Kontorovich and G. Kornowski, "Near-optimal learning with average Hölder
smoothness", appendix A. It costs n² a query, and is the oracle for the searches.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import expand, like
from holderjax.kernels.cones import Question, crossing
from holderjax.kernels.metrics import Limbs

PAIRS_AT_ONCE = 2**22


@jax.jit
def weights(question: Question, points: Limbs, queries: Limbs) -> Array:
    """[m, n] distances to the power beta; NaN for a query that is not finite."""
    question, sites, valid = question.locate(*queries)
    found = question.weight(expand(sites, 1), expand(question.space.sites(*points), 0))
    return jnp.where(valid[:, None], found, jnp.nan)


def _tensors(values: Array, weight: Array) -> tuple[Array, Array]:
    """F_x(u, v) and R_x(u, v) as [..., n, n, k], from values [n, k] and weights [..., n]."""
    low, high = weight[..., None, None], weight[..., None, :, None]
    return crossing(like(values[:, None], low), like(values, high), low, high)


@jax.jit
def crossings(values: Array, weight: Array) -> Array:
    return _tensors(values, weight)[0]


@jax.jit
def ratios(values: Array, weight: Array) -> Array:
    return _tensors(values, weight)[1]


@jax.jit
def steepest_crossing(values: Array, weight: Array) -> Array:
    """[m, k]: F_x at a maximiser of R_x."""

    def one_query(own: Array) -> Array:
        value, ratio = (a.reshape(-1, values.shape[1]) for a in _tensors(values, own))
        steepest = jnp.take_along_axis(value, ratio.argmax(0, keepdims=True), 0)[0]
        return jnp.where((own == 0).any(), values[own.argmin()], steepest)

    batch = max(1, min(len(weight), PAIRS_AT_ONCE // (len(values) * values.size)))
    return lax.map(one_query, weight, batch_size=batch)
