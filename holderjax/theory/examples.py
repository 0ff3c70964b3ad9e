"""A step, whose worst-case slope is infinite and whose average slope need not be (Section 7)."""

import math
from typing import NamedTuple

import numpy as np

from holderjax.engine.checks import check_number


class StepExample(NamedTuple):
    """f = 1[x > 1/2] on [0, 1], with density proportional to |x - 1/2| ** (power - 1).

    Points are given as x - 1/2, since x itself would round away the ones that matter.
    """

    power: float

    def sample(self, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Offsets from the step, and the values there."""
        rng = np.random.default_rng(seed)
        size = np.maximum((1 - rng.random(count)) ** (1 / self.power) / 2, np.finfo(float).tiny)
        offsets = rng.choice([-1, 1], count) * size
        return offsets, self.value(offsets)

    def value(self, offsets: np.ndarray) -> np.ndarray:
        return (np.asarray(offsets) > 0).astype(float)

    def slope(self, offsets: np.ndarray, beta: float) -> np.ndarray:
        return np.abs(offsets) ** -beta

    def mean_slope(self, beta: float) -> float:
        return 2**beta * self.power / (self.power - beta) if self.power > beta else math.inf

    def weak_slope(self, beta: float) -> float:
        return 2**beta if self.power >= beta else math.inf


def strong_example(beta: float) -> StepExample:
    """Claim 7.1: a finite strong average for beta, but an infinite weak Lipschitz average."""
    return StepExample((1 + check_number("beta", beta, 0, 1, "()")) / 2)


def weak_example(beta: float) -> StepExample:
    """Claim 7.2: a finite weak average for beta, but an infinite strong one."""
    return StepExample(check_number("beta", beta, 0, 1, "()"))
