"""Array idioms that XLA compiles well on both CPU and GPU.

Those that build an index take NumPy arrays too, so that the host compiles nothing for one.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Tree = TypeVar("Tree")


def is_jax(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> Any:
    return jnp if is_jax(trees) else np


def materialise(tree: Tree) -> Tree:
    """Stop XLA from recomputing a value inside every kernel that reads it."""
    return lax.optimization_barrier(tree) if is_jax(tree) else tree


def bucket(size: int, smallest: int = 1) -> int:
    """The power of two that holds `size`, so that few shapes are ever compiled."""
    return max(smallest, 1 << max(size - 1, 0).bit_length())


def iota(size: int, xp: Any = jnp) -> Array:
    return xp.arange(size, dtype=jnp.int32)


def ceil_div(total: Any, part: Any) -> Any:
    return (total + part - 1) // part


def each(function: Any, tree: Tree) -> Tree:
    """Apply `function` to the arrays of a pytree. Scalars are shared by all rows, and stay."""
    return jax.tree.map(lambda leaf: function(leaf) if np.ndim(leaf) else leaf, tree)


def take(tree: Tree, rows: Array) -> Tree:
    """Those rows of every array. They must be in bounds."""
    if not is_jax(tree):
        return each(lambda a: a.take(rows, 0), tree)
    return each(
        lambda a: a.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False), tree
    )


def put(tree: Tree, rows: Array, values: Tree) -> Tree:
    """Write those rows of every array, dropping the ones past the end."""
    return jax.tree.map(
        lambda old, new: old.at[rows].set(new, mode="drop", wrap_negative_indices=False),
        tree,
        values,
    )


def window(tree: Tree, start: Any, size: int) -> Tree:
    return each(
        lambda a: lax.dynamic_slice_in_dim(a, start, size, allow_negative_indices=False), tree
    )


def row(tree: Tree, number: Array) -> Tree:
    """One row of every array, without a gather."""
    return each(lambda a: lax.squeeze(a, [0]), window(tree, number, 1))


def with_row(array: Array, number: Array, value: Array) -> Array:
    """One row replaced, without a scatter."""
    return lax.dynamic_update_index_in_dim(array, value, number, 0, allow_negative_indices=False)


def length(tree: Any) -> int:
    """The rows of a pytree's arrays."""
    return len(jax.tree.leaves(tree)[0])


def row_width(tree: Any) -> int:
    """The entries in one row of a pytree's first array."""
    return jax.tree.leaves(tree)[0].size // length(tree)


def overwrite(tree: Tree, start: Any, part: Tree, axis: int = 0) -> Tree:
    return jax.tree.map(lambda a, b: lax.dynamic_update_slice_in_dim(a, b, start, axis), tree, part)


def repeat(times: Any, step: Callable[[Array, Tree], Tree], state: Tree) -> Tree:
    """`fori_loop` with a 32-bit counter, in either of JAX's modes."""
    return lax.fori_loop(jnp.int32(0), jnp.asarray(times, jnp.int32), step, state)


def group(tree: Tree, size: int) -> Tree:
    """[rows, ...] as [rows / size, size, ...]."""
    return each(lambda a: a.reshape(-1, size, *a.shape[1:]), tree)


def ungroup(tree: Tree) -> Tree:
    return each(lambda a: a.reshape(-1, *a.shape[2:]), tree)


def expand(tree: Tree, axis: int | tuple[int, ...]) -> Tree:
    return each(lambda a: jnp.expand_dims(a, axis), tree)


def like(array: Any, other: Any) -> Any:
    """With new axes in front, up to those of `other`. The caller may forbid implicit ones."""
    missing = np.ndim(other) - np.ndim(array)
    return array[(None,) * missing] if np.ndim(array) and missing > 0 else array


def append(queue: Tree, filled: Array, items: Tree, keep: Array) -> tuple[Tree, Array]:
    """Write the `items` to `keep` after the first `filled` of `queue`, in order."""
    rank = jnp.cumsum(keep, dtype=jnp.int32)
    slot = jnp.where(keep, filled + rank - 1, jnp.iinfo(jnp.int32).max)
    return put(queue, slot, items), filled + rank[-1]


def compact(mask: Array) -> tuple[Array, Array]:
    """The flat positions of the true entries, packed to the front, and how many they are."""
    return append(jnp.zeros(mask.size, jnp.int32), jnp.int32(0), iota(mask.size), mask.ravel())


def at_least(x: Array, floor: Any) -> Array:
    """`maximum` in one CPU instruction, where NaN need not survive."""
    return jnp.where(x > floor, x, floor)


def at_most(x: Array, ceiling: Any) -> Array:
    return jnp.where(x < ceiling, x, ceiling)


def sign(x: Array) -> Array:
    """-1 or 1, without the tests for 0 and NaN that stop a CPU from vectorising."""
    return jnp.where(x < 0, -jnp.ones((), x.dtype), 1)


def bits(x: Array) -> Array:
    """Non-negative floats order like their bits, and negative ones stay negative."""
    return lax.bitcast_convert_type(x, jnp.int32 if x.dtype == jnp.float32 else jnp.int64)


def argsort(x: Array) -> Array:
    """Not stable, and on integer keys, which XLA sorts several times faster on CPU."""
    if not is_jax(x):
        return x.argsort().astype(np.int32)
    key = bits(x)
    key = jnp.where(key < 0, key ^ jnp.iinfo(key.dtype).max, key)
    return lax.sort_key_val(key, iota(len(x)), is_stable=False)[1]


def tag(score: Array, label: Array, labels: int) -> Array:
    """An integer that orders like `score`, with `label` < `labels` (a power of two) below it.

    An integer maximum of these is several times faster than `argmax` or a float maximum.
    """
    return bits(score) & -labels | like(label, score).astype(bits(score).dtype)


def label_of(key: Array, labels: int) -> Array:
    return (key & (labels - 1)).astype(jnp.int32)


def score_of(key: Array, labels: int) -> Array:
    return lax.bitcast_convert_type(
        key & -labels, jnp.float32 if key.dtype == jnp.int32 else jnp.float64
    )
