"""Each anchor's steepest neighbour, and averages of the slopes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import iota, put, take, window
from holderjax.kernels.cones import (
    NO_CONTACT,
    Anchors,
    Cone,
    Question,
    Steepest,
    horizon,
    tolerances,
)
from holderjax.kernels.metrics import Sites
from holderjax.kernels.search import Index


class Height(NamedTuple):
    """An anchor's value, carried by its site so that it can be a query too.

    Rises come from `coarse` and `fine`, since between close neighbours the rounding of `level`
    would be all there is.
    """

    coarse: Array
    fine: Array | None
    gain: Array  # takes their differences to the unit of `level`
    level: Array  # the value in the index


class Neighbours(NamedTuple):
    row: Array  # of a sample
    steepest: Array  # the row of its steepest neighbour
    weight: Array  # their distance ** beta
    settled: Array


def _difference(own: Height, other: Height) -> Array:
    rise = other.coarse - own.coarse
    return own.gain * (
        rise if own.fine is None or other.fine is None else rise + (other.fine - own.fine)
    )


def ratio(rise: Any, weight: Any, xp: Any = jnp) -> Any:
    """|rise| / weight, where 0 / 0 is 0 and any other rise over no distance is infinite."""
    apart = xp.abs(rise) / xp.where(weight == 0, 1, weight)
    return xp.where((weight == 0) & (rise != 0), xp.inf, apart)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Pointwise(Steepest):
    """The apex stays at the query's own value, and the steeper of the pair sets the slope."""

    def span(
        self, queries: Sites, low: Anchors, high: Anchors, low_weight: Array, high_weight: Array
    ) -> Cone:
        own, dtype = queries.payload, low.values.dtype
        slope = jnp.maximum(
            ratio(_difference(own, low.sites.payload), low_weight),
            ratio(_difference(own, high.sites.payload), high_weight),
        )
        steepened = slope * (1 + tolerances(dtype)[1])
        # Nothing is steeper than infinity; and the margin keeps an anchor from its own cone.
        margin = jnp.where(slope < jnp.inf, jnp.finfo(dtype).eps ** 2, jnp.inf).astype(dtype)
        slope = jnp.clip(steepened, 1 / horizon(dtype), jnp.finfo(dtype).max ** 0.5)
        return Cone(own.level, slope, margin, jnp.asarray(NO_CONTACT, dtype))

    def rise(self, queries: Sites, anchors: Anchors, cone: Cone) -> Array:
        return _difference(queries.payload, anchors.sites.payload)

    def rise_error(self, cone: Cone) -> float:
        return 4 * float(jnp.finfo(cone.apex.dtype).eps)


def heights_in_order(
    rows: Array, levels: Array, coarse: Array, fine: Array | None, gain: Array
) -> Height:
    """Values [n, k] in the order of stacked indexes; `gain` is 0 for a constant column."""

    def one_column(rows: Array, levels: Array, parts: Any, gain: Array) -> Height:
        coarse, fine = take(parts, rows)
        return Height(coarse, fine, gain, levels)

    return jax.vmap(one_column, (0, 0, 1, 0))(rows, levels, (coarse, fine), gain)


def with_heights(indexes: Any, heights: Height) -> Index:
    sites, levels = indexes.anchors
    return replace(indexes, anchors=Anchors(sites._replace(payload=heights), levels))


def steepest_in_window(
    indexes: Index, asked: Question, start: Array, count: Array, size: int
) -> Neighbours:
    """For anchors `start` to `start + count` of each index, as [k, size]."""
    question = Pointwise(asked.space, asked.exponent, asked.blur)

    def one_column(index: Index) -> Neighbours:
        queries = window(index.anchors.sites, start, size)
        constant = queries.payload.gain == 0  # then no bound could rule a node out
        pair, settled = index.solve(question, queries, jnp.where(constant, 0, count))
        ends = take(index.anchors.sites, pair.low), take(index.anchors.sites, pair.high)
        low, high = (question.weight(queries, end) for end in ends)
        down, up = (_difference(queries.payload, end.payload) for end in ends)
        lower = ratio(down, low) > ratio(up, high)
        steepest = take(index.rows, jnp.where(lower, pair.low, pair.high))
        return Neighbours(
            window(index.rows, start, size),
            steepest,
            jnp.where(lower, low, high),
            settled | constant,
        )

    return lax.map(one_column, indexes)


@jax.jit
def slopes(
    indexes: Index,
    question: Question,
    sites: Sites,
    values: Array,
    count: Array,
    value_unit: Array | None = None,
) -> tuple[Array, Array]:
    """Slopes [capacity, k] in the kernels' unit of distance, and the steepest neighbours.

    Differentiable in the sites, the values, the scale and beta. NaN if a search did not settle.
    The unit of the values in the indexes is each column's range, unless it is given.
    """
    fixed, size = lax.stop_gradient(values), len(values)
    spread = jnp.ptp(fixed, axis=0)
    gain = jnp.where(
        spread > 0, 1 / (spread if value_unit is None else value_unit.astype(spread.dtype)), 0
    )
    heights = heights_in_order(indexes.rows, indexes.anchors.values, fixed, None, gain)
    indexes = with_heights(indexes, heights)
    found = steepest_in_window(
        indexes, lax.stop_gradient(question), jnp.int32(0), jnp.asarray(count, jnp.int32), size
    )

    def one_column(found: Neighbours, values: Array) -> tuple[Array, Array]:
        rows = jnp.where(iota(size) < count, found.row, size)
        steepest, settled = put(
            (iota(size), jnp.ones(size, bool)), rows, (found.steepest, found.settled)
        )
        slope = ratio(values[steepest] - values, question.weight(sites, take(sites, steepest)))
        return jnp.where(settled, slope, jnp.nan), steepest

    return jax.vmap(one_column, (0, 1), 1)(found, values)


def averages(slope: Any, mass: Any, xp: Any = jnp) -> tuple[Any, Any, Any]:
    """The mean, the weak mean sup t·P(slope >= t), and the maximum of [n, k] slopes.

    `mass` [n] sums to 1, or is None for equal masses.
    """
    if mass is None:
        ranked = xp.sort(slope, axis=0)[::-1]
        as_steep = xp.arange(1, len(slope) + 1, dtype=slope.dtype if xp is jnp else int)
        return slope.mean(0), (ranked * as_steep[:, None]).max(0) / len(slope), ranked[0]
    mass = mass.astype(slope.dtype) if xp is jnp else mass
    slope = xp.where(mass[:, None] > 0, slope, 0)
    order = xp.argsort(slope, axis=0)[::-1]
    ranked = xp.take_along_axis(slope, order, 0)
    return (mass[:, None] * slope).sum(0), (ranked * xp.cumsum(mass[order], 0)).max(0), ranked[0]
