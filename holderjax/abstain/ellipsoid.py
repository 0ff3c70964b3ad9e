"""The paper's method, MMA: the ellipsoid method with deep cuts, in factored form."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from holderjax.abstain.contract import Bracket, Response

MOST_ROWS = 400  # it takes about 11 n² steps of n² each: minutes here, and hours at 1,000


class State(NamedTuple):
    """The ellipsoid {centre + factor z : |z| <= 1} holds every optimum."""

    best: Bracket
    stuck: Array
    centre: Array
    factor: Array
    least: Array  # of the oracle's values so far


def start(count: int, cost: Array) -> State:
    ball = jnp.eye(count) * count**0.5 / 2
    return State(Bracket.start(count, cost), jnp.asarray(False), jnp.full(count, 0.5), ball, cost)


def ask(state: State, cost: Array) -> Array:
    return jnp.clip(state.centre, 0, 1)


def _cut(centre: Array, factor: Array, normal: Array, excess: Array) -> tuple[Array, Array, Array]:
    """The least ellipsoid round what is kept, and whether nothing is. `normal` is factorᵀ v."""
    n, reach = len(centre), jnp.sqrt(normal @ normal)
    empty = ~(excess < reach)
    depth, unit = jnp.where(empty, 0, excess / reach), jnp.where(empty, 0, normal / reach)
    axis, step = factor @ unit, (1 + n * depth) / (n + 1)
    if n == 1:  # bisection
        return centre - step * axis, factor * (1 - depth) / 2, empty
    growth = jnp.sqrt(n * n * (1 - depth * depth) / (n * n - 1))
    squeeze = 1 - jnp.sqrt(1 - 2 * step / (1 + depth))
    return centre - step * axis, growth * (factor - jnp.outer(squeeze * axis, unit)), empty


def _into_the_cube(centre: Array, factor: Array, empty: Array) -> tuple[Array, Array, Array]:
    """Most steps are these, which need no oracle."""

    def cut(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        centre, factor, _ = carry
        worst = jnp.abs(centre - 0.5).argmax()
        offset = centre[worst] - 0.5
        return _cut(centre, factor, jnp.sign(offset) * factor[worst], jnp.abs(offset) - 0.5)

    return lax.while_loop(
        lambda carry: ~carry[2] & (jnp.abs(carry[0] - 0.5) > 0.5).any(),
        cut,
        (centre, factor, empty),
    )


def tell(state: State, probability: Array, response: Response, cost: Array) -> State:
    value = jnp.mean(cost * probability + (1 - probability) * response.losses)
    least = jnp.minimum(state.least, value)
    normal = (cost - response.losses) / len(probability) @ state.factor
    best = state.best.offer(probability, response.bound, cost)
    best = best.raised(jnp.minimum(value - jnp.sqrt(normal @ normal), least))
    centre, factor, empty = _into_the_cube(*_cut(state.centre, state.factor, normal, value - least))
    # If nothing is left, then nothing is below the least value seen.
    return State(best.raised(jnp.where(empty, least, 0)), empty, centre, factor, least)
