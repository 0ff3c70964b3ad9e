"""Scoring anchors against cones: the inner loop of every search."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from holderjax.kernels.arrays import (
    at_least,
    at_most,
    bits,
    expand,
    iota,
    label_of,
    like,
    materialise,
    score_of,
    tag,
    take,
)
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Sites

NONE = -1  # no anchor breaks the cone on this side

# Called as `scan_leaves` is, with any state in place of the board. Each index has a method
# `sweep`, which folds one over at least the leaves that could break a cone.
Score = Callable[..., Any]


def strongest(excess: Array, labels: Array) -> Array:
    """The label with the largest excess along axis 1, or NONE if no excess is positive."""
    width = excess.shape[1]
    position = iota(width).reshape(width, *[1] * (excess.ndim - 2))
    key = materialise(tag(excess, position, width).max(1))
    found = jnp.take_along_axis(labels, label_of(key, width)[:, None], 1, mode="promise_in_bounds")
    return jnp.where(key >= width, found[:, 0], NONE)


def replace(pair: Pair, breakers: Pair) -> Pair:
    """The pivot: each anchor that breaks the cone takes the place of the one on its side."""
    return Pair(
        *(jnp.where(new == NONE, old, new) for old, new in zip(pair, breakers, strict=True))
    )


def find_breakers(sweep: Callable[[Score, Array], Array], cone: Cone, capacity: int) -> Pair:
    """For each cone, the anchors that break it most, or NONE."""
    # For each side and query, the best offer so far.
    board = sweep(scan_leaves, jnp.concatenate(no_offers(cone)))
    return Pair(*winners(board, capacity).reshape(2, -1))


def leaf_keys(
    question: Question, sites: Sites, cone: Cone, anchors: Anchors, position: Any, width: int
) -> Array:
    """How far anchors break cones, tagged with their `position` in a leaf and with their side."""
    rise = question.rise(sites, anchors, cone)
    excess = question.excess(cone, jnp.abs(rise), question.space.squared(sites, anchors.sites))
    return tag(excess, 2 * like(position, rise) + (rise > 0).astype(jnp.int32), 2 * width)


def offers(key: Array, leaf: Array, width: int, capacity: int) -> tuple[Array, Array]:
    """From a leaf's best key: a rank with the anchor in its low bits, or NONE; and its side."""
    label, excess = label_of(key, 2 * width), score_of(key, 2 * width)
    # Dropping two exponent bits leaves room to rank the offers above 26 bits of anchor.
    least = jnp.asarray(jnp.finfo(excess.dtype).eps / 256, excess.dtype)
    rank = (bits(at_most(at_least(excess, least), 2.0**31)) - bits(least)) << 2
    offer = rank & -capacity | (leaf * width + (label >> 1)).astype(rank.dtype)
    return jnp.where(excess > 0, offer, NONE), label & 1 > 0


def no_offers(cone: Cone) -> Pair:
    return Pair(*[jnp.full_like(bits(cone.apex), NONE)] * 2)


def with_offers(best: Pair, key: Array, leaf: Array, width: int, capacity: int) -> Pair:
    """The best offers so far on each side, after the best keys of one more leaf."""
    offer, above = offers(materialise(key), leaf, width, capacity)
    offer = materialise(offer)
    return Pair(
        jnp.maximum(best.low, jnp.where(above, NONE, offer)),
        jnp.maximum(best.high, jnp.where(above, offer, NONE)),
    )


def winners(best_offers: Array, capacity: int) -> Array:
    return jnp.where(best_offers < 0, NONE, label_of(best_offers, capacity))


def scan_leaves(
    question: Question,
    leaves: Anchors,
    queries: Sites,
    cones: Cone,
    board: Array,
    tile: Array,
    leaf: Array,
    live: Array,
) -> Array:
    """Post on the board the anchor of each `leaf` that most breaks each cone of its `tile`."""
    (tiles, lanes), width = cones.apex.shape, leaves.values.shape[1]
    sites, cone, anchors = take(queries, tile), take(cones, tile), take(leaves, leaf)
    wide = expand(sites, 1), expand(cone, 1), expand(anchors, 2)
    key = leaf_keys(question, *wide, iota(width)[:, None], width).max(1)
    offer, above = offers(materialise(key), leaf[:, None], width, leaves.values.size)
    slot = (tile[:, None] + above.astype(jnp.int32) * tiles) * lanes + iota(lanes)[None]
    slot = jnp.where((offer != NONE) & live[:, None], slot, len(board))
    return board.at[slot.ravel()].max(offer.ravel(), mode="drop", wrap_negative_indices=False)
