"""For each test row, the most loss that each amount of slope can buy: a concave, rising curve."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.engine.checks import Array
from holderjax.engine.host import runner
from holderjax.engine.host.queries import Scattered
from holderjax.engine.host.solver import Solver
from holderjax.engine.samples import Samples
from holderjax.kernels import search
from holderjax.kernels.arrays import iota, materialise, take
from holderjax.kernels.batches import Batch
from holderjax.kernels.breakpoints import Breaks, breakpoints
from holderjax.kernels.cones import Envelope, Pair, Steepest, crossing

MOST_AT_ONCE = 2**20  # queries, each of which holds a kilobyte of corners


class Segments(NamedTuple):
    """The pieces of all the rows' curves, end to end. Within a row, `rate` falls."""

    row: Array
    start: Array  # the loss at which the piece begins
    width: Array  # of slope
    rate: Array  # loss per slope


def _clipped(least: Array, value: Array, found: Breaks, limit: Array) -> tuple[Array, Array]:
    """Slopes above the `least` and heights above the `value`, stopped where they reach `limit`."""
    least, value = least[None], value[None]
    slope, rise = jnp.maximum(found.slope - least, 0), jnp.maximum(found.height - value, 0)
    before, under = (jnp.pad(a[:-1], ((1, 0), (0, 0))) for a in (slope, rise))
    room = jnp.maximum(limit - value, 0)
    share = (room - under) / jnp.where(rise > under, rise - under, 1)
    crosses = (rise > room) & (under <= room)
    return jnp.where(crosses, before + share * (slope - before), slope), jnp.minimum(rise, room)


def _hull(slope: Array, loss: Array) -> tuple[Array, Array]:
    """The widths and rates of the least concave curve from 0 over points, all [point, row]."""
    enough = loss.max(0) * (1 - 1e-13)  # the rest would be rounding

    def wrap(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        number, spent, gained, widths, rates = carry
        gain, ahead = loss - gained[None], jnp.maximum(slope - spent[None], 1e-14)
        rate = jnp.where(gained < enough, (gain / ahead).max(0), 0)
        reached = jnp.where(gain >= rate[None] * ahead * (1 - 1e-12), loss, gained).max(0)
        width = jnp.where(rate > 0, (reached - gained) / rate, 0)
        return (
            number + 1,
            spent + width,
            reached,
            widths.at[number].set(width),
            rates.at[number].set(rate),
        )

    start = 0, 0 * enough, 0 * enough, 0 * loss, 0 * loss
    return lax.while_loop(lambda c: (c[0] < len(loss)) & (c[2] < enough).any(), wrap, start)[3:]


def _curves(
    indexes: search.Index,
    question: Steepest,
    cap: Array,
    limits: Array,
    queries: Array,
    count: Array,
    power: int,
) -> tuple[Array, ...]:
    """In the kernels' units. The second index is of the negated values, for the lower envelope."""
    question, sites, _ = question.locate(queries, None)
    sites, index = materialise(sites), jax.tree.map(lambda a: a[0], indexes)
    widest = Envelope(question.space, question.exponent, question.blur, cap)
    steepest, outermost = (index.solve(asked, sites, count) for asked in (question, widest))
    low, high = (take(index.anchors, end) for end in steepest.pair)
    weights = (question.weight(sites, end.sites) for end in (low, high))
    value, least = crossing(low.values, high.values, *weights)

    def side(own: tuple[search.Index, Pair, Array]) -> tuple[Array, Array, Array]:
        mirror, ends, limit = own
        size = len(mirror.rows)
        place = jnp.full(size, size, jnp.int32).at[mirror.rows].min(iota(size))
        ends = Pair(*(take(place, take(index.rows, end)) for end in ends))
        found = breakpoints(mirror, widest, sites, ends, count)
        first = take(mirror.anchors, ends.high)
        level = first.values + least * question.weight(sites, first.sites)
        return *_clipped(least, level, found, limit), found.settled

    ends = Pair(jnp.stack(outermost.pair), jnp.stack(steepest.pair))
    slope, rise, settled = lax.map(side, (indexes, ends, limits))
    width, rate = _hull(slope.reshape(-1, len(value)), rise.reshape(-1, len(value)) ** power)
    return value, least, width, rate, settled.all(0) & steepest.settled & outermost.settled


def majorants(
    samples: Samples, queries: np.ndarray, cap: float, bounds: np.ndarray, power: int
) -> tuple[np.ndarray, np.ndarray, Segments]:
    """The PMSE, its slope, and the curves up to the slope `cap`, all in the caller's units."""
    solver = Solver(replace(samples, values=samples.values * [1, -1]), by_range=True)
    value, least, pieces = np.empty(len(queries)), np.empty(len(queries)), []
    plan, question = solver.plan(len(queries), double=True), solver.question(np.float64)
    plan = plan._replace(batch=min(plan.batch, MOST_AT_ONCE))
    spread, unit = solver.units.value[0], solver.units.value[0] / solver.units.weight
    lowest, highest = samples.values.min(), samples.values.max()
    limits = np.array([bounds[1] - lowest, highest - bounds[0]]) / spread - 0.5
    shared = solver.indexes(plan), question, cap / unit, limits

    def compute(call: Callable[..., Any], batch: Batch) -> Any:
        return call(_curves, shared, (batch.points, batch.live), power=power)

    def collect(part: Any, found: Any) -> None:
        rows, (level, slope, width, rate, settled) = part.rows(), found
        if not settled.all():
            raise RuntimeError("The search for envelopes did not settle. Please report this.")
        value[rows], least[rows] = lowest + (level + 0.5) * spread, slope * unit
        used, gain = np.nonzero(width), width * rate
        start, rate = (a[used] * spread**power for a in (np.cumsum(gain, 0) - gain, rate))
        pieces.append(Segments(rows[used[1]], start, width[used] * unit, rate / unit))

    runner.run(plan, Scattered(queries), question.space, compute, collect)
    pieces.sort(key=lambda part: part.row[:1].tolist())  # threads finish in any order
    return value, least, Segments(*map(np.concatenate, zip(*pieces, strict=True)))
