"""The meeting of two ellipsoids along the axes, and feasible points in it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

GAUSS_NEWTON_STEPS = 12


def homogeneous(matrix: Array, half_linear: Array, constant: Array) -> Array:
    """M such that z·Mz = x·Ax + 2b·x + c, for z = (x, 1)."""
    return jnp.block(
        [[matrix, half_linear[:, None]], [half_linear[None], jnp.reshape(constant, (1, 1))]]
    )


class Lens(NamedTuple):
    """sum(curvature * (x - centre)²) <= 1 for each of two rows."""

    curvature: Array
    centre: Array

    def levels(self, point: Array) -> Array:
        return (self.curvature * (point[None] - self.centre) ** 2).sum(1)

    def deepest(self) -> Array:
        """The point at which the greater of the two levels is least."""

        def at(log_odds: Array) -> Array:
            pull = self.curvature * jnp.stack([1, jnp.exp(log_odds)])[:, None]
            return (pull * self.centre).sum(0) / pull.sum(0)

        def bisect(_: int, ends: Array) -> Array:
            first, second = self.levels(at(ends.mean()))
            return ends.at[(first > second).astype(int)].set(ends.mean())

        return at(lax.fori_loop(0, 62, bisect, jnp.array([-80.0, 80.0])).mean())

    def rounded(self) -> tuple["Lens", Array, Array]:
        """The same lens, about as wide every way and within the unit ball; its origin and units.

        That ball is the mean of the two constraints.
        """
        curvature = self.curvature.mean(0)
        origin = (self.curvature * self.centre).mean(0) / curvature
        units = jnp.sqrt(jnp.maximum(1 - self.levels(origin).mean(), 1e-14) / curvature)
        lens = Lens(self.curvature * units[None] ** 2, (self.centre - origin[None]) / units[None])
        return lens, origin, units

    def matrices(self) -> Array:
        """For `relax`: the unit ball that holds a rounded lens, then the two constraints."""
        zero, linear = 0 * self.centre[0], -self.curvature * self.centre
        both = jax.vmap(homogeneous)(
            jax.vmap(jnp.diag)(self.curvature), linear, self.levels(zero) - 1
        )
        ball = jnp.diag(jnp.append(zero + 1, -1))
        return jnp.concatenate(
            [ball[None], both / jnp.linalg.norm(both, axis=(1, 2), keepdims=True)]
        )

    def chord(self, point: Array, direction: Array) -> Array:
        """The least and greatest multiple of `direction` that can be added to a feasible point."""
        square = self.curvature @ direction**2 + 1e-300
        half = (self.curvature * (point[None] - self.centre)) @ direction
        root = jnp.sqrt(jnp.maximum(half**2 + square * (1 - self.levels(point)), 0))
        return jnp.stack([((-half - root) / square).max(), ((root - half) / square).min()])

    def drawn_in(self, point: Array, inner: Array) -> Array:
        """`point`, moved towards an `inner` one until it is feasible."""
        reach = self.chord(inner, point - inner)[1] * (1 - 1e-13)
        return inner + jnp.clip(reach, 0, 1) * (point - inner)

    def extent(self, direction: Array) -> Array:
        """Bounds on direction·x, for a unit direction and a rounded lens."""
        middle = self.centre @ direction
        half = jnp.sqrt((direction[None] ** 2 / self.curvature).sum(1))
        return jnp.stack([(middle - half).max(), (middle + half).min()]).clip(-1, 1)

    def onto_both(self, point: Array, metric: Array) -> Array:
        """Gauss-Newton steps towards both boundaries, along where `metric` is large."""

        def step(_: int, point: Array) -> Array:
            jacobian = 2 * self.curvature * (point[None] - self.centre)
            (a, b), (_, c) = jacobian @ metric @ jacobian.T
            first, second = self.levels(point) - 1
            pull = jnp.stack([c * first - b * second, a * second - b * first]) / (a * c - b * b)
            moved = point - pull @ jacobian @ metric
            return jnp.where(jnp.isfinite(moved).all(), moved, point)

        return lax.fori_loop(0, GAUSS_NEWTON_STEPS, step, point)
