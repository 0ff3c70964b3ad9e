"""The greedy net of a given order, found in a few parallel rounds.

A point becomes a centre once no earlier undecided point is within the radius, and a centre's
neighbours drop out. Only a growing prefix of the order competes, so that a ball holds few
competitors however many points it holds.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import ceil_div, compact, expand, iota, materialise, repeat, take
from holderjax.kernels.cones import Anchors
from holderjax.kernels.metrics import Sites, Space
from holderjax.kernels.nearby import LAST, sweep_balls
from holderjax.kernels.search import Index

FIRST_PREFIX = 16
GROWTH = 4


def _earliest_within(
    index: Index, space: Space, radius: Array, rank: Array, chosen: Array
) -> Array:
    """For each anchor, the least rank among the `chosen` anchors within `radius`; else LAST."""
    numbers, count = compact(chosen)
    block = min(len(rank), index.block)

    def score(
        _: Any,
        leaves: Anchors,
        sites: Sites,
        __: Any,
        least: Array,
        tile: Array,
        leaf: Array,
        live: Array,
    ) -> Array:
        own, other = materialise(
            (expand(take(sites, tile), 2), expand(take(leaves.sites, leaf), 1))
        )
        width, inside = leaves.values.shape[1], jnp.sqrt(space.squared(own, other)) <= radius
        offer = materialise(jnp.where(inside & live[:, None, None], own.payload, LAST).min(1))
        slot = leaf[:, None] * width + iota(width)[None]
        return least.at[slot.ravel()].min(offer.ravel(), mode="promise_in_bounds")

    def one_block(number: Array, least: Array) -> Array:
        rows = take(numbers, jnp.minimum(number * block + iota(block), count - 1))
        queries = materialise(take(index.anchors.sites._replace(payload=rank), rows))
        return sweep_balls(
            index, space, queries, radius, jnp.minimum(count - number * block, block), score, least
        )

    return repeat(ceil_div(count, block), one_block, jnp.full_like(rank, LAST))


def greedy_net(index: Index, space: Space, rank: Array, count: Array, radius: Array) -> Array:
    """Which rows are centres. `rank` orders the rows, and is LAST for those that take no part."""
    real = iota(len(index.rows)) < count
    rank = jnp.where(real, take(rank, index.rows), LAST)

    def half_round(state: Any) -> Any:
        # Both halves are one search, so it is compiled once: competitors, then the winners.
        competing, prefix, undecided, centres, asked = state
        least = _earliest_within(index, space, radius, rank, asked)
        winners = asked & (least >= rank)
        undecided &= competing | ((least == LAST) & ~asked)
        prefix = jnp.where(competing, prefix, jnp.minimum(prefix, count) * GROWTH)
        following = jnp.where(competing, winners, undecided & (rank < prefix))
        return ~competing, prefix, undecided, centres | (winners & competing), following

    undecided = rank < LAST
    start = (
        jnp.array(True),
        jnp.int32(FIRST_PREFIX),
        undecided,
        jnp.zeros_like(real),
        rank < FIRST_PREFIX,
    )
    centres = lax.while_loop(lambda state: state[2].any(), half_round, start)[3]
    return jnp.zeros_like(real).at[jnp.where(centres, index.rows, len(real))].set(True, mode="drop")
