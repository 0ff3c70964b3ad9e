"""The tree search: skip every node that cannot hold an anchor that breaks the cone."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from holderjax.kernels import tuning
from holderjax.kernels.arrays import (
    ceil_div,
    group,
    length,
    materialise,
    repeat,
    take,
)
from holderjax.kernels.bounds import may_break, probes
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.kdtree import KdTree, kd_order
from holderjax.kernels.metrics import Sites, Space, Sphere, central
from holderjax.kernels.native import natively
from holderjax.kernels.pivot import MAX_PASSES, Progress, begin, settle_on
from holderjax.kernels.scan import Score
from holderjax.kernels.seeds import Seeder
from holderjax.kernels.sequential import Sequential
from holderjax.kernels.traversal import traverse

STAGES = (8, 3), (1, MAX_PASSES)  # the stride and the passes of the pilots, then of all
ALONE = 2**10  # the queries of so small a batch lie too far apart to share a walk


def leaf_size(space: Space) -> int:
    """An arc costs twice a norm to scan, which pays for a finer tree."""
    leaf = tuning.current().leaf
    return min(leaf, 16) if isinstance(space, Sphere) else leaf


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TreeIndex:
    anchors: Anchors
    rows: Array
    origin: Sites
    tree: KdTree
    crowded_leaves: Array  # too small for this precision to tell apart

    @staticmethod
    def build(
        space: Space, anchors: Anchors, count: Array, order: Array | None = None
    ) -> "TreeIndex":
        leaf, origin = leaf_size(space), central(space, anchors.sites, count)
        image = materialise(space.embed(anchors.sites, origin))
        rows = kd_order(image.axes, count, leaf, order)
        anchors, image = materialise(take((anchors, image), rows))
        tree = KdTree.build(image, anchors.values, count, leaf)
        crowded = tree.occupied & (sum(tree.nodes.half) < 2 * tree.nodes.slack)
        return TreeIndex(anchors, rows, origin, tree, crowded.sum(dtype=jnp.int32))

    @property
    def block(self) -> int:
        """The most queries in one sweep."""
        return tuning.current().block

    def solve(self, question: Question, queries: Sites, count: Array) -> Progress:
        """Queries must be in curve order to be fast."""
        if not tuning.on_cpu():
            return self._in_lockstep(question, queries, count)
        lanes = 1 if length(queries) <= ALONE else tuning.current().tile

        def in_turn(count: Array, index: TreeIndex, question: Question, queries: Sites) -> Progress:
            search = Sequential(question, index.anchors, index.tree, index.origin, lanes)
            return search.solve(queries, count)

        return natively(in_turn, count, self, question, queries)

    def _in_lockstep(self, question: Question, queries: Sites, count: Array) -> Progress:
        """All tiles at once. Sparse pilots go first, and start the rest."""
        size = length(queries)
        strides, passes = jnp.asarray(STAGES, jnp.int32).T
        seeder = Seeder(question, self.anchors, self.tree, self.origin, queries, count)
        step = max(tuning.current().block_of(size) // 8, 64)

        def stage(number: Array, state: tuple[Progress, Array]) -> tuple[Progress, Array]:
            stride, previous = strides[number], strides[jnp.maximum(number - 1, 0)]
            start, sparse = seeder.seed(state[0].pair, stride, previous, state[1], step)
            return settle_on(self, question, queries, start, count, stride, passes[number]), sparse

        first = jnp.zeros(size, jnp.int32)
        return repeat(len(STAGES), stage, (begin(Pair(first, first)), jnp.bool_(True)))[0]

    def sweep(
        self, question: Question, queries: Sites, cone: Cone, count: Array, score: Score, state: Any
    ) -> Any:
        sizes = tuning.current()
        # A small block comes of a small call, whose queries lie far apart.
        tile = min(sizes.tile, max(len(cone.apex) // 32, 16))
        chunk = min(sizes.chunk, max(len(cone.apex) // 8, 64))
        image = materialise(question.space.embed(queries, self.origin).clipped())
        tiles, lanes = probes(question, image, cone, tile)
        leaves = group(self.anchors, self.tree.leaf)
        return traverse(
            self.tree,
            tiles=materialise(tiles),
            lanes=lanes,
            tile_count=ceil_div(count, tile),
            bound=partial(may_break, question),
            score=partial(score, question, leaves, *group((queries, cone), tile)),
            state=state,
            chunk=chunk,
        )
