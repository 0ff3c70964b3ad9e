"""The pivot loop: move each pair to the anchors that break its cone, until none does."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels import tuning
from holderjax.kernels.arrays import append, ceil_div, iota, materialise, put, repeat, take
from holderjax.kernels.cones import ON_LOW, Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Sites
from holderjax.kernels.scan import NONE, Score, find_breakers, replace

MAX_PASSES = 64  # 4 to 7 are usual; the cap keeps a NaN from hanging the loop

# (rows of the batch, their sites, their cones, how many are live, a score, its state) -> state
Sweep = Callable[[Array, Sites, Cone, Array, Score, Any], Any]


class Progress(NamedTuple):
    pair: Pair
    settled: Array  # the certificate: a whole pass found no anchor that breaks the cone


def begin(pair: Pair) -> Progress:
    return Progress(pair, jnp.zeros(pair.low.shape, bool))


def pivot(pair: Pair, breakers: Pair, cone: Cone) -> Pair:
    """As `replace`, but an anchor that lies on the query stays in the pair, at either end.

    Left out, it would be brought back on a side that only rounding decides, and could cycle.
    """
    own = jnp.where(cone.contact == ON_LOW, pair.low, pair.high)
    down, up = breakers.low != NONE, breakers.high != NONE
    around = Pair(jnp.where(down, breakers.low, own), jnp.where(down, own, breakers.high))
    touching = (cone.contact <= ON_LOW) & (down | up)
    return jax.tree.map(partial(jnp.where, touching), around, replace(pair, breakers))


def settle(
    sweep: Sweep,
    question: Question,
    anchors: Anchors,
    queries: Sites,
    progress: Progress,
    count: Array,
    block: int,
    stride: Any = 1,
    passes: Any = MAX_PASSES,
) -> Progress:
    """Pivot every `stride`-th of the first `count` queries, `block` at a time.

    Queries that have settled leave the queue, so a pass costs only what is still moving.
    """
    size = len(progress.settled)

    def one_pass(state: tuple[Any, ...]) -> tuple[Any, ...]:
        done, queue, waiting, progress = state

        def one_block(number: Array, state: tuple[Any, ...]) -> tuple[Any, ...]:
            queue, kept, progress = state
            position = number * block + iota(block)
            live = position < waiting
            # Idle lanes repeat the last query, which keeps their tile small.
            rows = materialise(take(queue, jnp.minimum(position, waiting - 1)))
            sites, pair = materialise((take(queries, rows), take(progress.pair, rows)))
            cone = materialise(question.cone(anchors, sites, pair))
            walk = partial(sweep, rows, sites, cone, jnp.minimum(waiting - number * block, block))
            breakers = find_breakers(walk, cone, len(anchors.values))
            moved = pivot(pair, breakers, cone)
            settled = (breakers.low == NONE) & (breakers.high == NONE)
            progress = put(progress, jnp.where(live, rows, size), Progress(moved, settled))
            moving = live & ((moved.low != pair.low) | (moved.high != pair.high))
            return *append(queue, kept, rows, moving), progress

        start = queue, jnp.int32(0), progress
        return done + 1, *repeat(ceil_div(waiting, block), one_block, start)

    start = jnp.int32(0), iota(size) * stride, ceil_div(count, stride), progress
    return lax.while_loop(lambda state: (state[0] < passes) & (state[2] > 0), one_pass, start)[3]


def settle_on(
    index: Any,
    question: Question,
    queries: Sites,
    pair: Pair,
    count: Array,
    stride: Any = 1,
    passes: Any = MAX_PASSES,
) -> Progress:
    """`settle` from `pair`, on an index's own sweep."""

    def sweep(_: Array, *rest: Any) -> Any:
        return index.sweep(question, *rest)

    block = min(tuning.current().block_of(len(pair.low)), index.block)
    return settle(
        sweep, question, index.anchors, queries, begin(pair), count, block, stride, passes
    )
