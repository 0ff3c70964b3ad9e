"""The paper's tensors over all pairs of samples, and its O(n²) PMSE."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from holderjax.engine.checks import Array, default_float, require_memory
from holderjax.engine.geometry import Metric, limbs
from holderjax.engine.host.devices import FEW_PAIRS, in_double
from holderjax.engine.samples import Samples, check_finite, clean_samples, read_samples
from holderjax.kernels import pairwise
from holderjax.kernels.arrays import is_jax

Kernel = Callable[[Array, Array], Array]


def _compute(kernel: Kernel, samples: Samples, queries: Array, dtype: Any) -> Array:
    geometry = samples.geometry
    question, unit = geometry.question(samples.points, dtype)
    queries = queries if is_jax(queries) else geometry.canonical(queries)
    weights = pairwise.weights(question, limbs(samples.points, dtype), limbs(queries, dtype))
    return kernel(
        jnp.asarray(samples.values, dtype), weights * jnp.asarray(unit**geometry.beta, dtype)
    )


def _over_pairs(
    kernel: Kernel, points: Any, values: Any, queries: Any, beta: Any, metric: Metric, scale: Any
) -> Array:
    samples, given = read_samples(points, values, beta, metric, scale)
    rows, shape = samples.geometry.query_rows(queries)
    on_device, whole = is_jax(samples, given, rows), kernel is not pairwise.steepest_crossing
    count, columns = samples.values.shape
    pairs = count * count * columns * (len(rows) if whole else 3)
    require_memory(
        (pairs + len(rows) * count) * (default_float().itemsize if on_device else 8),
        f"A tensor over all pairs of {count:,} samples, for {len(rows):,} queries,",
        "Use fewer of either, or extend(...).evaluate, which finds the steepest pair without it.",
    )

    if on_device:
        result = _compute(kernel, samples, rows, default_float())
    else:
        if whole:  # the tensors keep the caller's rows, repeats included
            check_finite(samples, given)
        else:
            samples = clean_samples(samples, given, "mean")[0]
        single = samples.single_points and samples.single_values and rows.dtype == np.float32
        small = count * count * len(rows) <= FEW_PAIRS
        result = in_double(lambda: _compute(kernel, samples, rows, np.float64), small)
        result = result.astype(np.float32 if single else float, copy=False)
    return result.reshape(shape + result.shape[1 : -1 if samples.one_column else None])


def pairwise_ratios(
    points: Any,
    values: Any,
    queries: Any,
    beta: Any = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
) -> Array:
    """R_x(u, v) = (f(v) - f(u)) / (w(x, u) + w(x, v)) as [m, n, n], where w = distance ** beta.

    Arguments are as for `pmse`; k value columns add a last axis. 0 / 0 is 0.

    Example:
        >>> pairwise_ratios([0, 4], [1, 9], [1])
        array([[[ 0.,  2.],
                [-2.,  0.]]])
    """
    return _over_pairs(pairwise.ratios, points, values, queries, beta, metric, scale)


def pairwise_values(
    points: Any,
    values: Any,
    queries: Any,
    beta: Any = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
) -> Array:
    """F_x(u, v) = f(u) + R_x(u, v) w(x, u), laid out as `pairwise_ratios` is."""
    return _over_pairs(pairwise.crossings, points, values, queries, beta, metric, scale)


def pairwise_pmse(
    points: Any,
    values: Any,
    queries: Any,
    beta: Any = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
) -> Array:
    """`pmse` by its definition, F_x at the pair that maximises R_x. It costs n² a query."""
    return _over_pairs(pairwise.steepest_crossing, points, values, queries, beta, metric, scale)
