"""The dense search: scan every anchor. It takes any metric and compiles fastest."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from holderjax.kernels import tuning
from holderjax.kernels.arrays import ceil_div, group, iota, length, repeat, row_width
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Sites, Space
from holderjax.kernels.pivot import Progress, begin, settle
from holderjax.kernels.scan import empty_board, read_board, scan_leaves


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
        sizes, size, capacity = tuning.current(), length(queries), len(self.rows)
        block, tile = min(size, sizes.block), min(size, sizes.tile)
        leaves, leaf_count = group(self.anchors, sizes.leaf), ceil_div(self.count, sizes.leaf)
        block = min(block, 2**30 // length(leaves) * tile)  # items are counted in 32 bits
        chunk = min(max(sizes.chunk // 4 // row_width(queries), 1), block // tile * length(leaves))

        def find(rows: Array, sites: Sites, cone: Cone, live: Array) -> Pair:
            items = ceil_div(live, tile) * leaf_count

            def scan(step: Array, board: Array) -> Array:
                item = step * chunk + iota(chunk)
                tiles, leaf = jnp.divmod(jnp.minimum(item, items - 1), leaf_count)
                return scan_leaves(
                    question, leaves, *group((sites, cone), tile), board, tiles, leaf, item < items
                )

            return read_board(
                repeat(ceil_div(items, chunk), scan, empty_board(block, cone.apex.dtype)), capacity
            )

        start = begin(Pair(jnp.zeros(size, jnp.int32), jnp.zeros(size, jnp.int32)))
        return settle(find, question, self.anchors, queries, start, count, block)
