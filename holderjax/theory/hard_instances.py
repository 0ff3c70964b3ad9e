"""The instance on which no learner can do well (Lemma B.7 and Theorem 6.1)."""

from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.checks import check_number
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric
from holderjax.engine.samples import Samples
from holderjax.extension import Extension
from holderjax.nets import shuffled


class HardInstance(NamedTuple):
    """One heavy point with label 0, and many light ones, far apart, with random bits.

    Attributes:
        rows: Of the space's points: the heavy one, then the light ones.
        mass: Of each of them.
        epsilon: Twice the mass of the light points.
        support: Those points, as the engine holds them.
    """

    rows: np.ndarray
    mass: np.ndarray
    epsilon: float
    support: Samples

    def labels(self, seed: int = 0) -> np.ndarray:
        """One draw of the labels of `rows`."""
        return np.append(0.0, np.random.default_rng(seed).integers(2, size=len(self.rows) - 1))

    def target(self, seed: int = 0) -> Extension:
        """The PMSE of `labels(seed)`. Its average slope is at most the one asked for."""
        return Extension(self.support.subset(np.arange(len(self.rows)), self.labels(seed)))

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Places in `rows`, drawn from `mass`."""
        return np.random.default_rng(seed).choice(len(self.rows), count, p=self.mass)

    def least_risk(self, samples: Any) -> Any:
        """What every learner's risk is at least, on average over the labels and the sample."""
        return self.epsilon / 4 * (1 - self.mass[1]) ** np.asarray(samples)

    @property
    def too_few_samples(self) -> float:
        """Up to this many, the least risk is at least 7 epsilon / 32."""
        return (len(self.rows) - 1) / (4 * self.epsilon)


def hard_instance(
    points: Any,
    slope: float,
    epsilon: float,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    seed: int = 0,
) -> HardInstance:
    """The lower-bound instance on the finite space `points`, for strong average slope `slope`."""
    slope = check_number("slope", slope, ends="()")
    epsilon = check_number("epsilon", epsilon, 0, 1, "()")
    cloud = Cloud.read(points, None, beta, metric, scale, "quiet")
    if len(cloud) < 2:
        raise ValueError("The space needs at least two distinct points.")
    diameter, *ends = cloud.farthest_pair
    if slope < (least := 2 * (4 / diameter) ** beta):
        raise ValueError(
            f"On a space of diameter {diameter:.6g}, the slope must be at least {least:.6g}."
        )
    packing = cloud.net((epsilon / slope) ** (1 / beta), shuffled(cloud, seed))
    owner = cloud.distances(packing[:, None], np.array(ends)).argmin(1)
    larger = int(2 * owner.sum() > len(packing))
    chosen = np.append(ends[1 - larger], packing[owner == larger][: max(len(packing) // 2, 1)])
    mass = np.append(1 - epsilon / 2, np.full(len(chosen) - 1, epsilon / (2 * (len(chosen) - 1))))
    return HardInstance(
        cloud.samples.rows[chosen],
        mass,
        epsilon,
        cloud.samples.subset(chosen, np.zeros(len(chosen))),
    )
