"""The realizable learner: drop the steepest samples, thin the rest to a net, and extend."""

from typing import Any, NamedTuple

import numpy as np

from holderjax.engine import steepest
from holderjax.engine.checks import check_number
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric
from holderjax.extension import Extension
from holderjax.nets import shuffled


class RealizableReport(NamedTuple):
    """The quantities of Proposition B.3, in the caller's units.

    Attributes:
        gamma: The share of samples dropped, and the net's radius in (distance / diameter) ** beta.
        diameter: Of the samples: exact up to 4,096 of them, and at least half of it beyond.
        radius: Of the net, as a distance.
        dropped: The rows with the steepest slopes.
        anchors: The rows that the function passes through.
        average_slope: Of the samples.
        error: The mean absolute error on the samples.
        error_bound: What `error` can never exceed.
        max_slope_bound: What the function's Hölder constant can never exceed.
        average_slope_bound: On the function's average slope over the samples' distribution. It
            fails with probability at most `theory.slope_failure_probability`.
    """

    gamma: float
    diameter: float
    radius: float
    dropped: np.ndarray
    anchors: np.ndarray
    average_slope: float
    error: float
    error_bound: float
    max_slope_bound: float
    average_slope_bound: float


def sample_slopes(cloud: Cloud, values: np.ndarray) -> np.ndarray:
    """Each row's slope, given one value for each position."""
    [(slope, _)] = steepest.on_host(cloud, values[:, None], [cloud.samples.geometry])
    return slope[cloud.place, 0]


def net_radius(cloud: Cloud, gamma: float) -> float:
    return gamma ** (1 / cloud.samples.geometry.beta) * cloud.farthest_pair[0]


def trimmed_net(
    cloud: Cloud, slope: np.ndarray, gamma: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows dropped, the later of two equally steep ones first, and the positions of the net."""
    if not gamma:
        return np.zeros(0, int), np.arange(len(cloud))
    kept, dropped = np.split(
        np.argsort(slope, kind="stable"), [len(slope) - int(gamma * len(slope))]
    )
    order = shuffled(cloud, seed)
    order = order[np.bincount(cloud.place[kept], minlength=len(cloud))[order] > 0]
    return np.sort(dropped), np.sort(cloud.net(net_radius(cloud, gamma), order))


def check_gamma(gamma: float | None, count: int) -> float:
    return max(count, 2) ** -0.5 if gamma is None else check_number("gamma", gamma, 0, 1)


def fit_exact(cloud: Cloud, values: np.ndarray, gamma: float, seed: int) -> Extension:
    """The learner on one value for each position."""
    slope = sample_slopes(cloud, values)
    dropped, anchors = trimmed_net(cloud, slope, gamma, seed)
    fitted = Extension(cloud.samples.subset(anchors, values[anchors]))
    diameter, average, spread = cloud.farthest_pair[0], float(slope.mean()), float(np.ptp(values))
    width = diameter**cloud.samples.geometry.beta
    error = np.abs(fitted(cloud.given) - values[cloud.place]).mean() if gamma else 0
    fitted.report = RealizableReport(
        gamma=gamma,
        diameter=diameter,
        radius=net_radius(cloud, gamma),
        dropped=dropped,
        anchors=cloud.samples.rows[anchors],
        average_slope=average,
        error=float(error),
        error_bound=gamma * (spread + 2 * average * width),
        max_slope_bound=min(average, spread / width) / gamma
        if gamma and width
        else float(slope.max()),
        average_slope_bound=6 * average if gamma else np.inf,
    )
    return fitted


def realizable(
    points: Any,
    values: Any,
    gamma: float | None = None,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    seed: int = 0,
) -> Extension:
    """Learn a function of small average slope from samples without noise.

    It drops the share `gamma` of samples that are steepest, takes a net of the rest, and returns
    their PMSE. The result's `report` is a `RealizableReport`.

    Args:
        points: As for `extend`, in any unit.
        values: [n], in any unit.
        gamma: In [0, 1); 1 / sqrt(n) by default. 0 keeps every sample.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        seed: Chooses the net.
    """
    cloud = Cloud.labelled(points, values, beta, metric, scale, "mean")
    return fit_exact(cloud, cloud.samples.values[:, 0], check_gamma(gamma, len(cloud.place)), seed)
