"""Conformal intervals, wider where the data are steep or far away."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from holderjax.engine.checks import check_number
from holderjax.learn.dataset import Dataset, HeldOut
from holderjax.learn.methods import through

POWERS = list(itertools.product((0, 0.5, 1, 1.5, 2), (0.25, 0.5, 1, 1.5)))  # of slope and distance
TUNED_COVERAGE = 0.9


class Gauge:
    """How hard it is to predict from some rows, at any place."""

    def __init__(self, data: Dataset) -> None:
        self._steep = through(data)
        self._flat = through(replace(data, values=np.zeros(len(data))))

    def weight(self, queries: np.ndarray) -> np.ndarray:
        """The distance ** beta to the nearest row: the envelope of zeros, at slope 1."""
        return self._flat.envelope(queries, 1)[1]

    def difficulty(self, queries: np.ndarray) -> np.ndarray:
        """[2, queries]: the least slope that the rows force, and `weight`."""
        return np.stack([self._steep.evaluate(queries).slope, self.weight(queries)])


class Calibration(NamedTuple):
    typical: np.ndarray  # slope and distance, over the held-out rows
    powers: np.ndarray
    scores: np.ndarray  # held-out errors over their scales, ascending

    def scale(self, measures: np.ndarray) -> np.ndarray:
        return np.prod((1 + measures.T / self.typical) ** self.powers, axis=1)

    def quantile(self, coverage: float) -> float:
        """Infinite if too few rows were held out to promise that coverage."""
        coverage = check_number("coverage", coverage, 0, 1, "()")
        rank = math.ceil((len(self.scores) + 1) * coverage - 1e-9)
        return self.scores[max(rank, 1) - 1] if rank <= len(self.scores) else np.inf


def calibrate(data: Dataset, held_out: HeldOut) -> Calibration:
    """With the powers that make the held-out rows' intervals narrowest on average."""
    fold = held_out.fold
    measures = np.zeros((2, len(data)))
    for number in range(fold.max() + 1):
        training, queries = data.split(fold == number)
        measures[:, fold == number] = Gauge(training).difficulty(queries)
    measures, errors = measures[:, fold >= 0], np.abs(held_out.errors[fold >= 0])
    if not len(errors):
        return Calibration(np.ones(2), np.zeros(2), errors)
    typical = np.array([np.median(m[m > 0]) if m.any() else 1 for m in measures])
    candidates = [Calibration(typical, np.array(powers), errors) for powers in POWERS]

    def mean_width(candidate: Calibration) -> float:
        scale = candidate.scale(measures)
        # Several quantiles, since one alone is too noisy to choose by.
        around = TUNED_COVERAGE + np.linspace(-0.05, 0.05, 11)
        return scale.mean() * np.quantile(errors / scale, around).mean()

    best = min(candidates, key=mean_width)
    return best._replace(scores=np.sort(errors / best.scale(measures)))
