"""The upper envelope at a query, min over anchors of value + slope * weight, for every slope.

It is concave and piecewise linear in the slope. Finding the end of a piece is the pivot loop again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import compact, iota, length, materialise, put, take
from holderjax.kernels.cones import NO_CONTACT, Anchors, Cone, Envelope, Pair, tolerances
from holderjax.kernels.metrics import Sites
from holderjax.kernels.pivot import MAX_PASSES, settle_on
from holderjax.kernels.search import Index

MOST_BREAKS = 7


class Breaks(NamedTuple):
    """[MOST_BREAKS + 1, query]: corners in the order of their slopes, then the end, repeated."""

    slope: Array
    height: Array
    settled: Array  # [query]


def _meeting(question: Envelope, low: Anchors, high: Anchors, near: Array, far: Array) -> Array:
    """The slope at which the line of the nearer anchor `low` takes over from that of `high`."""
    slope = (low.values - high.values) / jnp.where(far > near, far - near, 1)
    return jnp.clip(jnp.where(far > near, slope, 0), 0, question.slope)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NextPiece(Envelope):
    """`high` stays. Any anchor whose line passes under its meeting with `low` replaces `low`."""

    def span(
        self, queries: Sites, low: Anchors, high: Anchors, low_weight: Array, high_weight: Array
    ) -> Cone:
        slope = _meeting(self, low, high, low_weight, high_weight)
        height = jnp.minimum(high.values + slope * high_weight, low.values + slope * low_weight)
        margin, share = tolerances(slope.dtype)
        # An apex above every value leaves only the lower half of the cone to break.
        apex = height + 1
        return Cone(apex, slope, 1 + margin + share * apex, jnp.asarray(NO_CONTACT, slope.dtype))


def breakpoints(
    index: Index, question: Envelope, queries: Sites, ends: Pair, count: Array
) -> Breaks:
    """From the piece of the anchor `ends.high`, up to `question.slope`, where `ends.low` rules.

    If there are too many corners, the last is where the two outer lines meet, above all the rest.
    """
    size, anchors, last = length(queries), index.anchors, ends.low
    walk = NextPiece(question.space, question.exponent, question.blur, question.slope)

    def line(sites: Sites, anchor: Array) -> tuple[Anchors, Array]:
        found = take(anchors, anchor)
        return found, question.weight(sites, found.sites)

    final, weight = line(queries, last)
    top = final.values + question.slope * weight

    def next_corner(
        carry: tuple[Array, Array, Array, Breaks],
    ) -> tuple[Array, Array, Array, Breaks]:
        number, current, active, found = carry
        rows, live = compact(active)
        sites, pair = materialise(take((queries, Pair(last, current)), rows))
        passes = jnp.where(number == MOST_BREAKS - 1, 0, MAX_PASSES)
        pair, settled = settle_on(index, walk, sites, pair, live, passes=passes)
        (low, near), (high, far) = line(sites, pair.low), line(sites, pair.high)
        slope = _meeting(question, low, high, near, far)
        more = (pair.low != take(last, rows)) & (near < far)
        height = high.values + slope * far
        rows = jnp.where(iota(size) < live, rows, size)
        found = Breaks(
            found.slope.at[number, rows].set(slope, mode="drop"),
            found.height.at[number, rows].set(height, mode="drop"),
            found.settled & put(found.settled, rows, settled | (passes == 0)),
        )
        return number + 1, put(current, rows, pair.low), put(active, rows, more), found

    shape = MOST_BREAKS + 1, size
    found = Breaks(
        jnp.full(shape, question.slope), jnp.broadcast_to(top, shape), jnp.ones(size, bool)
    )
    start = jnp.int32(0), ends.high, (ends.high != last) & (iota(size) < count), found
    return lax.while_loop(lambda c: (c[0] < MOST_BREAKS) & c[2].any(), next_corner, start)[3]
