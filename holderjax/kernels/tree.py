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
    each,
    expand,
    group,
    iota,
    label_of,
    length,
    materialise,
    put,
    repeat,
    tag,
    take,
    ungroup,
)
from holderjax.kernels.bounds import Probe, may_break
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.kdtree import FAN, KdTree, kd_order, point_patch, summarise
from holderjax.kernels.metrics import Sites, Space
from holderjax.kernels.pivot import MAX_PASSES, Progress, begin, settle_on
from holderjax.kernels.scan import Score, improve
from holderjax.kernels.traversal import traverse

PILOTS = 8  # solved neighbours whose pairs start a tile
NEIGHBOURS = 32 - PILOTS  # anchors beside a tile of anchors that start it too


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TreeIndex:
    anchors: Anchors
    rows: Array
    origin: Sites
    tree: KdTree
    crowded_leaves: Array  # too small for this precision to tell apart

    @staticmethod
    def build(space: Space, anchors: Anchors, count: Array) -> "TreeIndex":
        leaf, origin = tuning.current().leaf, take(anchors.sites, count // 2)
        image = materialise(space.embed(anchors.sites, origin))
        rows = kd_order(image.axes, count, leaf)
        anchors, image = materialise(take((anchors, image), rows))
        tree = KdTree.build(image, anchors.values, count, leaf)
        crowded = tree.occupied & (sum(tree.nodes.half) < 2 * tree.nodes.slack)
        return TreeIndex(anchors, rows, origin, tree, crowded.sum())

    @property
    def block(self) -> int:
        """The most queries in one sweep."""
        return tuning.current().block

    def solve(self, question: Question, queries: Sites, count: Array) -> Progress:
        """Queries must be in curve order to be fast: sparse pilots go first and start the rest."""
        sizes, size = tuning.current(), length(queries)
        block = min(size, self.block)
        stages = [*sizes.stages, (1, MAX_PASSES)]
        strides, passes = jnp.asarray(stages, jnp.int32).T

        def stage(number: Array, progress: Progress) -> Progress:
            stride, previous = strides[number], strides[jnp.maximum(number - 1, 0)]
            blocks = jnp.where(number > 0, ceil_div(count, stride * block), 0)
            seed = partial(self._seed, question, queries, count, block, previous, stride)
            start = repeat(blocks, seed, progress.pair)
            return settle_on(self, question, queries, start, count, stride, passes[number])

        sparsest = stages[0][0]
        guess = self._first_guess(question, each(lambda a: a[::sparsest], queries))
        return repeat(len(stages), stage, begin(each(lambda a: a.repeat(sparsest)[:size], guess)))

    def sweep(
        self, question: Question, queries: Sites, cone: Cone, count: Array, score: Score, state: Any
    ) -> Any:
        sizes = tuning.current()
        tile, chunk = sizes.tile, min(sizes.chunk, max(len(cone.apex) // 16, 64))
        image = materialise(question.space.embed(queries, self.origin).clipped())
        limits = group((cone.slope, cone.margin - question.rise_error(cone)), tile)
        least = each(lambda a: a.min(1), limits)
        leaves = group(self.anchors, self.tree.sizes[-1])
        return traverse(
            self.tree,
            tiles=materialise(Probe(summarise(image, cone.apex, tile), *least)),
            lanes=Probe(group(point_patch(image, cone.apex), tile), *limits),
            tile_count=ceil_div(count, tile),
            bound=partial(may_break, question),
            score=partial(score, question, leaves, *group((queries, cone), tile)),
            state=state,
            chunk=chunk,
        )

    def _improve(self, question: Question, queries: Sites, pair: Pair, candidates: Pair) -> Pair:
        return repeat(
            question.warm_rounds,
            lambda _, p: improve(question, self.anchors, queries, p, candidates),
            pair,
        )

    def _first_guess(self, question: Question, queries: Sites) -> Pair:
        """Walk towards each query, pivoting among the extremes of the nodes on the way."""
        tree, position = self.tree, question.space.embed(queries, self.origin).clipped().axes

        def descend(_: Array, state: tuple[Array, Pair]) -> tuple[Array, Pair]:
            brood, pair = state
            nodes, occupied, extremes = take(
                (tree.nodes, tree.occupied, Pair(tree.lowest, tree.highest)), brood
            )
            gap: Any = 0
            for centre, half, x in zip(nodes.centre, nodes.half, position, strict=True):
                offset = jnp.abs(centre - x[:, None])
                gap += jnp.maximum(offset - half, 0) + 1e-3 * offset
            child = label_of(tag(jnp.where(occupied, gap, jnp.inf), iota(FAN), FAN).min(1), FAN)
            return tree.below(brood * FAN + child), self._improve(
                question, expand(queries, 1), pair, extremes
            )

        root = jnp.zeros(length(queries), jnp.int32)
        start = Pair(root[:, None], root[:, None])
        return ungroup(repeat(len(tree.sizes), descend, (root, start))[1])

    def _seed(
        self,
        question: Question,
        queries: Sites,
        count: Array,
        block: int,
        previous: Array,
        stride: Array,
        number: Array,
        pair: Pair,
    ) -> Pair:
        """Start a block of every `stride`-th query from the pairs of every `previous`-th."""
        tile = tuning.current().tile
        rows = group((number * block + iota(block)) * stride, tile)
        beside = rows[:, tile // 2, None] // previous + iota(PILOTS) - PILOTS // 2 + 1
        candidates = materialise(
            take(pair, jnp.clip(beside, 0, (count - 1) // previous) * previous)
        )
        own = materialise(jnp.minimum(rows, count - 1))
        if (place := question.place(take(queries, own[:, tile // 2, None]))) is not None:
            around = jnp.clip(place + iota(NEIGHBOURS) - NEIGHBOURS // 2, 0, len(self.rows) - 1)
            candidates = each(lambda a: jnp.hstack([a, around]), candidates)
        found = self._improve(
            question, materialise(take(queries, own)), take(pair, own & -previous), candidates
        )
        return put(pair, rows.ravel(), ungroup(found))
