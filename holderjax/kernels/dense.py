"""The dense search: scan every anchor. It takes any metric and compiles fastest."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from holderjax.kernels import tuning
from holderjax.kernels.arrays import ceil_div, group, iota, length, repeat, row_width
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Sites, Space
from holderjax.kernels.pivot import Progress, settle_on
from holderjax.kernels.scan import Score


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseIndex:
    anchors: Anchors
    rows: Array
    count: Array

    @staticmethod
    def build(space: Space, anchors: Anchors, count: Array) -> "DenseIndex":
        return DenseIndex(anchors, jnp.minimum(iota(len(anchors.values)), count - 1), count)

    def solve(self, question: Question, queries: Sites, count: Array) -> Progress:
        first = jnp.zeros(length(queries), jnp.int32)
        return settle_on(self, question, queries, Pair(first, first), count)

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
