"""Small random metric spaces with repeated points and ties, and the definitions on them."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from bench import reference

SETTINGS = [("euclidean", 1), ("euclidean", 0.5), ("manhattan", 0.7), ("great_circle", 0.3)]
seeds = st.integers(0, 2**32)


def distance_matrix(points, metric="euclidean"):
    return np.array(list(reference.distances(points, points, metric)))


def ratios(values, weights):
    """|f(x) - f(y)| / w(x, y), where 0 / 0 is 0."""
    rise = np.abs(values[:, None] - values)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(rise == 0, 0, rise / weights)


def weak_mean(slopes, mass=None):
    return max(t * np.average(slopes >= t, weights=mass) for t in slopes)


def assert_at_most(smaller, larger):
    assert np.all(smaller <= larger * (1 + 1e-9) + 1e-11)


class Space(NamedTuple):
    points: np.ndarray
    place: np.ndarray  # rows at one position share a number
    metric: str
    beta: float
    rng: np.random.Generator

    @property
    def options(self):
        return {"beta": self.beta, "metric": self.metric}

    @property
    def distances(self):
        return distance_matrix(self.points, self.metric)

    def function(self):
        """Values in [0, 1] that agree at repeated points: noise, a step or a wave."""
        x = self.points[:, 0]
        kinds = self.rng.random(len(x))[self.place], (x > np.median(x)) * 1.0, np.sin(x / 30) ** 2
        return kinds[self.rng.integers(3)]

    def slopes(self, values):
        return ratios(values, self.distances**self.beta).max(1)


def make_space(seed, metric, beta, most=50):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-80, 80, (rng.integers(4, most), 2))
    if rng.random() < 0.5:
        points = (points / 16).round() * 16
    points = rng.permutation(np.vstack([points, points[:3]]))
    return Space(
        points, np.unique(points, axis=0, return_inverse=True)[1].ravel(), metric, beta, rng
    )


@st.composite
def spaces(draw, most=50):
    return make_space(draw(seeds), *draw(st.sampled_from(SETTINGS)), most)
