"""The one walk down a kd tree, for any node bound and leaf score.

Queries walk in tiles. A node is first tested against a tile as a whole, which is cheap; if it
survives, against each query of the tile, which is tight. (tile, node) items wait on stacks and
are handled a fixed chunk at a time, so shapes are static, memory is bounded, and one copy of the
code serves every depth.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import (
    append,
    ceil_div,
    compact,
    expand,
    iota,
    length,
    materialise,
    repeat,
    take,
    ungroup,
    window,
)
from holderjax.kernels.kdtree import FAN, KdTree, Patch

State = TypeVar("State")


class Stack(NamedTuple):
    items: tuple[Array, Array]  # tile, and brood or leaf
    height: Array

    def push(self, tile: Array, target: Array, keep: Array) -> "Stack":
        return Stack(*append(self.items, self.height, (tile, target), keep))

    def pop(self, chunk: int) -> tuple["Stack", Array, Array, Array]:
        start = jnp.maximum(self.height - chunk, 0)
        tile, target = materialise(window(self.items, start, chunk))
        return Stack(self.items, start), tile, target, start + iota(chunk) < self.height


def traverse(
    tree: KdTree,
    tiles: Any,
    lanes: Any,
    tile_count: Array,
    bound: Callable[[Patch, Any], Array],
    score: Callable[[State, Array, Array, Array], State],
    state: State,
    chunk: int,
) -> State:
    """Fold `score` over every (tile, leaf) that `bound` does not rule out.

    Args:
        tree: The tree to walk.
        tiles: A pytree of [tile] arrays that describes each tile as a whole.
        lanes: A pytree of [tile, lane] arrays that describes each query.
        tile_count: How many tiles are in use.
        bound: (nodes, tiles or lanes) -> false only where the node cannot matter.
        score: (state, tile, leaf, live) -> state, for `chunk` items.
        state: What `score` updates.
        chunk: Items in one step.
    """
    nodes, occupied, broods = tree.nodes, tree.occupied, tree.broods
    flat_nodes = ungroup(nodes)

    def stack(size: int, tile: Array, height: Array) -> Stack:
        return Stack((jnp.pad(tile, (0, size)), jnp.zeros(len(tile) + size, jnp.int32)), height)

    def visit_leaves(carry: tuple[Stack, State]) -> tuple[Stack, State]:
        leaves, tile, leaf, live = carry[0].pop(chunk)
        return leaves, score(carry[1], tile, leaf, live)

    def open_nodes(carry: tuple[Stack, Stack, State]) -> tuple[Stack, Stack, State]:
        branches, leaves, state = carry
        branches, parent_tile, brood, live = branches.pop(chunk)
        children, parents = take(nodes, brood), materialise(take(tiles, parent_tile))
        likely = bound(children, expand(parents, 1))
        suspects, count = compact(materialise(likely & take(occupied, brood) & live[:, None]))

        def confirm(step: Array, stacks: tuple[Stack, Stack]) -> tuple[Stack, Stack]:
            item = window(suspects, step * chunk, chunk)
            parent, child = item >> (FAN.bit_length() - 1), item & (FAN - 1)
            tile, node = materialise((take(parent_tile, parent), take(brood, parent) * FAN + child))
            suspect, queries = materialise(take(flat_nodes, node)), take(lanes, tile)
            opened = materialise(bound(expand(suspect, 1), queries).any(1))
            opened &= step * chunk + iota(chunk) < count
            target = tree.below(node)
            return (
                stacks[0].push(tile, target, opened & (target < broods)),
                stacks[1].push(tile, target - broods, opened & (target >= broods)),
            )

        branches, leaves = repeat(ceil_div(count, chunk), confirm, (branches, leaves))
        # Leaves wait for a full chunk, unless the walk is over.
        enough = jnp.where(branches.height > 0, chunk, 1)
        leaves, state = lax.while_loop(
            lambda c: c[0].height >= enough, visit_leaves, (leaves, state)
        )
        return branches, leaves, state

    # The stack stays sorted by level, so no level ever has more than one chunk's children on it.
    branches = stack(tree.most_levels * chunk * FAN, iota(length(tiles)), tile_count)
    leaves = stack(chunk * FAN, jnp.zeros(chunk, jnp.int32), jnp.int32(0))
    return lax.while_loop(lambda c: c[0].height > 0, open_nodes, (branches, leaves, state))[2]
