"""Searches by distance alone: balls, nearest anchors, and the diameter.

A ball is the cone of slope 1 over anchors that all have one value, so these take an index built
on constant values, and use its own sweep.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import (
    at_most,
    bits,
    ceil_div,
    each,
    expand,
    iota,
    length,
    materialise,
    overwrite,
    repeat,
    row_width,
    take,
    window,
)
from holderjax.kernels.cones import NO_CONTACT, Anchors, Cone, Envelope
from holderjax.kernels.metrics import Exponent, Sites, Space
from holderjax.kernels.scan import Score
from holderjax.kernels.search import Index
from holderjax.kernels.tree import TreeIndex

LAST = 2**31 - 1  # after every row and every rank
WINDOW = 32  # anchors beside a query, in tree order, that bound its search
DISTANCES_AT_ONCE = 2**21
ORDINARY = 1e-30, 1e12  # squared distances that float32 can rank


def _by_distance(index: Index, space: Space) -> Envelope:
    one = jnp.ones((), index.anchors.values.dtype)
    return Envelope(space, Exponent(one, 1), 0 * one, one)


def sweep_balls(
    index: Index,
    space: Space,
    queries: Sites,
    radius: Array,
    count: Array,
    score: Score,
    state: Any,
) -> Any:
    """Fold `score` over at least the leaves within `radius` of each query, its edge included."""
    values = index.anchors.values
    reach = radius * (1 + 2.0**-16) + 2 * jnp.finfo(values.dtype).tiny ** 0.5
    question = _by_distance(index, space)
    cone = Cone(
        jnp.full(length(queries), values[0]),
        question.slope,
        -reach,
        jnp.asarray(NO_CONTACT, values.dtype),
    )
    return index.sweep(question, queries, cone, count, score, state)


def _nearest_after(
    index: Index,
    space: Space,
    queries: Sites,
    radius: Array,
    count: Array,
    after: tuple[Array, Array],
) -> tuple[Array, Array]:
    """The first anchor by (squared distance as bits, row) that follows `after`, within `radius`."""
    size, unseen = length(queries), jnp.iinfo(after[0].dtype).max

    def score(
        _: Any,
        leaves: Anchors,
        sites: Sites,
        __: Cone,
        best: Any,
        tile: Array,
        leaf: Array,
        live: Array,
    ) -> Any:
        lanes, width = sites.payload[0].shape[1], leaves.values.shape[1]
        own, other = materialise(
            (expand(take(sites, tile), 1), expand(take(leaves.sites, leaf), 2))
        )
        row = take(index.rows.reshape(-1, width), leaf)[:, :, None]
        key, (last_key, last_row) = materialise(bits(space.squared(own, other))), own.payload
        key = jnp.where((key > last_key) | ((key == last_key) & (row > last_row)), key, unseen)
        least = materialise(key.min(1))
        first = jnp.where(key == least[:, None], row, LAST).min(1)
        slot = jnp.where(live[:, None], tile[:, None] * lanes + iota(lanes)[None], size)
        keys = best[0].at[slot].min(least, mode="drop")
        first = jnp.where(least == keys.at[slot].get(mode="clip"), first, LAST)
        return keys, jnp.where(keys < best[0], LAST, best[1]).at[slot].min(first, mode="drop")

    start = jnp.full(size, unseen, after[0].dtype), jnp.full(size, LAST, jnp.int32)
    return sweep_balls(index, space, queries._replace(payload=after), radius, count, score, start)


def _before_all(radius: Array) -> tuple[Array, Array]:
    return jnp.full_like(bits(radius), -1), jnp.zeros(len(radius), jnp.int32)


def _in_blocks(
    answer: Callable[[Array, Array], Array], count: Array, block: int, result: Array
) -> Array:
    """Fill `result` with `answer(start, live)` for each block of the first `count` rows."""

    def one_block(number: Array, result: Array) -> Array:
        start = number * block
        return overwrite(result, start, answer(start, jnp.minimum(count - start, block)))

    return repeat(ceil_div(count, block), one_block, result)


def almost_nearest(index: Index, space: Space, queries: Sites, count: Array) -> Array:
    """Each query's nearest anchor, to within the cones' tolerance, by its place in the index."""
    return index.solve(_by_distance(index, space), queries, count).pair.low


def nearest(index: Index, space: Space, queries: Sites, count: Array) -> Array:
    """The row of each query's nearest anchor, ties to the lowest. Queries come in curve order."""
    size, question = length(queries), _by_distance(index, space)
    block = min(size, index.block)
    almost = almost_nearest(index, space, queries, count)
    radius = question.weight(queries, take(index.anchors.sites, almost))

    def answer(start: Array, live: Array) -> Array:
        sites, reach = window((queries, radius), start, block)
        return _nearest_after(index, space, sites, reach, live, _before_all(reach))[1]

    return _in_blocks(answer, count, block, jnp.zeros(size, jnp.int32))


