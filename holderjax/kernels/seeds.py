"""Starting pairs for the tree search. They change its speed and never its accuracy.

A walk from a poor pair opens most of the tree, and one from the final pair only confirms it.
"""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels import tuning
from holderjax.kernels.arrays import (
    ceil_div,
    each,
    expand,
    group,
    iota,
    materialise,
    put,
    repeat,
    take,
    ungroup,
)
from holderjax.kernels.cones import Anchors, Pair, Question
from holderjax.kernels.kdtree import KdTree
from holderjax.kernels.metrics import Sites
from holderjax.kernels.scan import improve

PILOTS = 8  # solved neighbours whose pairs start a tile
PER_LEAF = 4  # with fewer pilots in a row than this in one leaf, the queries are sparse


@dataclass(frozen=True)
class Seeder:
    question: Question
    anchors: Anchors
    tree: KdTree
    origin: Sites
    queries: Sites  # in curve order
    count: Array

    def seed(
        self, pair: Pair, stride: Array, previous: Array, sparse: Array, step: int
    ) -> tuple[Pair, Array]:
        """Start every `stride`-th query, `step` at a time, from the pairs of every `previous`-th.

        If those pilots were `sparse`, they say little, and each query also tries its own leaf.
        Returns the pairs, and whether these queries are sparse in their turn.
        """
        tile, steps = tuning.current().tile, ceil_div(self.count, stride * step)
        from_root = (stride == previous) | (steps == 1)

        def one_step(number: Array, state: tuple[Pair, Array]) -> tuple[Pair, Array]:
            pair, crossings = state
            rows = (number * step + iota(step)) * stride
            own = materialise(jnp.minimum(rows, self.count - 1))
            sites = materialise(take(self.queries, own))
            tiles = group(sites, tile)
            found = self._from_pilots(tiles, group(own, tile), previous, pair)
            found, crossed = lax.cond(
                sparse | (stride > 1),
                lambda: self._from_own_leaf(sites, ungroup(found), from_root),
                lambda: (ungroup(found), jnp.int32(0)),
            )
            found = self._from_shared_leaves(tiles, group(materialise(found), tile))
            return put(pair, rows, ungroup(found)), crossings + crossed

        pair, crossings = repeat(steps, one_step, (pair, jnp.int32(0)))
        return pair, crossings * PER_LEAF > self.count // stride

    def _from_pilots(self, tiles: Sites, rows: Array, stride: Array, pair: Pair) -> Pair:
        beside = _middle(rows) // stride + iota(PILOTS) - PILOTS // 2 + 1
        pilots = materialise(take(pair, jnp.clip(beside, 0, (self.count - 1) // stride) * stride))
        return improve(self.question, self.anchors, tiles, take(pair, rows & -stride), pilots)

    def _from_own_leaf(self, sites: Sites, pair: Pair, from_root: Array) -> tuple[Pair, Array]:
        """Also counts the queries that are in another leaf than the one before.

        `from_root` adds the extremes of the nodes on the way down.
        """
        tree, alone = self.tree, expand(sites, 1)
        broods, leaf = tree.descend(self.question.space.embed(sites, self.origin).clipped().axes)

        def among_extremes(level: Array, pair: Pair) -> Pair:
            extremes = take(Pair(tree.lowest, tree.highest), broods[level])
            return improve(self.question, self.anchors, alone, pair, extremes)

        pair = repeat(from_root * len(broods), among_extremes, expand(pair, 1))
        own = expand(Pair(leaf, leaf), 1)
        pair = improve(self.question, self.anchors, alone, pair, own, tree.leaf)
        return ungroup(pair), (leaf[1:] != leaf[:-1]).sum(dtype=jnp.int32)

    def _from_shared_leaves(self, tiles: Sites, pair: Pair) -> Pair:
        """The pairs of one tile mostly end in the same two leaves."""
        leaves = each(lambda ends: _middle(ends) // self.tree.leaf, pair)
        return improve(self.question, self.anchors, tiles, pair, leaves, self.tree.leaf)


def _middle(tiles: Array) -> Array:
    return tiles[:, tiles.shape[1] // 2, None]
