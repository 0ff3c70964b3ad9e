"""Version spaces that limit slopes: at each row, or on average over the rows."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import lax

from holderjax.abstain.contract import Response, Space
from holderjax.abstain.majorants import Segments
from holderjax.engine.checks import Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class EnvelopeSpace(Space):
    """Between two of its own members, whose losses are `above` and `below`."""

    above: Array
    below: Array
    solver: ClassVar[str] = "closed"

    def worst_losses(self) -> Array:
        return jnp.maximum(self.above, self.below)

    def oracle(self, probability: Array) -> Response:
        bound = jnp.mean((1 - probability) * self.worst_losses())
        return Response((self.above + self.below) / 2, bound)

    def closed_form(self, cost: Array) -> tuple[Array, Array]:
        return (self.worst_losses() > cost).astype(float), (self.above + self.below) / 2


def _spend(budget: Array, width: Array, rate: Array) -> tuple[Array, Array]:
    """Buy the best rates first. How much of each piece is bought, and the rate of the last."""

    def narrow(ends: tuple[Array, Array]) -> tuple[Array, Array]:
        # Both ends stay on rates that occur, so they meet exactly.
        middle = jnp.sqrt(ends[0]) * jnp.sqrt(ends[1])
        middle = jnp.where((middle > ends[0]) & (middle < ends[1]), middle, ends[0])
        better = rate > middle
        dear = jnp.where(better, width, 0).sum() > budget
        return lax.cond(
            dear,
            lambda: (jnp.where(better, rate, jnp.inf).min(), ends[1]),
            lambda: (ends[0], jnp.where(better, 0, rate).max()),
        )

    price = lax.while_loop(lambda ends: ends[0] < ends[1], narrow, (jnp.zeros(()), rate.max()))[1]
    whole, tied = jnp.where(rate > price, width, 0), jnp.where(rate == price, width, 0)
    share = jnp.clip((budget - whole.sum()) / jnp.maximum(tied.sum(), 1e-300), 0, 1)
    return whole + share * tied, price


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class BudgetSpace(Space):
    """Each row's loss is bought with slope, of which all the rows share `budget`."""

    segments: Segments
    budget: Array
    solver: ClassVar[str] = "closed"

    def _losses(self, bought: Array) -> Array:
        return jax.ops.segment_sum(
            bought * self.segments.rate, self.segments.row, len(self.prediction)
        )

    def worst_losses(self) -> Array:
        return self._losses(self.segments.width)

    def oracle(self, probability: Array) -> Response:
        width, rate = self.segments.width, self.segments.rate * (1 - probability)[self.segments.row]
        bought, price = _spend(self.budget, width, rate)
        bound = price * self.budget + width @ jnp.maximum(rate - price, 0)  # true at any price
        return Response(self._losses(bought), bound / len(probability))

    def closed_form(self, cost: Array) -> tuple[Array, Array]:
        """Declining makes a row that can reach the cost no better a buy than the others."""
        row, start, width, rate = self.segments
        needed = (cost - start) / jnp.maximum(rate, 1e-300)
        bought, price = _spend(self.budget, jnp.clip(needed, 0, width), rate)
        chance = jnp.where((needed < width) & (rate > price), 1 - price / rate, 0)
        return jnp.zeros(len(self.prediction)).at[row].max(chance), self._losses(bought)
