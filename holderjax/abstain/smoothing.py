"""The dual, max over mixtures u of mean(min(cost, u)), smoothed over a `width` of loss."""

import jax.numpy as jnp
from jax import Array


def probability(mixture: Array, cost: Array, width: Array) -> Array:
    return jnp.clip(0.5 + (mixture - cost) / (2 * width), 0, 1)


def value(mixture: Array, probability: Array, cost: Array) -> Array:
    """The loss of abstaining so, against the mixture."""
    return jnp.mean(cost * probability + (1 - probability) * mixture)


def lower(mixture: Array, cost: Array) -> Array:
    return jnp.minimum(mixture, cost).mean()
