"""Starting pairs for the lockstep tree search. They change its speed and never its accuracy.

A walk from a poor pair opens most of the tree, and one from the final pair only confirms it.
"""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels import tuning
from holderjax.kernels.arrays import ceil_div, expand, iota, materialise, put, repeat, row, take
from holderjax.kernels.cones import NO_CONTACT, Anchors, Pair, Question
from holderjax.kernels.kdtree import FAN, KdTree
from holderjax.kernels.metrics import Sites
from holderjax.kernels.scan import replace, strongest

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
        steps = ceil_div(self.count, stride * step)
        from_root = (stride == previous) | (steps == 1)

        def one_step(number: Array, state: tuple[Pair, Array]) -> tuple[Pair, Array]:
            rows = (number * step + iota(step)) * stride
            own = materialise(jnp.minimum(rows, self.count - 1))
            found, leaf = self._rounds(own, state[0], previous, sparse | (stride > 1), from_root)
            crossings = (leaf[1:] != leaf[:-1]).sum(dtype=jnp.int32)
            return put(state[0], rows, found), state[1] + crossings

        pair, crossings = repeat(steps, one_step, (pair, jnp.int32(0)))
        return pair, crossings * PER_LEAF > self.count // stride

    def _rounds(
        self, rows: Array, solved: Pair, stride: Array, by_leaf: Array, from_root: Array
    ) -> tuple[Pair, Array]:
        """Pivot among one set of candidates after another, in a loop so that it is compiled once.

        They are the pairs of the nearest pilots, the extremes of the nodes on the way down from the
        root, the query's own leaf, and the two leaves that its tile's pairs mostly end in.
        """
        tree, sites, tile = self.tree, materialise(take(self.queries, rows)), tuning.current().tile
        levels, middle = tree.most_levels, iota(len(rows)) & -tile | tile // 2
        broods, leaf = lax.cond(
            by_leaf,
            lambda: tree.descend(self.question.space.embed(sites, self.origin).clipped().axes),
            lambda: (jnp.zeros((levels, len(rows)), jnp.int32), jnp.zeros_like(rows)),
        )
        own_leaf, shared_leaves = levels + 1, levels + 2
        second = jnp.where(by_leaf, jnp.where(from_root, 1, own_leaf), shared_leaves)
        beside = take(rows, middle)[:, None] // stride + iota(FAN)[None] - FAN // 2 + 1
        pilots = jnp.clip(beside, 0, (self.count - 1) // stride) * stride

        def one_round(state: tuple[Array, Pair]) -> tuple[Array, Pair]:
            number, pair = state

            def candidates(end: Array, solved: Array, extremes: Array) -> Array:
                run = jnp.where(number == own_leaf, leaf, take(end, middle) // tree.leaf)
                in_leaf = run[:, None] * tree.leaf + iota(FAN)[None] * tree.leaf // FAN
                on_path = take(extremes, row(broods, number - 1))
                later = jnp.where(number < own_leaf, on_path, in_leaf)
                return jnp.where(number == 0, take(solved, pilots), later)

            offered = Pair(*map(candidates, pair, solved, (tree.lowest, tree.highest)))
            following = jnp.where(number == 0, second, number + 1).astype(jnp.int32)
            return following, self._improve(sites, pair, materialise(offered))

        start = jnp.int32(0), take(solved, rows & -stride)
        return lax.while_loop(lambda state: state[0] <= shared_leaves, one_round, start)[1], leaf

    def _improve(self, sites: Sites, pair: Pair, candidates: Pair) -> Pair:
        """One pivot of each query among its own candidates [query, k]."""
        question = self.question
        cone = materialise(question.cone(self.anchors, sites, pair))
        # Contact is left to the search proper, which knows the side that the anchor is on.
        cone = cone._replace(contact=jnp.asarray(NO_CONTACT, cone.apex.dtype))

        # Both sides in one array, so that the distance is compiled once.
        rows = jnp.stack(candidates, -1)
        wide, cone, offered = *expand((sites, cone), (1, 2)), take(self.anchors, rows)
        rise = question.rise(wide, offered, cone) * jnp.array([[[-1, 1]]], cone.apex.dtype)
        excess = question.excess(cone, rise, question.space.squared(wide, offered.sites))
        return replace(pair, Pair(*strongest(excess, rows).T))
