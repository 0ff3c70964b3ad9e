"""The Hilbert curve, which puts queries that are close in space close in memory."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from holderjax.kernels.arrays import take
from holderjax.kernels.metrics import Limbs, Space

FRAME_SAMPLES = 512
STRAYS = 4


def hilbert(axes: tuple[Array, ...]) -> Array:
    """Position along the curve through the unit cube, in 30 bits.

    The method is that of J. Skilling, "Programming the Hilbert curve".
    """
    dim = len(axes)
    depth = min(30 // dim, 24)
    cell = [(jnp.clip(jnp.nan_to_num(x), 0, 1) * (2**depth - 1)).astype(jnp.int32) for x in axes]
    if dim == 1:
        return cell[0]
    code = jnp.zeros_like(cell[0])
    for level in reversed(range(depth)):
        below = (1 << level) - 1
        for k in range(dim):
            bit = cell[k] >> level & 1
            code = code << 1 | (bit ^ code & 1)  # undoes the Gray code on the way
            swap = (cell[0] ^ cell[k]) & below & (bit - 1)
            cell[0] ^= swap ^ (below & -bit)
            cell[k] ^= swap
    return code


def frame_rows(count: Any, xp: Any = jnp) -> Any:
    """Rows spread over `count` queries, at steps that no regular layout repeats."""
    share = np.arange(FRAME_SAMPLES) * (5**0.5 - 1) / 2 % 1
    return (xp.asarray(share, xp.float32) * (count - 1)).astype(xp.int32)


@jax.jit
def curve_codes(space: Space, queries: Limbs, sample: Limbs) -> Array:
    """Codes along a curve that fills the box of a `sample` of the queries, strays left out."""
    # Offsets from the median query are small where most queries are, and so precise there.
    origin = take(space.sites(*sample), jnp.argsort(sample[0][:, 0])[FRAME_SAMPLES // 2])
    axes, sampled = (space.offset(space.sites(*points), origin) for points in (queries, sample))
    ranked = jnp.sort(jnp.nan_to_num(jnp.stack(sampled)))
    low, high = ranked[:, STRAYS], ranked[:, -1 - STRAYS]
    side = 1.25 * (high - low).max()
    return hilbert(tuple((x - (low[k] + high[k]) / 2) / side + 0.5 for k, x in enumerate(axes)))