def _least(squared: Array, k: int) -> Array:
    """The places of the k least in each row of float64, which `top_k` is slow on.

    Their leading 32 bits order them as well, at any size. The least is first taken off, since all
    the distances from a far anchor begin alike.
    """
    excess = at_most(squared - squared.min(1, keepdims=True), 2.0**1000)
    leading = lax.bitcast_convert_type((bits(excess) >> 32).astype(jnp.int32), jnp.float32)
    return lax.top_k(-leading, k)[1]


def neighbours(index: Index, space: Space, count: Array, k: int) -> Array:
    """[capacity, k]: for each row, the rows of the k others nearest to it, the nearest first.

    The anchors must be distinct, in float64, and more than k.
    """
    sites, capacity = index.anchors.sites, len(index.rows)
    in_tree = isinstance(index, TreeIndex) and k < WINDOW
    at_once = max(DISTANCES_AT_ONCE // capacity >> (row_width(sites) - 1).bit_length(), 1)
    block = min(capacity, index.block if in_tree else at_once)

    def to_others(own: Array, others: Array) -> Array:
        squared = space.squared(take(sites, own[:, None]), take(sites, others))
        return jnp.where((others < count) & (others != own[:, None]), squared, jnp.inf)

    def by_scanning(start: Array, _: Array) -> Array:
        own, every = start + iota(block), iota(capacity)[None]
        keys, places = materialise(lax.top_k(-to_others(own, every).astype(jnp.float32), k))
        ordinary = ((-keys[:, -1] > ORDINARY[0]) & (-keys[:, -1] < ORDINARY[1])) | (own >= count)
        places = lax.cond(ordinary.all(), lambda: places, lambda: _least(to_others(own, every), k))
        return take(index.rows, places)

    def by_tree(start: Array, live: Array) -> Array:
        own = jnp.minimum(start + iota(block), count - 1)
        first = jnp.maximum(jnp.minimum(own - WINDOW // 2, count - WINDOW), 0)
        squared = to_others(own, first[:, None] + iota(WINDOW)[None])
        places = _least(squared, k)
        radii = jnp.sqrt(jnp.take_along_axis(squared, places, 1, mode="promise_in_bounds")).T
        queries = take(sites, own)

        def next_one(after: Any, radius: Array) -> tuple[Any, Array]:
            found = _nearest_after(index, space, queries, radius, live, after)
            return found, found[1]

        itself = jnp.zeros_like(bits(radii[0])), jnp.full(block, LAST, jnp.int32)
        return lax.scan(next_one, itself, radii)[1].T

    found = _in_blocks(
        by_tree if in_tree else by_scanning, count, block, jnp.zeros((capacity, k), jnp.int32)
    )
    return (
        jnp.zeros_like(found)
        .at[jnp.where(iota(capacity) < count, index.rows, capacity)]
        .set(found, mode="drop")
    )


def farthest_pair(space: Space, sites: Sites, probes: Array) -> tuple[Array, Array, Array]:
    """The longest distance found from up to `probes` sites, and the two rows that have it.

    It is the diameter if the probes do not run out, and at least half of it otherwise. The bounds
    are those of F. Takes and W. Kosters, "Determining the diameter of small world networks".
    """

    def probe(state: Any) -> Any:
        done, best, ends, floor, ceiling = state
        # An outlying site may raise the best; a central one lowers the others' ceilings.
        central = jnp.where(ceiling > best, floor, jnp.inf).argmin()
        row = jnp.where(done % 2 == 0, ceiling.argmax(), central)
        distance = jnp.sqrt(space.squared(each(lambda a: a[row][None], sites), sites))
        reach = distance.max()
        ends = jnp.where(reach > best, jnp.stack([row, distance.argmax()]), ends)
        floor = jnp.maximum(floor, jnp.maximum(distance, reach - distance))
        ceiling = jnp.minimum(ceiling, distance + reach).at[row].set(reach)
        return done + 1, jnp.maximum(best, reach), ends, floor, ceiling

    zeros = jnp.zeros_like(space.squared(sites, sites))
    start = 0, zeros[0], jnp.zeros(2, int), zeros, zeros + jnp.inf
    _, best, ends, *_ = lax.while_loop(
        lambda s: (s[0] < probes) & (s[4] > s[1]).any(), probe, start
    )
    return best, ends[0], ends[1]
