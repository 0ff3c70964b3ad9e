"""A quadratic's maximum over the unit ball."""

import jax.numpy as jnp
from jax import Array, lax

BISECTIONS = 60


def on_ball(matrix: Array, linear: Array) -> tuple[Array, Array]:
    """The point that maximises x·Qx + 2c·x where |x| <= 1, and a bound from the dual."""
    spectrum, basis = jnp.linalg.eigh(matrix)
    pull, floor = linear @ basis, jnp.maximum(spectrum[-1], 0)
    gaps = floor - spectrum

    def bisect(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = jnp.sqrt(ends[0] * ends[1])
        outside = jnp.sum((pull / (gaps + middle)) ** 2) > 1
        return jnp.where(outside, middle, ends[0]), jnp.where(outside, ends[1], middle)

    size = jnp.linalg.norm(pull) + jnp.abs(spectrum).max() + 1e-100
    offset = lax.fori_loop(0, BISECTIONS, bisect, (1e-30 * size, size))[1]
    point = pull / (gaps + offset)
    bound = floor + offset + pull @ point
    # A convex direction is followed to the boundary, even if nothing pulls along it.
    rest = jnp.sqrt(jnp.maximum(1 - jnp.sum(point[:-1] ** 2), 0))
    top = jnp.where(floor > 0, jnp.where(point[-1] < 0, -rest, rest), point[-1])
    return basis @ point.at[-1].set(top), bound
