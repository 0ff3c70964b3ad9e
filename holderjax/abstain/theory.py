"""The quantities and bounds of Kalai and Kanade. They are loose: show users a plan's `bound`.

`n` is the number of training rows and of test rows, `vc_dim` the class's VC dimension, `cost` that
of declining, and `delta` a chance of failure.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from holderjax.abstain.contract import Space
from holderjax.abstain.tables import table_space
from holderjax.engine.checks import check_number


def _distributions(p: Any, q: Any) -> tuple[np.ndarray, np.ndarray]:
    p, q = np.asarray(p, float), np.asarray(q, float)
    if p.shape != q.shape or not all(a.min() >= 0 and abs(a.sum() - 1) < 1e-6 for a in (p, q)):
        raise ValueError("p and q must be probabilities of the same points, each summing to 1.")
    return p, q


def divergence(p: Any, q: Any, k: float = 1) -> float:
    """D_k(P‖Q): the mass of Q above k times P. D_1 is the total variation distance.

    Example:
        >>> divergence([1, 0], [0.5, 0.5])
        0.5
    """
    p, q = _distributions(p, q)
    return float(np.maximum(q - check_number("k", k, 1) * p, 0).sum())


def couple(p: Any, q: Any, k: float, x: Any, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Lemma 2: for points `x` drawn from Q, which to decline, and partners whose law is P."""
    (p, q), x, rng = _distributions(p, q), np.asarray(x), np.random.default_rng(seed)
    declined = rng.random(x.shape) * q[x] >= check_number("k", k, 1) * p[x]
    copied, rest = ~declined & (rng.random(x.shape) * k < 1), np.maximum(p - q / k, 0)
    others = rng.choice(len(p), x.shape, p=rest / rest.sum() if rest.any() else p)
    return declined, np.where(copied, x, others)


class Estimate(NamedTuple):
    value: float
    standard_error: float


def rademacher(rows: Any, *, linear: bool = False, draws: int = 200, seed: int = 0) -> Estimate:
    """The empirical Rademacher complexity, by Monte Carlo.

    `rows` is a table [functions, n] of a class's values; or, if `linear`, the points [n, d] of
    the linear functions of norm at most 1.
    """
    table, rng = np.asarray(rows, float), np.random.default_rng(seed)
    table = table.T if linear else table
    means = (table @ rng.choice([-1, 1], table.shape[1]) / table.shape[1] for _ in range(draws))
    found = np.array([np.linalg.norm(mean) if linear else mean.max() for mean in means])
    return Estimate(float(found.mean()), float(found.std(ddof=1) / draws**0.5))


def _counting(n: int, vc_dim: float, times: int = 2) -> float:
    return check_number("vc_dim", vc_dim) * math.log2(times * check_number("n", n, 1)) / n


def _confidence(delta: float, numerator: float) -> float:
    return math.log(numerator / check_number("delta", delta, 0, 1, "()"))


class Generalisation(NamedTuple):
    """Lemma 7: how much consistent functions can differ on a fresh sample."""

    from_truth: float  # with probability 1 - delta
    from_each_other: float  # likewise
    expected: float  # from each other


def generalisation(n: int, vc_dim: float, delta: float = 0.05) -> Generalisation:
    size, bit = _counting(n, vc_dim), n * math.log(2)
    return Generalisation(
        size + _confidence(delta, 1) / bit, 2 * size + _confidence(delta, 0.5) / bit, 2 * size
    )


def transductive_bound(n: int, vc_dim: float, cost: float, total_variation: float) -> float:
    """Theorem 1: the expected loss on a test set."""
    return cost * total_variation + 2 * _counting(n, vc_dim, 3)


def fresh_bound(n: int, vc_dim: float, cost: float, p: Any, q: Any) -> float:
    """Theorem 2: the expected loss on a fresh point, at the best k."""
    p, q = _distributions(p, q)
    kinks = np.unique(np.maximum(np.r_[1, q[p > 0] / p[p > 0]], 1))
    return min(cost * divergence(p, q, k) + 2 * k * _counting(n, vc_dim, 3) for k in kinks)


def adversarial_bound(
    n: int, vc_dim: float, cost: float, corrupted: int, delta: float = 0.05, *, exact: bool = False
) -> float:
    """Theorem 3, or 5 if solved `exact`ly: the loss after `corrupted` rows were replaced."""
    return cost * corrupted / n + generalisation(n, vc_dim, delta).from_each_other + (not exact) / n


def paper_radius(
    n: int, delta: float = 0.05, complexity: float | None = None, *, safe: bool = False
) -> float:
    """Lemma 12: a version space of this radius holds the truth, and loses at most 14 times it.

    `complexity` is Rademacher's, by default that of the unit ball. The printed constants suit
    labels in a range of width 1; the `safe` ones, labels in [-1, 1].
    """
    complexity = check_number("n", n, 1) ** -0.5 if complexity is None else complexity
    if safe:
        return 16 * complexity + 4 * math.sqrt(2 * _confidence(delta, 6) / n)
    return 8 * complexity + math.sqrt(2 * _confidence(delta, 3) / n)


def regression_bound(
    n: int, cost: float, total_variation: float, delta: float | None = None
) -> float:
    """Theorem 4: the expected loss of linear regression in the unit ball. `delta` is 1 / n."""
    delta = 1 / n if delta is None else delta
    return cost * total_variation + 14 * paper_radius(n, delta) + 1 / n + 4 * delta


def pq_bound(n: int, vc_dim: float) -> float:
    """Appendix C: the expected sum of the two rates of `pq_learn`, for n > 4 vc_dim."""
    share = math.sqrt(check_number("vc_dim / n", vc_dim / n, 0, 0.25, "()"))
    return share / (1 - share) + 2 * _counting(n // 2, vc_dim, 3) / share


def tightened_point(optimum: Any, fit: Any, radius: float, slack: float) -> np.ndarray:
    """Appendix H: near `optimum`, and within both constraints after each loses `slack`."""
    share = check_number("9 * slack / radius", 9 * slack / radius, 0, 1, "[]")
    return (1 - slack) * ((1 - share) * np.asarray(optimum) + share * np.asarray(fit))


def hard_instance(twos: Any) -> Space:
    """Lemma 8: every training row is the point 1, and these test rows are the point 2 instead."""
    functions = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    return table_space(functions[:, :1], [0], functions[:, np.asarray(twos, int)])


def hard_instance_chance(n: int) -> float:
    """Lemma 8: the least chance, for any method, of a loss of cost / 2 + cost / sqrt(n) or more."""
    return float(special.bdtrc(math.ceil(n / 2 + math.sqrt(n)) - 1, n, 0.5)) / 2
