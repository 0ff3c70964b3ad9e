"""The factored solver, for an ellipsoid of linear functions: L-BFGS on a mixture's root.

With whitened rows z, every mixture's losses are |z R|² / |R|² for some matrix R.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from holderjax.abstain import smoothing
from holderjax.abstain.contract import Bracket

MEMORY = 20


class State(NamedTuple):
    best: Bracket
    stuck: Array
    width: Array
    root: Array  # the last that was accepted
    height: Array  # the smoothed dual there, over the cost
    direction: Array
    promise: Array  # the rate at which it rises along `direction`
    step: Array
    memory: Any


def mixture_of(rows: Array, root: Array) -> Array:
    return ((rows @ root) ** 2).sum(1) / (root**2).sum()


def weighted_gram(rows: Array, probability: Array) -> Array:
    return jnp.einsum("ij,ik->jk", rows * (1 - probability[:, None]), rows) / len(rows)


def start(rows: Array, cost: Array) -> State:
    count, dim = rows.shape
    root, zero = jnp.eye(dim) / dim**0.5, jnp.zeros(())
    memory = optax.scale_by_lbfgs(MEMORY).init(root)
    best, stuck = Bracket.start(count, cost), jnp.asarray(False)
    return State(best, stuck, cost / 2, root, zero - jnp.inf, 0 * root, zero, zero, memory)


def step(state: State, rows: Array, floor: Array, cost: Array) -> State:
    """Try one point along the direction. Each trial also tightens the bracket, kept or not."""
    width, root = state.width, state.root + state.step * state.direction
    mixture = mixture_of(rows, root) + floor
    probability = smoothing.probability(mixture, cost, width)
    gram = weighted_gram(rows, probability)
    bound = jnp.linalg.eigvalsh(gram)[-1] + jnp.mean((1 - probability) * floor)
    value, lower = smoothing.value(mixture, probability, cost), smoothing.lower(mixture, cost)
    best = state.best.offer(probability, bound, cost).raised(lower)
    height = (value - width * jnp.mean(probability * (1 - probability))) / cost
    size, pulled = (root**2).sum(), gram @ root
    gradient = 2 * (pulled - root * (root * pulled).sum() / size) / (size * cost)

    def afresh(width: Array) -> State:
        return start(rows[:1], cost)._replace(best=best, width=width, root=root / jnp.sqrt(size))

    def accept() -> State:
        with jax.numpy_dtype_promotion("standard"):  # optax mixes the types of its counters
            downhill, memory = optax.scale_by_lbfgs(MEMORY).update(-gradient, state.memory, root)
        promise = -(downhill * gradient).sum()
        moved = State(
            best, state.stuck, width, root, height, -downhill, promise, jnp.ones(()), memory
        )
        return jax.tree.map(lambda a, b: jnp.where(promise > 0, a, b), moved, afresh(width))

    def retreat() -> State:
        shorter = state._replace(best=best, step=state.step / 3)
        return shorter._replace(stuck=state.step < 1e-12)

    rose = height >= state.height + 1e-4 * state.step * state.promise
    blurred = value - lower > cost * probability.mean() + bound - value
    move = jnp.where(rose, jnp.where(blurred, 2, 1), 0)
    return lax.switch(move, [retreat, accept, lambda: afresh(width / 4)])
