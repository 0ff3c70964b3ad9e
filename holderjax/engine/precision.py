"""When float32 is enough for host input, and how far its rounding can move a distance."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.experimental
import numpy as np

from holderjax.engine.bulk import Bulk, find_bulk
from holderjax.engine.geometry import NORMS, Geometry

SAFE_RANGE = 1e15
SAFE_CONDITION = 8  # a scale matrix multiplies rounding by up to its condition number
# Two float32 hold 47 bits of a difference. Taking 2^10 times that off every distance, in
# squares, leaves a relative error of 2^-21 at most.
BLUR = 2.0**-37
UNDERFLOW = 1e-18  # a shorter distance has no square in float32


@contextmanager
def working_in(dtype: Any) -> Iterator[None]:
    """Switch JAX's 64-bit mode to suit `dtype`, in this thread alone."""
    module: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    with module.enable_x64(np.dtype(dtype) == np.float64):
        yield


def single_blur(geometry: Geometry, points: np.ndarray, bulk: Bulk | None = None) -> float | None:
    """The blur of float32 distances, in the kernels' unit; None if float32 will not do."""
    if geometry.metric == "great_circle":
        return np.pi * BLUR
    if geometry.metric not in NORMS:
        return None
    if geometry.scale.ndim == 2:
        columns = geometry.scale / np.linalg.norm(geometry.scale, axis=0)
        if np.linalg.cond(columns) > SAFE_CONDITION:
            return None
    bulk = bulk or find_bulk(points, geometry.scale, np.float64)
    unit = bulk.unit
    factors = np.abs(geometry.scale[geometry.scale != 0]) / unit
    reach = np.maximum(-bulk.low, bulk.high)
    if not (factors.min() > 1 / SAFE_RANGE and max(factors.max(), reach.max()) < SAFE_RANGE):
        return None
    blur = BLUR * geometry.along_axes(reach).sum() / unit + UNDERFLOW
    return float(blur) if blur < 1e-6 else None
