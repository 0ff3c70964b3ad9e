"""Indexes of host samples. They are built in NumPy, which is sooner done than compiled."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from holderjax.engine.checks import Array
from holderjax.engine.geometry import limbs
from holderjax.engine.model import padded
from holderjax.kernels import search
from holderjax.kernels.arrays import ceil_div, each
from holderjax.kernels.cones import Anchors
from holderjax.kernels.kdtree import FAN, kd_order, level_sizes
from holderjax.kernels.metrics import Space, central
from holderjax.kernels.tree import leaf_size

# Unused room costs these searches nothing, so one program serves a wide range of sample counts.
SHARED_CAPACITIES = (2**12, 2**18, 2**20, 2**22)
ALIGNMENT = 64  # bytes. A CPU backend takes such an array without copying it.


def shared_capacity(kind: str, anchors: int, columns: int) -> int:
    least = search.capacity(kind, anchors)
    if kind == "bands" or columns > 1:  # their time grows with the room
        return least
    return min((size for size in SHARED_CAPACITIES if size >= least), default=least)


def widened(array: np.ndarray, size: int, axis: int = 0) -> np.ndarray:
    """With zeros up to `size` along `axis`. The system gives them no memory until they are read."""
    shape = (*array.shape[:axis], size, *array.shape[axis + 1 :])
    length = int(np.prod(shape)) * array.itemsize
    memory = np.zeros(length + ALIGNMENT, np.uint8)
    whole = memory[-memory.ctypes.data % ALIGNMENT :][:length].view(array.dtype).reshape(shape)
    whole[tuple(map(slice, array.shape))] = array
    return whole


def build_indexes(
    kind: str, space: Space, points: np.ndarray, levels: np.ndarray, exact: bool, capacity: int
) -> search.Index:
    """As `search.build`, in the precision of `levels` [n, k], from unpadded samples."""
    count, leaf = len(points), leaf_size(space)
    size = search.capacity(kind, count)
    if kind == "tree":  # whole children of the root
        largest = level_sizes(count, leaf)[0]
        size = ceil_div(count, largest) * largest
    pad = partial(padded, size=size)
    with np.errstate(all="ignore"):
        sites = space.sites(*each(pad, limbs(points, levels.dtype, exact)))
        built = [
            search.SEARCHES[kind].build(space, Anchors(sites, pad(column)), np.int32(count))
            for column in levels.T
        ]
    indexes = jax.tree.map(lambda *own: np.stack(own) if own[1:] else own[0][None], *built)
    return indexes if kind == "bands" else _with_room(indexes, capacity)


def tree_order(space: Space, points: Array) -> Array:
    """The rows of float64 points, as a tree would hold them."""
    sites = space.sites(points)
    count: Array = np.int32(len(points))
    with np.errstate(all="ignore"):
        return kd_order(
            space.embed(sites, central(space, sites, count)).axes, count, leaf_size(space)
        )


def _with_room(indexes: Any, capacity: int) -> Any:
    def widen(tree: Any, size: int) -> Any:
        return jax.tree.map(lambda a: widened(a, size, 1) if a.ndim > 1 else a, tree)

    changes = {"anchors": widen(indexes.anchors, capacity), "rows": widen(indexes.rows, capacity)}
    if isinstance(indexes, search.TreeIndex):
        nodes = (capacity // size for size in level_sizes(capacity, indexes.tree.leaf))
        changes["tree"] = widen(indexes.tree, sum(ceil_div(level, FAN) for level in nodes))
    return replace(indexes, **changes)
