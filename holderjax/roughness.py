"""How steep samples and functions are: at each point, on average, and at worst."""

from typing import Any, Literal, NamedTuple

import numpy as np

from holderjax.engine import steepest
from holderjax.engine.checks import (
    Array,
    as_numbers,
    check_choice,
    check_number,
    is_traced,
)
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric
from holderjax.engine.samples import read_samples
from holderjax.extension import Extension
from holderjax.kernels.arrays import is_jax, namespace
from holderjax.kernels.slopes import averages


class Smoothness(NamedTuple):
    """Several betas add a first axis to each field, and k value columns a last one.

    Attributes:
        pointwise: Each sample's slope, max |f(x) - f(y)| / distance ** beta over the others.
        steepest: The row of the other that gives it, or -1 where the slope is 0. For an
            extension, the sample that it is steepest up to.
        mean: The strong average slope.
        weak: The weak average, sup t·P(slope >= t). It is at most `mean`.
        max: The Hölder constant.
    """

    pointwise: Array
    steepest: Array
    mean: Array
    weak: Array
    max: Array


def _pointwise(
    points: Any, values: Any, betas: list[Any], metric: Metric, scale: Any, duplicates: str
) -> tuple[list[steepest.Found], bool]:
    """Slopes and neighbours [rows, k] for each beta, and whether the values were one column."""
    if is_jax(points, values) or is_traced(betas, scale):
        samples, given = read_samples(points, values, 1, metric, scale)
        found = steepest.on_device(samples, given, [samples.geometry.with_beta(b) for b in betas])
    else:
        cloud = Cloud.read(points, values, 1, metric, scale, duplicates)
        samples, place = cloud.samples, cloud.place
        found = steepest.on_host(
            cloud, samples.values, [samples.geometry.with_beta(b) for b in betas]
        )
        if len(cloud) < len(place):
            found = [(slope[place], samples.rows[other[place]]) for slope, other in found]
    if samples.single_points and samples.single_values:
        found = [(slope.astype(np.float32), other) for slope, other in found]
    return found, samples.one_column


def slopes(
    points: Any, values: Any, beta: Any = 1.0, metric: Metric = "euclidean", *, scale: Any = None
) -> Array:
    """Each sample's slope: max |f(x) - f(y)| / distance(x, y) ** beta over the other samples.

    Arguments are as for `extend`. On JAX input it is one pure function, which works under `jit`,
    `vmap` and `grad`.

    Example:
        >>> slopes([0, 1, 3], [0, 2, 3])
        array([2., 2., 1.])
    """
    [(slope, _)], one_column = _pointwise(points, values, [beta], metric, scale, "mean")
    return slope[:, 0] if one_column else slope


def _mass(weights: Any, count: int) -> Array | None:
    if weights is None:
        return None
    weights = as_numbers(weights, "weights").astype(float)
    if weights.shape != (count,) or not (
        is_traced(weights) or (0 < weights.sum() < np.inf and weights.min() >= 0)
    ):
        raise ValueError(
            f"weights must be {count} finite numbers >= 0, one for each point, and not all 0."
        )
    return weights / weights.sum()


def smoothness(
    points: Any,
    values: Any,
    beta: Any = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    weights: Any = None,
    duplicates: Literal["mean", "error", "keep"] = "mean",
) -> Smoothness:
    """The slope of each sample, and the strong, weak and worst-case averages.

    Args:
        points: As for `extend`; or, for a function, points drawn from the measure of interest.
        values: [n] or [n, k]; or a function of `points`, whose slopes among them are then lower
            bounds; or an `Extension`, whose slopes are exact, in its own beta and metric.
        beta: One exponent, or a list of them.
        metric: As for `extend`.
        scale: As for `extend`.
        weights: The mass of each point in the averages. Equal by default.
        duplicates: As for `extend`; or "keep", by which samples that disagree at one position
            have an infinite slope. JAX input is always kept.

    Example:
        >>> found = smoothness([0, 1, 2, 3], [0, 0, 0, 6])
        >>> found.pointwise, float(found.mean), float(found.weak), float(found.max)
        (array([2., 3., 6., 6.]), 4.25, 3.0, 6.0)
    """
    check_choice("duplicates", duplicates, ("mean", "error", "keep"))
    several = as_numbers(beta, "beta").ndim == 1 and len(beta) > 0
    if isinstance(values, Extension):
        if several or beta != 1 or metric != "euclidean" or scale is not None:
            raise ValueError(
                "An extension has its own beta, metric and scale. For others, pass its values."
            )
        at = values.evaluate(points)
        if at.slope.ndim == 0 or not at.slope.size:
            raise ValueError("Give the points as [m, d], with at least one.")
        one_column, shape = at.slope.ndim == 1, (len(at.slope), -1)
        found = [(at.slope.reshape(shape), at.high.reshape(shape))]
    else:
        values = values(points) if callable(values) else values
        found, one_column = _pointwise(
            points, values, list(beta) if several else [beta], metric, scale, duplicates
        )
    mass = _mass(weights, len(found[0][0]))
    xp = namespace(found, mass)
    each_beta = [
        (slope, xp.where(slope > 0, other, -1), *averages(xp.asarray(slope), mass, xp))
        for slope, other in found
    ]
    fields = (xp.stack(field) for field in zip(*each_beta, strict=True))
    return Smoothness(
        *(
            field[(slice(None) if several else 0, ..., 0 if one_column else slice(None))][()]
            for field in fields
        )
    )


def residuals(
    points: Any,
    values: Any,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    neighbours: int = 8,
) -> np.ndarray:
    """Each value less the median of those at its nearest other positions.

    The largest point to blunders. Slope does not: it is highest wherever two samples nearly
    coincide, and a blunder makes all its neighbours steep too.

    Example:
        >>> residuals([0, 1, 2, 3, 4], [1, 1, 9, 1, 1])
        array([0., 0., 8., 0., 0.])
    """
    cloud = Cloud.read(points, values, 1, metric, scale, "quiet")
    near = cloud.neighbours(int(check_number("neighbours", neighbours, 1)))
    merged = cloud.samples.values
    residual = (
        cloud.labels - (np.median(merged[near], axis=1) if near.size else merged)[cloud.place]
    )
    return residual[:, 0] if cloud.samples.one_column else residual
