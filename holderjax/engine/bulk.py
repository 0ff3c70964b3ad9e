"""Where most of the samples lie. The kernels take their units from there, and not from the range.

Otherwise one far sample would shrink all the other distances to nothing.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from holderjax.engine.checks import Array
from holderjax.kernels.arrays import is_jax, like, namespace
from holderjax.kernels.metrics import MAX_COLUMNS

PROBES, STRAYS = 64, 8  # rows that are looked at, at least, and how many of them may be far
FAR = 64  # times the radius of the bulk


def room(dtype: Any) -> float:
    """The most units that the samples may span. It lies far inside the kernels' horizon."""
    return 2.0**30 if dtype == np.float32 else 2.0**400


def finest(dtype: Any) -> float:
    """The least that the bulk may span, in units, so that squares of its slopes are finite."""
    return 2.0**-40 if dtype == np.float32 else 1e-130


def corners(points: Array) -> tuple[Array, Array]:
    """The least and greatest of each coordinate."""
    if not is_jax(points) and points.shape[1] <= MAX_COLUMNS:
        points = np.asfortranarray(points)  # NumPy reduces short rows twenty times slower
    return points.min(0), points.max(0)


def along_axes(scale: Array, lengths: Array) -> Array:
    """Bounds along the scaled axes, from lengths along the caller's."""
    scaled = abs(scale) * like(lengths, scale)
    return scaled if scale.ndim < 2 else scaled.sum(1)


class Bulk(NamedTuple):
    """Lengths are scaled, and are those of the longest axis."""

    low: Array  # [d]: the corners of all the samples, in the caller's coordinates
    high: Array
    centre: Array
    gain: Array  # [d]: the most that the scale stretches each axis
    radius: Array  # of all but a few samples; the extent, unless those few are far
    extent: Array  # of them all
    unit: Array  # of distance, for the kernels

    @property
    def has_strays(self) -> Array:
        return self.radius < self.extent

    def holds(self, points: Array) -> Array:
        """Whether each point is near the rest."""
        offsets = abs(points.astype(self.centre.dtype) - self.centre[None])
        return (offsets * self.gain[None]).max(1) <= FAR * self.radius

    def is_resolved(self, dtype: Any) -> Array:
        """Whether that precision can tell its samples apart."""
        return ~self.has_strays | (self.radius >= finest(dtype) * self.unit)


def find_bulk(points: Array, scale: Array, dtype: Any) -> Bulk:
    """Of points [n, d] in a norm, for kernels that work in `dtype`."""
    if isinstance(points, jax.Array):
        return _compiled(*lax.stop_gradient((points, scale)), room(dtype))
    return _measure(points, lax.stop_gradient(scale) if is_jax(scale) else scale, room(dtype))


def _measure(points: Array, scale: Array, most_units: float) -> Bulk:
    xp, points = namespace(points, scale), points.astype(float, copy=False)
    low, high = corners(points)
    extent = along_axes(scale, xp.asarray(high - low)).max()
    gain = abs(scale) if scale.ndim < 2 else abs(scale).max(0)
    probes = points[:: max(len(points) // PROBES, 1)]
    middle = (len(probes) - 1) // 2
    centre = namespace(points).sort(probes, axis=0)[middle]
    distances = xp.sort((xp.asarray(abs(probes - centre[None])) * gain[None]).max(1))
    radius = distances[-1 - min(STRAYS, middle)]
    radius = xp.where((radius > 0) & (radius < extent / FAR), radius, extent)
    # A power of two rounds nothing, so distances that tie for the caller still do.
    exponent = xp.frexp(xp.maximum(radius, extent / most_units))[1]
    return Bulk(low, high, centre, gain, radius, extent, xp.ldexp(xp.ones_like(extent), exponent))


_compiled = jax.jit(_measure, static_argnums=2)


def value_span(values: Array, points: Array, bulk: Bulk, dtype: Any) -> tuple[Array, Array]:
    """[k]: the least and the range of each column, less any far values that far samples have.

    Such a value need not be steep, and then the others still decide the answer near them.
    """
    xp, near = namespace(values, points, bulk), bulk.holds(points)[:, None]
    low, high = xp.where(near, values, np.inf).min(0), xp.where(near, values, -np.inf).max(0)
    whole = values.max(0) - values.min(0)
    most = xp.maximum(room(dtype) * xp.minimum(bulk.radius / bulk.unit, 1), 1).astype(whole.dtype)
    apart = (high > low) & (high - low < whole / FAR)
    span = xp.where(apart, xp.maximum(high - low, whole / most), whole)
    return xp.where(apart, low, values.min(0)), span
