"""The dense search: scan every anchor. It takes any metric, and has no index to build."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels import tuning
from holderjax.kernels.arrays import (
    bucket,
    ceil_div,
    expand,
    group,
    iota,
    length,
    materialise,
    namespace,
    overwrite,
    repeat,
    row_width,
    window,
)
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Sites, Space
from holderjax.kernels.pivot import MAX_PASSES, Progress, begin, pivot, settle_on
from holderjax.kernels.scan import NONE, Score, leaf_keys, no_offers, winners, with_offers

PAIRS_AT_ONCE = 2**28  # in one step of a GPU, times the coordinates where those are one array
SPANS, WIDEST_SPAN = 128, 2**14  # in a full index, and the most anchors in one


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseIndex:
    anchors: Anchors
    rows: Array
    count: Array

    @staticmethod
    def build(space: Space, anchors: Anchors, count: Array) -> "DenseIndex":
        xp = namespace(anchors)
        return DenseIndex(anchors, xp.minimum(iota(len(anchors.values), xp), count - 1), count)

    def solve(self, question: Question, queries: Sites, count: Array) -> Progress:
        first = jnp.zeros(length(queries), jnp.int32)
        if tuning.on_cpu():
            return settle_on(self, question, queries, Pair(first, first), count)

        def one_pass(state: tuple[Array, Array, Progress]) -> tuple[Array, Array, Progress]:
            done, _, (pair, settled) = state
            cone = materialise(question.cone(self.anchors, queries, pair))
            breakers = self._breakers(question, queries, cone, count)
            moved = materialise(pivot(pair, breakers, cone))
            moving = (moved.low != pair.low) | (moved.high != pair.high)
            settled = (breakers.low == NONE) & (breakers.high == NONE)
            return done + 1, (moving & (iota(len(first)) < count)).any(), Progress(moved, settled)

        # A GPU takes longer to compile a queue of the unsettled queries than to scan them all.
        start = jnp.int32(0), count > 0, begin(Pair(first, first))
        return lax.while_loop(lambda s: (s[0] < MAX_PASSES) & s[1], one_pass, start)[2]

    def _breakers(self, question: Question, queries: Sites, cone: Cone, count: Array) -> Pair:
        """In one reduction for each block of queries and span of anchors that are in use."""
        capacity = len(self.rows)
        span = min(max(capacity // SPANS, 32), WIDEST_SPAN)
        block = min(max(PAIRS_AT_ONCE // span // bucket(row_width(queries)), 1), length(queries))
        spans = ceil_div(self.count, span)

        def step(number: Array, best: Pair) -> Pair:
            start, part = number // spans * block, number % spans
            lanes = expand(window((queries, cone), start, block), 1)
            anchors = expand(window(self.anchors, part * span, span), 0)
            keys = leaf_keys(question, *lanes, anchors, iota(span), span)
            key = jnp.where(part * span + iota(span) < self.count, keys, 0).max(1)
            own = with_offers(window(best, start, block), key, part, span, capacity)
            return overwrite(best, start, own)

        best = repeat(ceil_div(count, block) * spans, step, no_offers(cone))
        return Pair(*(winners(side, capacity) for side in best))

    @property
    def block(self) -> int:
        """The most queries in one sweep, whose items are counted in 32 bits."""
        sizes = tuning.current()
        return min(sizes.block, 2**30 // len(self.rows) * sizes.leaf * sizes.tile)

    def sweep(
        self, question: Question, queries: Sites, cone: Cone, count: Array, score: Score, state: Any
    ) -> Any:
        sizes = tuning.current()
        leaves, leaf_count = group(self.anchors, sizes.leaf), ceil_div(self.count, sizes.leaf)
        lanes, items = group((queries, cone), sizes.tile), ceil_div(count, sizes.tile) * leaf_count
        chunk = min(max(sizes.chunk // 4 // row_width(queries), 1), length(lanes) * length(leaves))

        def step(number: Array, state: Any) -> Any:
            item = number * chunk + iota(chunk)
            tile, leaf = jnp.divmod(jnp.minimum(item, items - 1), leaf_count)
            return score(question, leaves, *lanes, state, tile, leaf, item < items)

        return repeat(ceil_div(items, chunk), step, state)
