"""Scoring anchors against cones: the inner loop of every search."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jax import Array

from holderjax.kernels import tuning
from holderjax.kernels.arrays import (
    bits,
    each,
    expand,
    group,
    iota,
    label_of,
    materialise,
    score_of,
    tag,
    take,
)
from holderjax.kernels.cones import NO_CONTACT, Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Sites

NONE = -1  # no anchor breaks the cone on this side
UNROLLED = 16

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


def improve(
    question: Question, anchors: Anchors, queries: Sites, pair: Pair, candidates: Pair, run: int = 1
) -> Pair:
    """One pivot of queries [tiles, lanes] among their tile's candidates [tiles, k].

    Each candidate is the number of an aligned `run` of anchors.
    """
    cone = expand(materialise(question.cone(anchors, queries, pair)), 1)

    def side(sign: int, runs: Array) -> Array:
        rows = (runs[:, :, None] * run + iota(run)).reshape(len(runs), -1)
        offered = each(
            lambda a: a.reshape(*rows.shape, 1, *a.shape[3:]),
            materialise(take(group(anchors, run), runs)),
        )
        squared = question.space.squared(expand(queries, 1), offered.sites)
        rise = sign * question.rise(expand(queries, 1), offered, cone)
        # Contact is left to the search proper, which knows the side that the anchor is on.
        plain = cone._replace(contact=jnp.asarray(NO_CONTACT, rise.dtype))
        return strongest(question.excess(plain, rise, squared), rows[:, :, None])

    return replace(pair, Pair(side(-1, candidates.low), side(1, candidates.high)))


def find_breakers(sweep: Callable[[Score, Array], Array], cone: Cone, capacity: int) -> Pair:
    """For each cone, the anchors that break it most, or NONE."""
    # For each side and query, the best offer so far: a rank, with an anchor in its low bits.
    board = sweep(scan_leaves, jnp.full(2 * len(cone.apex), NONE, bits(cone.apex).dtype))
    return Pair(*jnp.where(board < 0, NONE, label_of(board, capacity)).reshape(2, -1))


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

    def key_of(sites: Sites, cone: Cone, anchor: Anchors, position: Array) -> Array:
        rise = question.rise(sites, anchor, cone)
        excess = question.excess(cone, jnp.abs(rise), question.space.squared(sites, anchor.sites))
        return tag(excess, 2 * position + (rise > 0), 2 * width)

    if width <= UNROLLED and tuning.current().unroll:  # fuses into one GPU kernel
        keys = (
            key_of(sites, cone, each(lambda a, j=j: a[:, j, None], anchors), jnp.int32(j))
            for j in range(width)
        )
        key = reduce(jnp.maximum, keys)
    else:
        key = key_of(
            expand(sites, 1), expand(cone, 1), expand(anchors, 2), iota(width)[:, None]
        ).max(1)
    key = materialise(key)

    label, excess = label_of(key, 2 * width), score_of(key, 2 * width)
    anchor = leaf[:, None] * width + (label >> 1)
    # Dropping two exponent bits leaves room to rank the offers above 26 bits of anchor.
    least = jnp.asarray(jnp.finfo(excess.dtype).eps / 256, excess.dtype)
    rank = (bits(jnp.clip(excess, least, 2.0**31)) - bits(least)) << 2
    offer = rank & -leaves.values.size | anchor
    slot = (label & 1) * (tiles * lanes) + tile[:, None] * lanes + iota(lanes)
    slot = jnp.where((excess > 0) & live[:, None], slot, len(board))
    return board.at[slot.ravel()].max(offer.ravel(), mode="drop", wrap_negative_indices=False)
