"""The tree search as a CPU likes it: one tile of queries after another, in one native loop.

Each tile starts from the pair of the one before, so there are no pilots. The whole search is a
single function for the compiler, where the lockstep walk of `traversal` is hundreds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import (
    Tree,
    ceil_div,
    each,
    expand,
    group,
    iota,
    label_of,
    length,
    materialise,
    overwrite,
    repeat,
    row,
    tag,
    take,
    ungroup,
    with_row,
)
from holderjax.kernels.bounds import may_break, probes
from holderjax.kernels.cones import Anchors, Cone, Pair, Question
from holderjax.kernels.kdtree import FAN, KdTree, Patch, box_gap
from holderjax.kernels.metrics import Image, Sites
from holderjax.kernels.pivot import MAX_PASSES, Progress, begin, pivot
from holderjax.kernels.scan import NONE, leaf_keys, no_offers, winners, with_offers

FEWEST_LEAVES = 4  # that a walk may list before it is cut short
# A walk is cheap only from a good pair, so a tile first counts down through cheaper passes. They
# scan one pair's own leaves, but for the one that may scan those of the tile before.
FIRST_PASS, INHERITED, LAST_PASS, WALK = 4, 3, 1, 0


class Leaves(NamedTuple):
    numbers: Array
    total: Array


class Walk(NamedTuple):
    stack: Array  # of the broods to open, depth first
    height: Array
    leaves: Leaves


class Tile(NamedTuple):
    progress: Progress
    busy: Array  # a lane that has not settled; if possible, one that has just moved
    countdown: Array
    leaves: Leaves  # of the last walk
    limit: Array  # on those of the next
    cleared: Array  # two leaves that hold no breaker of the present cones, or NONE
    inherits: Array  # the tile before this one strayed
    strayed: Array  # a pair has moved out of the leaves that it was in
    passes: Array  # that are left


def _over_bits(word: Array, step: Callable[[Array, Tree], Tree], state: Tree) -> Tree:
    def one_bit(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
        word, state = carry
        return word & (word - 1), step(materialise(31 - lax.clz(word & -word)), state)

    return lax.while_loop(lambda carry: carry[0] != 0, one_bit, (word, state))[1]


def _flatness(nodes: Patch, apex: Patch) -> Array:
    """Least for the node whose centre is steepest as seen from one apex."""
    rise = (nodes.residual_min + nodes.residual_max) / 2 - apex.value_max
    run = sum((c - x) ** 2 for c, x in zip(nodes.centre, apex.centre, strict=True))
    return run / (rise * rise + 1e-20)


@dataclass(frozen=True)
class Sequential:
    question: Question
    anchors: Anchors
    tree: KdTree
    origin: Sites
    lanes: int  # queries in a tile

    def solve(self, queries: Sites, count: Array) -> Progress:
        """Settle the first `count` queries."""
        lanes, zero, no = self.lanes, jnp.int32(0), jnp.bool_(False)

        def one_tile(number: Array, state: tuple[Progress, Tile]) -> tuple[Progress, Tile]:
            whole, before = state
            # Idle lanes repeat the last query, which keeps their tile small.
            sites = materialise(take(queries, jnp.minimum(number * lanes + iota(lanes), count - 1)))
            image = materialise(self.question.space.embed(sites, self.origin).clipped())
            tile = lax.while_loop(
                lambda tile: tile.passes > 0,
                lambda tile: self._pass(sites, image, tile),
                self._following(before),
            )
            return overwrite(whole, number * lanes, tile.progress), tile

        whole, first = (
            begin(Pair(*[jnp.zeros(size, jnp.int32)] * 2)) for size in (length(queries), lanes)
        )
        leaves = Leaves(jnp.zeros(len(self.anchors.values) // self.tree.leaf + 1, jnp.int32), zero)
        limit, cleared = jnp.int32(FEWEST_LEAVES), jnp.full(2, NONE, jnp.int32)
        tile = Tile(first, zero, zero, leaves, limit, cleared, no, no, zero)
        return repeat(ceil_div(count, lanes), one_tile, (whole, tile))[0]

    def _following(self, before: Tile) -> Tile:
        """A tile's start. A lone query that strayed says little about the next."""
        alone = self.lanes == 1
        return before._replace(
            progress=begin(Pair(*(jnp.full(self.lanes, end[-1]) for end in before.progress.pair))),
            busy=jnp.int32(0),
            countdown=jnp.int32(LAST_PASS if alone else FIRST_PASS),
            limit=jnp.where(before.strayed & alone, 1, before.limit),
            inherits=before.strayed,
            strayed=jnp.bool_(False),
            passes=jnp.int32(2 * MAX_PASSES),
        )

    def _pass(self, sites: Sites, image: Image, tile: Tile) -> Tile:
        """Choose some leaves, and pivot on them. Only a whole walk can settle a query."""
        pair, settled = tile.progress
        cone = materialise(self.question.cone(self.anchors, sites, pair))
        walking = tile.countdown == WALK
        on_own = ~walking & ~(tile.inherits & (tile.countdown == INHERITED))

        def walked(leaves: Leaves) -> tuple[Leaves, Array]:
            unsettled = each(lambda a: jnp.where(settled, row(a, tile.busy), a), (image, cone))
            return self._walk(*materialise(unsettled), tile._replace(leaves=leaves))

        leaves, whole = lax.cond(walking, walked, lambda old: (old, jnp.bool_(False)), tile.leaves)
        own = materialise(lax.div(jnp.stack(row(pair, tile.busy)), jnp.int32(self.tree.leaf)))

        def leaf_at(number: Array) -> Array:
            return jnp.where(on_own, row(own, number), row(leaves.numbers, number))

        total = jnp.where(on_own, 1 + (own[0] != own[1]).astype(jnp.int32), leaves.total)
        found = self._scan(sites, cone, leaf_at, total)
        breakers = Pair(*(jnp.where(settled, NONE, end) for end in found))
        moved = materialise(pivot(pair, breakers, cone))
        broken = (breakers.low != NONE) | (breakers.high != NONE)
        settled |= whole & ~broken

        # One maximum finds the busiest lane, and how much has happened to it.
        moves = (moved.low != pair.low) | (moved.high != pair.high)
        urgency = sum(flag.astype(jnp.int32) for flag in (~settled, broken, moves))
        busiest = materialise((urgency * self.lanes + iota(self.lanes)).max())
        any_broken, moving = busiest >= 2 * self.lanes, busiest >= 3 * self.lanes
        return Tile(
            progress=Progress(moved, settled),
            busy=busiest & (self.lanes - 1),
            countdown=jnp.where(moving, jnp.where(walking, LAST_PASS, tile.countdown - 1), WALK),
            leaves=leaves,
            # A poor cone opens most of the tree, but the first few leaves already mend it.
            limit=jnp.where(walking, 2 * leaves.total + FEWEST_LEAVES, tile.limit),
            cleared=jnp.where(on_own & ~any_broken, own, NONE),
            inherits=tile.inherits,
            strayed=tile.strayed | (moving & ~on_own),
            passes=jnp.where(whole & ~moving, 0, tile.passes - 1),
        )

    def _walk(self, image: Image, cone: Cone, tile: Tile) -> tuple[Leaves, Array]:
        """The leaves that could break a cone, the likelier first, and whether those are all."""
        question, tree, alone = self.question, self.tree, self.lanes == 1
        whole, each_lane = row(probes(question, image, cone, self.lanes), jnp.int32(0))
        whole = each(lambda a: a[0], each_lane) if alone else materialise(whole)

        def open_brood(walk: Walk) -> Walk:
            brood = materialise(row(walk.stack, walk.height - 1))
            nodes, occupied = row((tree.nodes, tree.occupied), brood)
            leaf = tree.below(brood * FAN + iota(FAN)) - tree.broods
            fresh = (leaf < 0) | ((leaf != tile.cleared[0]) & (leaf != tile.cleared[1]))
            likely, of_leaves = may_break(question, nodes, whole) & occupied & fresh, leaf[-1] >= 0
            rank = box_gap(nodes, whole.patch.centre)
            if alone:
                rank = jnp.where(likely, _flatness(nodes, whole.patch), jnp.inf)
            # In a kd tree, children whose numbers differ only in low bits lie close together. So
            # `first ^ i` runs outwards from the best leaf, or inwards for the stack.
            best = label_of(tag(rank, iota(FAN), FAN).min(), FAN)
            first = materialise(best ^ jnp.where(of_leaves, 0, FAN - 1))
            marks = jnp.where(likely, 1 << (iota(FAN) ^ first), 0)
            suspects = materialise(marks.sum(dtype=jnp.int32))

            def push(place: Array, walk: Walk) -> Walk:
                """To open a brood costs no more than to test it for each lane."""
                below = tree.below(brood * FAN + (first ^ place))
                return Walk(with_row(walk.stack, walk.height, below), walk.height + 1, walk.leaves)

            def confirm(place: Array, leaves: Leaves) -> Leaves:
                node, opened = materialise(brood * FAN + (first ^ place)), jnp.bool_(True)
                if not alone:
                    suspect = materialise(row(ungroup(tree.nodes), node))
                    opened = may_break(question, suspect, each_lane).any()
                numbers = with_row(leaves.numbers, leaves.total, tree.below(node) - tree.broods)
                return Leaves(numbers, leaves.total + opened.astype(jnp.int32))

            leaves = _over_bits(jnp.where(of_leaves, suspects, 0), confirm, walk.leaves)
            walk = Walk(walk.stack, walk.height - 1, leaves)
            return _over_bits(jnp.where(of_leaves, 0, suspects), push, walk)

        root = jnp.zeros(tree.most_levels * FAN, jnp.int32), jnp.int32(1)
        _, height, (numbers, total) = lax.while_loop(
            lambda walk: (walk.height > 0) & (walk.leaves.total < tile.limit),
            open_brood,
            Walk(*root, Leaves(tile.leaves.numbers, jnp.int32(0))),
        )
        finished = (height == 0) & (total <= tile.limit)
        return Leaves(numbers, jnp.minimum(total, tile.limit)), finished

    def _scan(
        self, sites: Sites, cone: Cone, leaf_at: Callable[[Array], Array], total: Array
    ) -> Pair:
        """The anchors that break each cone most in so many leaves, or NONE."""
        width, capacity = self.tree.leaf, len(self.anchors.values)

        def one_leaf(number: Array, best: Pair) -> Pair:
            leaf, lanes = materialise(leaf_at(number)), expand((sites, cone), 1)
            anchors = expand(row(group(self.anchors, width), leaf), 0)
            keys = leaf_keys(self.question, *lanes, anchors, iota(width), width)
            return with_offers(best, keys.max(1), leaf, width, capacity)

        best = repeat(total, one_leaf, no_offers(cone))
        return Pair(*(winners(side, capacity) for side in best))
