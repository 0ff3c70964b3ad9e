"""A kd tree, built level by level as a pure function of arrays with static shapes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels.arrays import (
    argsort,
    group,
    iota,
    label_of,
    materialise,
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
    limits = jnp.finfo(values.dtype)
    axes = jnp.stack([*image.axes, values, image.slack])
    low, high = axes.min(-1), axes.max(-1)
    dim = len(image.axes)
    centre = (low[:dim] + high[:dim]) / 2
    half = jnp.maximum(high[:dim] - centre, centre - low[:dim]) * (1 + 4 * limits.eps)

    spread = axes[: dim + 1] - axes[: dim + 1].mean(-1, keepdims=True)
    # Fused with their sum, the products take ten times as long on CPU.
    moments = materialise(spread[:dim, None] * spread).sum(-1)
    ridge = RIDGE * sum(moments[k, k] for k in range(dim)) + limits.tiny**0.75
    matrix = [[moments[j, k] + ridge * (j == k) for k in range(dim)] for j in range(dim)]
    gradient = materialise(_solve(matrix, list(moments[:, dim])))

    plane = sum(
        g[:, None] * (x - c[:, None]) for g, x, c in zip(gradient, image.axes, centre, strict=True)
    )
    residual = values - plane
    rounding = 4 * limits.eps * sum(jnp.abs(g) * h for g, h in zip(gradient, half, strict=True))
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


def kd_order(axes: tuple[Array, ...], count: Array, leaf: int) -> Array:
    """Median splits of the widest axis, so that every aligned run of 2^k rows is a subtree.

    The rows are sorted once along each axis; each level then splits those lists stably. The
    first `count` rows are real, and the last of them is repeated to fill the result.
    """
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
    order = repeat(levels, split, tuple(lists))[0]
    return take(order, jnp.minimum(position, count - 1))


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

    Brood 0 holds the children of the root, flush with its end.
    """

    nodes: Patch  # [brood, FAN]
    occupied: Array
    lowest: Array  # the anchor with each node's least value
    highest: Array
    sizes: tuple[int, ...] = field(metadata=STATIC)  # anchors in a node of each level
    top: int = field(metadata=STATIC)  # children of the root

    @staticmethod
    def build(image: Image, values: Array, count: Array, leaf: int) -> "KdTree":
        """From anchors that are in `kd_order`."""
        sizes = level_sizes(len(values), leaf)

        def level(size: int) -> tuple[Patch, Array, Array, Array]:
            patch, rows = summarise(image, values, size), group(iota(len(values)), size)
            lowest, highest = (
                jnp.where(group(values, size) == end[:, None], rows, 0).max(1)
                for end in (patch.value_min, patch.value_max)
            )
            return patch, rows[:, 0] < count, lowest, highest

        def join(*fields: Array) -> Array:
            return jnp.pad(jnp.concatenate(fields), (FAN - len(fields[0]), 0)).reshape(-1, FAN)

        nodes, occupied, lowest, highest = jax.tree.map(join, *map(level, sizes))
        return KdTree(nodes, occupied, lowest, highest, tuple(sizes), len(values) // sizes[0])

    @property
    def leaf(self) -> int:
        return self.sizes[-1]

    def descend(self, axes: tuple[Array, ...]) -> tuple[Array, Array]:
        """Step to the nearest child each time: the broods [level, point], and the leaves."""

        def down(brood: Array, _: None) -> tuple[Array, Array]:
            nodes, occupied = take((self.nodes, self.occupied), brood)
            offsets = [jnp.abs(c - x[:, None]) for c, x in zip(nodes.centre, axes, strict=True)]
            gap = sum(
                jnp.maximum(offset - half, 0) + 1e-3 * offset
                for offset, half in zip(offsets, nodes.half, strict=True)
            )
            child = label_of(tag(jnp.where(occupied, gap, jnp.inf), iota(FAN), FAN).min(1), FAN)
            return self.below(brood * FAN + child), brood

        end, broods = lax.scan(down, jnp.zeros(len(axes[0]), jnp.int32), length=len(self.sizes))
        return broods, end - len(self.occupied)

    def below(self, node: Array) -> Array:
        """The brood under a node. Past the end of the table, the count runs on over the leaves."""
        return node + self.top - FAN + 1
