"""Brackets for functions of small weak average slope (Theorem 3.1), on a finite space."""

import math
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.checks import check_number
from holderjax.engine.geometry import Metric
from holderjax.nets import net, voronoi
from holderjax.roughness import smoothness


class Scales(NamedTuple):
    levels: int  # K
    mass: float  # epsilon'
    log_radius: float  # of the net


class Bracket(NamedTuple):
    """Functions `lower` <= f <= `upper`, constant on the cells of a net.

    Attributes:
        lower: At each point.
        upper: At each point.
        width: The mean of upper - lower: at most epsilon.
        cell: Each point's cell.
        level: Each point's cell's level m, from 1 to `scales.levels` + 1. The bracket is 2^(1-m)
            wide there.
        scales: The construction's constants.
        log_count: ln of the number of brackets that the construction can give on these cells.
    """

    lower: np.ndarray
    upper: np.ndarray
    width: float
    cell: np.ndarray
    level: np.ndarray
    scales: Scales
    log_count: float


def scales(epsilon: float, slope: float, beta: float) -> Scales:
    """With one level more than the paper has, without which the width can exceed epsilon."""
    epsilon = check_number("epsilon", epsilon, 0, 0.25, "()")
    slope = check_number("slope", slope, ends="()")
    levels = math.ceil(-math.log2(epsilon)) + 1
    log_mass = -math.log(levels + 1) - levels * math.log(2)
    return Scales(
        levels,
        math.exp(log_mass),
        (log_mass - math.log(32 * slope)) / check_number("beta", beta, 0, 1, "(]"),
    )


def bracket(
    points: Any,
    values: Any,
    slope: float,
    epsilon: float,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    weights: Any = None,
) -> Bracket:
    """The bracket of width `epsilon` that holds a function of weak average slope at most `slope`.

    Args:
        points: The whole space.
        values: The function, in [0, 1].
        slope: L, at least the function's weak average slope.
        epsilon: In (0, 1/4).
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        weights: The measure. Uniform by default.
    """
    sizes, values = scales(epsilon, slope, beta), np.asarray(values, float)
    found = smoothness(
        np.asarray(points), values, beta, metric, scale=scale, weights=weights, duplicates="error"
    )
    if values.ndim != 1 or values.min() < 0 or values.max() > 1:
        raise ValueError("values must be one number in [0, 1] for each point. Rescale them first.")
    if found.weak > slope * (1 + 1e-5):
        raise ValueError(
            f"The function's weak average slope is {found.weak:.6g}. Give a slope at least that "
            "large."
        )
    centres = net(points, math.exp(sizes.log_radius), metric, scale=scale)
    cell = voronoi(points, centres, metric, scale=scale)

    def least_in_cell(quantity: np.ndarray) -> np.ndarray:
        least = np.full(len(centres), np.inf)
        np.minimum.at(least, cell, quantity)
        return least[cell]

    thresholds = slope / (2.0 ** np.arange(sizes.levels) * sizes.mass)
    level = 1 + (least_in_cell(found.pointwise)[:, None] < thresholds).sum(1)
    steps = 2.0**level
    lower = np.minimum(np.floor(steps * least_in_cell(values)), steps - 2) / steps
    width = float(np.average(2 / steps, weights=weights))
    return Bracket(
        lower,
        lower + 2 / steps,
        width,
        cell,
        level,
        sizes,
        len(centres) * (sizes.levels + 2) * math.log(2),
    )


def loss_bracket(lower: Any, upper: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """A bracket, no wider, that holds |f - target| for every f between `lower` and `upper`."""
    lower, upper, target = map(np.asarray, (lower, upper, target))
    return np.maximum(0, np.maximum(lower - target, target - upper)), np.maximum(
        upper - target, target - lower
    )
