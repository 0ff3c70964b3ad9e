"""A kd tree, built level by level from JAX arrays with static shapes, or from NumPy's."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from holderjax.kernels.arrays import (
    argsort,
    at_least,
    bucket,
    group,
    iota,
    is_jax,
    label_of,
    materialise,
    namespace,
    put,
    repeat,
    tag,
    take,
)
from holderjax.kernels.metrics import STATIC, Image

FAN = 16  # children of a node
RIDGE = 1e-6  # keeps the plane of a thin or collinear set from tilting without limit


class Patch(NamedTuple):
    """What is known of a set of points with values: a box, and a plane that fits them.

    For a single point, `half` and `gradient` are empty.
    """

    centre: tuple[Array, ...]
    half: tuple[Array, ...]
    slack: Array
    gradient: tuple[Array, ...]
    residual_min: Array
    residual_max: Array
    value_min: Array
    value_max: Array


def point_patch(image: Image, values: Array) -> Patch:
    return Patch(image.axes, (), image.slack, (), values, values, values, values)


def box_gap(boxes: Patch, point: tuple[Array, ...]) -> Array:
    """Roughly how far each box is from a point. Of boxes that hold it, the most central wins."""
    offsets = [jnp.abs(c - x) for c, x in zip(boxes.centre, point, strict=True)]
    gaps = [at_least(e - h, 0) + 1e-3 * e for e, h in zip(offsets, boxes.half, strict=True)]
    return sum(gaps[1:], gaps[0])


def _solve(matrix: list[list[Array]], right: list[Array]) -> list[Array]:
    """Gaussian elimination, elementwise over many small positive definite systems."""
    if not right:
        return []
    (pivot, *top), factors = matrix[0], [row[0] / matrix[0][0] for row in matrix[1:]]
    rest = _solve(
        [
            [a - f * b for a, b in zip(row[1:], top, strict=True)]
            for f, row in zip(factors, matrix[1:], strict=True)
        ],
        [r - f * right[0] for f, r in zip(factors, right[1:], strict=True)],
    )
    return [(right[0] - sum(a * x for a, x in zip(top, rest, strict=True))) / pivot, *rest]


def summarise(image: Image, values: Array, size: int) -> Patch:
    """The patch of each run of `size` points. Rounding only ever widens it."""
    image, values = group((image, values), size)
    limits, xp = jnp.finfo(values.dtype), namespace(values)
    axes = xp.stack([*image.axes, values, image.slack])
    low, high = axes.min(-1), axes.max(-1)
    dim = len(image.axes)
    centre = (low[:dim] + high[:dim]) / 2
    half = xp.maximum(high[:dim] - centre, centre - low[:dim]) * (1 + 4 * limits.eps)

    spread = axes[: dim + 1] - axes[: dim + 1].mean(-1, keepdims=True)
    # Fused with their sum, the products take ten times as long on CPU.
    moments = materialise(spread[:dim, None] * spread[None]).sum(-1)
    ridge = RIDGE * sum(moments[k, k] for k in range(dim)) + limits.tiny**0.75
    matrix = [[moments[j, k] + ridge * int(j == k) for k in range(dim)] for j in range(dim)]
    gradient = materialise(_solve(matrix, list(moments[:, dim])))

    plane = sum(
        g[:, None] * (x - c[:, None]) for g, x, c in zip(gradient, image.axes, centre, strict=True)
    )
    residual = values - plane
    rounding = 4 * limits.eps * sum(abs(g) * h for g, h in zip(gradient, half, strict=True))
    return Patch(
        centre=tuple(centre),
        half=tuple(half),
        slack=high[-1],
        gradient=tuple(gradient),
        residual_min=residual.min(1) - rounding,
        residual_max=residual.max(1) + rounding,
        value_min=low[dim],
        value_max=high[dim],
    )


def kd_order(axes: tuple[Array, ...], count: Array, leaf: int, known: Array | None = None) -> Array:
    """Median splits of the widest axis, so that every aligned run of 2^k rows is a subtree.

    The first `count` rows are real, and the last of them is repeated to fill the result. Any
    order gives right answers, so a `known` one [count] is taken if it has each row once.
    """
    xp = namespace(axes)
    if known is None:
        order = (_by_sorted_lists if is_jax(axes) else _by_partition)(axes, count, leaf)
    else:
        size, rows = len(known), jnp.clip(known.astype(jnp.int32), 0, len(known) - 1)
        whole = put(jnp.zeros(size, bool), rows, jnp.ones(size, bool)).all()
        order = lax.cond(whole, lambda: rows, lambda: _by_sorted_lists(axes, count, leaf)[:size])
    return take(order, xp.minimum(iota(len(axes[0]), xp), count - 1))


def _by_partition(axes: tuple[Any, ...], count: Any, leaf: int) -> Any:
    """NumPy can select a median without sorting, and give each level its own shape."""
    order, table = np.arange(count, dtype=np.int32), np.stack(axes)[:, :count]
    size = bucket(len(order))
    while size > leaf:
        starts, half = np.arange(0, count, size), size // 2
        widths = np.maximum.reduceat(table, starts, 1) - np.minimum.reduceat(table, starts, 1)
        widest, whole, moves = widths.argmax(0), count // size, np.arange(count)
        keys = table[:, : whole * size].reshape(len(axes), whole, size)[
            widest[:whole], range(whole)
        ]
        moves[: whole * size] = (keys.argpartition(half) + starts[:whole, None]).ravel()
        if count % size > half:
            moves[starts[-1] :] = table[widest[-1], starts[-1] :].argpartition(half) + starts[-1]
        order, table, size = order.take(moves), table.take(moves, 1), half
    return order


def _by_sorted_lists(axes: tuple[Array, ...], count: Array, leaf: int) -> Array:
    """One loop of one shape: sort once along each axis, then split those lists stably."""
    capacity = len(axes[0])
    position = iota(capacity)
    lists = [argsort(jnp.where(position < count, axis, jnp.inf)) for axis in axes]

    def split(level: Array, lists: tuple[Array, ...]) -> tuple[Array, ...]:
        size = capacity >> level
        start, middle = position & -size, size >> 1
        # The axis is the same for all rows of a leaf, so it is chosen once for them.
        first, last = (jnp.minimum(end[::leaf], count - 1) for end in (start, start + size - 1))
        widths = [
            take(axis, take(rows, last)) - take(axis, take(rows, first))
            for axis, rows in zip(axes, lists, strict=True)
        ]
        widest = materialise(lax.argmax(jnp.stack(widths), 0, jnp.int32))
        chosen = lax.select_n(widest.repeat(leaf), *lists)
        goes_right = put(jnp.zeros(capacity, bool), chosen, position & middle > 0)

        def partition(rows: Array) -> Array:
            right = take(goes_right, rows)
            passed = jnp.cumsum(right, dtype=jnp.int32) - (start >> 1)
            return put(rows, jnp.where(right, start + middle + passed - 1, position - passed), rows)

        return tuple(map(partition, lists))

    levels = (capacity // leaf).bit_length() - 1
    return repeat(levels, split, tuple(lists))[0]


def level_sizes(capacity: int, leaf: int) -> list[int]:
    """Anchors in a node of each level, from the children of the root to the leaves."""
    sizes = [leaf]
    while sizes[0] * FAN < capacity:
        sizes.insert(0, sizes[0] * FAN)
    return sizes


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class KdTree:
    """The nodes of all levels, in one table of broods: the FAN children of one parent.

    Brood 0 holds the children of the root, flush with its end. The table may be longer than the
    tree, so that one program serves trees of many sizes.
    """

    nodes: Patch  # [brood, FAN]
    occupied: Array
    lowest: Array  # the anchor with each node's least value
    highest: Array
    top: Array  # children of the root
    broods: Array  # that are in use
    leaf: int = field(metadata=STATIC)  # anchors in one

    @staticmethod
    def build(image: Image, values: Array, count: Array, leaf: int) -> "KdTree":
        """From anchors that are in `kd_order`."""
        sizes, xp = level_sizes(len(values), leaf), namespace(values)
        top = len(values) // sizes[0]

        def level(size: int) -> tuple[Patch, Array, Array, Array]:
            patch, rows = summarise(image, values, size), group(iota(len(values), xp), size)
            lowest, highest = (
                xp.where(group(values, size) == end[:, None], rows, 0).max(1)
                for end in (patch.value_min, patch.value_max)
            )
            return patch, rows[:, 0] < count, lowest, highest

        def join(*fields: Array) -> Array:
            return xp.concatenate([xp.zeros(FAN - top, fields[0].dtype), *fields]).reshape(-1, FAN)

        nodes, occupied, lowest, highest = jax.tree.map(join, *map(level, sizes))
        return KdTree(
            nodes, occupied, lowest, highest, xp.int32(top), xp.int32(len(occupied)), leaf
        )

    @property
    def most_levels(self) -> int:
        """Of any tree that fits the table."""
        levels = 1
        while FAN**levels <= len(self.occupied) * (FAN - 1):
            levels += 1
        return levels

    def descend(self, axes: tuple[Array, ...]) -> tuple[Array, Array]:
        """Step to the nearest child each time: the broods [level, point], and the leaves."""

        def down(reached: Array, _: None) -> tuple[Array, Array]:
            brood = jnp.where(reached < self.broods, reached, 0)
            nodes, occupied = take((self.nodes, self.occupied), brood)
            gap = jnp.where(occupied, box_gap(nodes, tuple(x[:, None] for x in axes)), jnp.inf)
            child = label_of(tag(gap, iota(FAN), FAN).min(1), FAN)
            return jnp.where(reached < self.broods, self.below(brood * FAN + child), reached), brood

        end, broods = lax.scan(down, jnp.zeros(len(axes[0]), jnp.int32), length=self.most_levels)
        return broods, end - self.broods

    def below(self, node: Array) -> Array:
        """The brood under a node. Past the end of the table, the count runs on over the leaves."""
        return node + self.top - FAN + 1
