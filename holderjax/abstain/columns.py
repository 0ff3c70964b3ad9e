"""The column solver, for any oracle: Newton steps on the weights of a few loss vectors."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from holderjax.abstain import smoothing
from holderjax.abstain.contract import Bracket, Response

COLUMNS, NEWTON_STEPS, INTERIOR_STEPS, BISECTIONS = 32, 3, 25, 48


class State(NamedTuple):
    best: Bracket
    stuck: Array
    columns: Array  # [COLUMNS, rows], each the losses of a mixture
    weights: Array
    mixture: Array
    width: Array


def start(count: int, cost: Array) -> State:
    columns, weights = jnp.zeros((COLUMNS, count)), jnp.full(COLUMNS, 1 / COLUMNS)
    return State(
        Bracket.start(count, cost), jnp.asarray(False), columns, weights, columns[0], cost / 2
    )


def ask(state: State, cost: Array) -> Array:
    return smoothing.probability(state.mixture, cost, state.width)


def _on_simplex(hessian: Array, linear: Array) -> Array:
    """Minimise p·Hp / 2 + linear·p, by a primal-dual interior-point method."""

    def step(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        point, dual = carry
        target = 0.15 * (point @ dual) / COLUMNS
        right = jnp.stack([target / point - hessian @ point - linear, jnp.ones(COLUMNS)], 1)
        free, level = jnp.linalg.solve(hessian + jnp.diag(dual / point), right).T
        move = free - level * free.sum() / level.sum()
        change = (target - dual * move) / point - dual
        size = 0.99 / jnp.maximum(jnp.maximum(-move / point, -change / dual).max(), 0.99)
        sound = jnp.isfinite(move).all()
        return jnp.where(sound, point + size * move, point), jnp.where(
            sound, dual + size * change, dual
        )

    even = jnp.full(COLUMNS, 1 / COLUMNS)
    slope = hessian @ even + linear
    dual = slope - slope.min() + jnp.ptp(slope) + 1e-9
    point = lax.fori_loop(0, INTERIOR_STEPS, step, (even, dual))[0]
    return point / point.sum()


def _newton(columns: Array, weights: Array, cost: Array, width: Array) -> Array:
    count, mixture = columns.shape[1], weights @ columns
    probability = smoothing.probability(mixture, cost, width)
    gradient = columns @ (1 - probability) / (count * cost)
    undecided = ((probability > 0) & (probability < 1)).astype(float)
    hessian = (columns * undecided[None]) @ columns.T
    hessian = hessian / (2 * width * count * cost)
    hessian += 1e-9 * (jnp.trace(hessian) + 1) * jnp.eye(COLUMNS)
    move = _on_simplex(hessian, -gradient - hessian @ weights) - weights
    change = move @ columns

    def rising(size: Array) -> Array:
        return change @ (1 - smoothing.probability(mixture + size * change, cost, width)) > 0

    def bisect(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        done, low, high = carry
        middle = (low + high) / 2
        up = rising(middle)
        return done + 1, jnp.where(up, middle, low), jnp.where(up, high, middle)

    ends = jnp.asarray(0), rising(jnp.ones(())).astype(float), jnp.ones(())
    size = lax.while_loop(
        lambda c: (c[0] < BISECTIONS) & (c[2] - c[1] > 1e-4 * c[2]), bisect, ends
    )[1]
    return weights + size * move


def tell(state: State, probability: Array, response: Response, cost: Array) -> State:
    # The predictor need not be in the space, so the first answer replaces the zeros.
    first = state.best.calls == 0
    columns = lax.cond(
        first, lambda: jnp.tile(response.losses, (COLUMNS, 1)), lambda: state.columns
    )
    best = state.best.offer(probability, response.bound, cost)
    value = smoothing.value(state.mixture, probability, cost)
    blur = value - smoothing.lower(state.mixture, cost)
    unsolved = cost * probability.mean() + response.bound - value
    narrow = blur > jnp.minimum(unsolved, (best.upper - best.lower) / 2)
    width = jnp.maximum(jnp.where(narrow, state.width / 2, state.width), 1e-12 * cost)

    freed, kept = jnp.argsort(state.weights)[:2]
    both = state.weights[freed] + state.weights[kept]
    share = jnp.where(both > 0, state.weights[freed] / both, 0)
    merged = share * columns[freed] + (1 - share) * columns[kept]
    columns = columns.at[kept].set(merged).at[freed].set(response.losses)
    weights = state.weights.at[kept].set(both).at[freed].set(0)
    weights = lax.fori_loop(0, NEWTON_STEPS, lambda _, w: _newton(columns, w, cost, width), weights)
    mixture = weights @ columns
    return State(
        best.raised(smoothing.lower(mixture, cost)), state.stuck, columns, weights, mixture, width
    )
