"""Samples as the leaves of a pytree.

Anything may happen to leaves, so they hold each number once, and nothing that must agree with
another leaf for an answer to be right. All are floats, so that `grad` takes the whole tree.
"""

import pickle
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.engine.checks import Array, default_float, is_traced
from holderjax.engine.geometry import Geometry
from holderjax.engine.samples import Samples
from holderjax.kernels.arrays import is_jax
from holderjax.kernels.metrics import STATIC

HALF_ULP = 2.0**-24  # of a float32, as a share of it, at most
NEGLIGIBLE = 1e-15  # of the range of the values


class ByContent:
    """Anything as the static part of a pytree, which JAX must be able to hash and compare."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __hash__(self) -> int:
        return hash(type(self.content))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByContent) and (
            self.content is other.content
            or pickle.dumps(self.content) == pickle.dumps(other.content)
        )

    def __repr__(self) -> str:
        return repr(self.content)


class Fixed(NamedTuple):
    """The numbers that are not leaves. Most extensions of one size have the same."""

    shape: tuple[int, int]  # of the values
    rows: np.ndarray | None  # unless they count the samples
    points: np.ndarray | None  # the columns of precomputed distances, or too extreme for float32
    values: np.ndarray | None  # if too extreme for float32


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Leaves:
    points: Array | None
    values: Array
    beta: Any  # None if it is 1 or 1/2, which are compiled in
    scale: Array | None
    # [2, ...]: what JAX's 32-bit mode would take from float64 points and values.
    point_rounding: Array | None
    value_rounding: Array | None
    order: Array | None  # of a kd tree. It is only a hint, which saves sorting.
    layout: Samples = field(metadata=STATIC)  # with no arrays
    fixed: ByContent = field(metadata=STATIC)

    @staticmethod
    def of(samples: Samples, order: Array | None) -> "Leaves":
        geometry, count = samples.geometry, len(samples.rows)
        precomputed = geometry.metric == "precomputed"
        points, point_rounding, own_points = (
            (None, None, samples.points)
            if precomputed
            else _split(samples.points, samples.single_points, 0)
        )
        values, value_rounding, own_values = _split(
            samples.values, samples.single_values, NEGLIGIBLE
        )
        rows = None if np.array_equal(samples.rows, np.arange(count)) else samples.rows
        bare: Any = {"points": None, "values": None, "rows": None}
        return Leaves(
            _read_only(points),
            _read_only(values),
            None if geometry.fixed_beta else geometry.beta,
            None if precomputed else _read_only(geometry.scale),
            point_rounding,
            value_rounding,
            order,
            replace(samples, **bare, geometry=replace(geometry, beta=None, scale=None)),
            ByContent(Fixed(samples.values.shape, rows, own_points, own_values)),
        )

    @property
    def count(self) -> int:
        return self.fixed.content.shape[0]

    @property
    def geometry(self) -> Geometry:
        geometry, scale = self.layout.geometry, np.ones(()) if self.scale is None else self.scale
        return replace(geometry, beta=geometry.fixed_beta or self.beta, scale=scale)

    def rounded_afresh(self) -> "Leaves":
        """Ready for another trip, should float64 leaves have been changed on the host."""

        def afresh(leaf: Any, rounding: Any) -> Any:
            exact = isinstance(leaf, np.ndarray) and leaf.dtype == np.float64
            fits = isinstance(rounding, np.ndarray) and exact and rounding.size == 2 * leaf.size
            return _rounding(leaf).reshape(rounding.shape) if fits else rounding

        return replace(
            self,
            point_rounding=afresh(self.points, self.point_rounding),
            value_rounding=afresh(self.values, self.value_rounding),
        )

    def samples(self) -> Samples:
        """In NumPy and float64, but for leaves that are being traced. They are not checked."""
        layout, fixed = self.layout, self.fixed.content
        geometry, count = self.geometry, self.count
        values = _shaped(self.values, fixed.shape, "values")
        points = fixed.points
        if self.points is not None:
            points = _shaped(self.points, (count, geometry.dim), "points")
        return replace(
            layout,
            points=_joined(points, self.point_rounding, fixed.points),
            values=_joined(values, self.value_rounding, fixed.values),
            rows=np.arange(count) if fixed.rows is None else fixed.rows,
            geometry=geometry.on_host(),
            single_points=layout.single_points and points.dtype == np.float32,
            single_values=layout.single_values and values.dtype == np.float32,
        )

    def fine(self) -> Array | None:
        """The second limb of points that are being traced in float32."""
        points: Any = self.points
        if self.point_rounding is None or not is_traced(points) or points.dtype != np.float32:
            return None
        fine = lax.stop_gradient(jnp.asarray(self.point_rounding, jnp.float32)[0])
        return jnp.where(_belongs(fine, points.reshape(fine.shape)), fine, 0)


def _read_only(leaf: Array) -> Array:
    """A write into it would not reach the indexes that have been built."""
    if not isinstance(leaf, np.ndarray):
        return leaf
    view = leaf.view()
    view.flags.writeable = False
    return view


def _shaped(leaf: Any, shape: tuple[int, int], name: str) -> Array:
    leaf = leaf if is_traced(leaf) else np.asarray(leaf)
    if leaf.shape != shape and (leaf.shape, 1) != (shape[:1], shape[1]):
        raise ValueError(
            f"This extension's {name} must have shape {list(shape)}, but have {list(leaf.shape)}. "
            "Call a stack of extensions under vmap."
        )
    return leaf.reshape(shape)


def _rounding(array: np.ndarray) -> np.ndarray:
    """Two float32 that make the array of its nearest float32, to the last bit."""
    with np.errstate(all="ignore"):
        rest = np.nan_to_num(array - array.astype(np.float32), posinf=0, neginf=0)
        fine = rest.astype(np.float32)
        return np.stack([fine, (rest - fine).astype(np.float32)])


def _split(array: Array, single: bool, tolerance: float) -> tuple[Array, Any, Any]:
    """The leaf; its rounding; and the array itself, if those two cannot hold it."""
    if single:
        return array.astype(np.float32), None, None
    array = array.astype(float, copy=False)
    if default_float() == np.float64:
        return array, None, None
    if is_jax(array):
        return array, np.zeros((2, *array.shape), np.float32), None
    rounding = _rounding(array)
    with np.errstate(over="ignore"):
        coarse = array.astype(np.float32)
    if np.abs(_joined(coarse, rounding, None) - array).max() <= tolerance * np.ptp(array):
        return array, rounding, None
    return coarse, rounding, array


def _belongs(fine: Array, coarse: Array) -> Array:
    """False where the leaf has been so changed that its old rounding would matter."""
    return abs(fine) <= HALF_ULP * abs(coarse)


def _joined(leaf: Array, rounding: Any, original: np.ndarray | None) -> Array:
    if is_traced(leaf):
        return leaf
    whole = leaf.astype(float)
    if rounding is None or is_traced(rounding) or leaf.dtype != np.float32:
        return whole
    rest = np.asarray(rounding, float).sum(0)
    whole += np.where(_belongs(rest, whole), rest, 0)
    if original is None:
        return whole
    with np.errstate(over="ignore"):
        return np.where(original.astype(np.float32) == leaf, original, whole)
