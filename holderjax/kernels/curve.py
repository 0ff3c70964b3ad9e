"""The Hilbert curve, which puts queries that are close in space close in memory."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from holderjax.kernels.arrays import iota, namespace, put, take
from holderjax.kernels.metrics import Limbs, Sites, Space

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
    last = xp.asarray(count - 1, xp.float32)
    return (xp.asarray(share, xp.float32) * last).astype(xp.int32 if xp is jnp else int)


class Frame(NamedTuple):
    """The cube that the curve fills, in offsets from an origin."""

    origin: Sites
    centre: Array
    side: Array


def frame_of(space: Space, sample: Limbs) -> Frame:
    """Round a sample of the queries, strays left out."""
    # Offsets from the median query are small where most queries are, and so precise there.
    xp, sites = namespace(sample), space.sites(*sample)
    origin = take(sites, xp.argsort(sample[0][:, 0])[FRAME_SAMPLES // 2])
    ranked = xp.sort(xp.nan_to_num(xp.stack(space.offset(sites, origin))))
    low, high = ranked[:, STRAYS], ranked[:, -1 - STRAYS]
    return Frame(origin, (low + high) / 2, 1.25 * (high - low).max())


def curve_codes(space: Space, frame: Frame, queries: Limbs) -> Array:
    axes = space.offset(space.sites(*queries), frame.origin)
    shares = ((x - frame.centre[k]) / frame.side + 0.5 for k, x in enumerate(axes))
    return hilbert(tuple(share.astype(jnp.float32) for share in shares))


def order_by(codes: Array, count: Array) -> tuple[Array, Array]:
    """The order that sorts the first `count` codes and leaves the rest last, and its inverse."""
    position = iota(len(codes))
    keys = jnp.where(position < count, codes, 2**30)
    order = lax.sort_key_val(keys, position, is_stable=False)[1]
    return order, put(position, order, position)
