"""Calculators for the paper's bounds. At practical sizes most are vacuous, and say so."""

import math
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.checks import as_numbers, check_number
from holderjax.theory.bracketing import scales
from holderjax.theory.covers import LogCover

CONSTANT = 52  # of Proposition 3.2, where the paper has 205
PRACTICAL_SAMPLES = 10**6
WIDEST = 0.2499  # the construction needs brackets narrower than 1/4


class Bound(NamedTuple):
    """A bound, kept as its natural logarithm.

    A risk or a probability is vacuous from 1 up; a sample size, beyond the samples available; an
    entropy, if it exceeds them too.
    """

    log: float
    vacuous: bool

    @property
    def value(self) -> float:
        return math.exp(self.log) if self.log < 709 else math.inf

    def __str__(self) -> str:
        number = f"{self.value:.4g}" if self.log < 709 else f"10^{self.log / math.log(10):.1f}"
        return number + " (vacuous)" * self.vacuous


def _of_one(log: float) -> Bound:
    return Bound(float(log), bool(log >= 0))


def _of_samples(log: float, available: float) -> Bound:
    return Bound(float(log), bool(log > math.log(check_number("available", available, 1))))


def _share(name: str, number: float) -> float:
    return check_number(name, number, 0, 1, "()")


def _log_confidence(delta: float) -> float:
    """ln ln(1 / delta)."""
    return math.log(-math.log(_share("delta", delta)))


def bracket_entropy(
    epsilon: float,
    slope: float,
    beta: float,
    space: LogCover,
    *,
    printed: bool = False,
    available: float = PRACTICAL_SAMPLES,
) -> Bound:
    """Theorem 3.1: ln of the number of epsilon-brackets that hold the weak class of this slope.

    By default it is what the construction proves; `printed` gives the paper's expression.

    Example:
        >>> from holderjax.theory import cube
        >>> round(bracket_entropy(0.1, 1, 1, cube(1)).value, 1)
        14905.4
    """
    sizes = scales(epsilon, slope, beta)
    log_radius, per_cell = sizes.log_radius, (sizes.levels + 2) * math.log(2)
    if printed:
        bits = -math.log2(epsilon)
        log_radius = math.log(epsilon / (128 * slope * bits)) / beta
        per_cell = math.log(16 * bits / epsilon)
    return _of_samples(space(log_radius) + math.log(per_cell), available)


def generalisation_bound(
    samples: float,
    training_error: float,
    slope: float,
    beta: float,
    space: LogCover,
    delta: float = 0.05,
) -> Bound:
    """Proposition 3.2: the risk of any function in the weak class, if one of them has risk 0."""
    log_rate = math.log(CONSTANT / check_number("samples", samples, 1))
    # The entropy only changes where the number of levels does, so these widths hold the best.
    widths = [WIDEST, *(2.0**-k for k in range(3, 200))]
    best = min(
        np.logaddexp(math.log(a), log_rate + bracket_entropy(a, slope, beta, space).log)
        for a in widths
    )
    rest = 1.01 * check_number("training_error", training_error) + math.exp(
        log_rate + _log_confidence(delta)
    )
    return _of_one(np.logaddexp(best, math.log(rest)))


def uniform_sample_size(
    epsilon: float,
    slope: float,
    beta: float,
    space: LogCover,
    delta: float = 0.05,
    *,
    available: float = PRACTICAL_SAMPLES,
) -> Bound:
    """Theorem 3.4: samples after which risk <= 1.01 · training error + epsilon on the weak class.

    Example:
        >>> from holderjax.theory import cube
        >>> print(uniform_sample_size(0.2, 1, 1, cube(1)))
        7.752e+06 (vacuous)
    """
    entropy = bracket_entropy(min(_share("epsilon", epsilon) / 2, WIDEST), slope, beta, space)
    return _of_samples(
        math.log(2 * CONSTANT / epsilon) + np.logaddexp(entropy.log, _log_confidence(delta)),
        available,
    )


def empirical_slope_bound(
    slope: float, samples: float, delta: float = 0.05, *, printed: bool = False
) -> float:
    """What a sample's average slope stays under with probability 1 - delta / 2.

    By default it is Markov's inequality, which always holds. `printed` gives Proposition B.1,
    which fails for very small delta.
    """
    slope = check_number("slope", slope)
    samples = check_number("samples", samples, 1)
    delta = _share("delta", delta)
    return (
        4 * math.log(4 * samples / delta) ** 2 * (slope + 1 / samples)
        if printed
        else 2 * slope / delta
    )


def _log_cells(gamma: float, beta: float, space: LogCover) -> float:
    return space(
        math.log(_share("gamma", gamma) / 2) / check_number("beta", beta, 0, 1, "(]") - math.log(2)
    )


def slope_failure_probability(samples: float, gamma: float, beta: float, space: LogCover) -> Bound:
    """Lemma B.5: the chance that `learn.realizable` exceeds 6 times the sample's average slope."""
    log_cells, count = _log_cells(gamma, beta, space), check_number("samples", samples, 1)
    if math.log(count) + 2 * math.log(gamma) < log_cells:
        return _of_one(0)
    each = math.exp(math.log(count) - log_cells)
    terms = (
        log_cells - each * gamma / 4,
        log_cells - each * gamma / 3,
        -count * (gamma - each**-0.5) ** 2 / 2,
    )
    return _of_one(np.logaddexp.reduce(terms))


def _log_samples_for_slope(gamma: float, beta: float, space: LogCover, delta: float) -> float:
    """ln of a number of samples that holds each of the three terms of Lemma B.5 to delta / 3."""
    log_cells, surprise = _log_cells(gamma, beta, space), math.log(3 / delta)
    for_light_cells = 2 * (
        np.logaddexp(log_cells / 2, math.log(2 * surprise) / 2) - math.log(gamma)
    )
    return max(log_cells + math.log(4 * (log_cells + surprise) / gamma), for_light_cells)


def realizable_sample_size(
    epsilon: float,
    slope: float,
    beta: float,
    space: LogCover,
    delta: float = 0.05,
    *,
    available: float = PRACTICAL_SAMPLES,
) -> Bound:
    """Theorem 4.1: samples after which `learn.realizable` has risk epsilon, at diameter 1.

    It needs gamma = epsilon / (2.02 (1 + 2 L)), where L = `empirical_slope_bound(slope, n, delta)`.
    """
    empirical = empirical_slope_bound(slope, 1, delta)
    gamma = _share("epsilon", epsilon) / (2.02 * (1 + 2 * empirical))
    uniform = uniform_sample_size(epsilon / 2, 6 * empirical, beta, space, delta / 4)
    return _of_samples(
        max(uniform.log, _log_samples_for_slope(gamma, beta, space, delta / 4)), available
    )


def agnostic_sample_size(
    epsilon: float,
    slope: float,
    beta: float,
    space: LogCover,
    delta: float = 0.05,
    *,
    available: float = PRACTICAL_SAMPLES,
) -> Bound:
    """Theorem 5.1: samples after which `learn.cover` is within epsilon of the strong class's best.

    The first half must bring a candidate within 3 epsilon / 4 of the best function, and the second
    choose among the candidates to within epsilon / 4.
    """
    empirical = empirical_slope_bound(slope, 1, delta)
    gamma = _share("epsilon", epsilon) / (4 * (1 + 2 * empirical))
    candidates = bracket_entropy(epsilon / 4, empirical, beta, space).log
    choosing = math.log(32 / epsilon**2) + np.logaddexp(candidates, _log_confidence(delta / 12))
    uniform = uniform_sample_size(0.24 * epsilon, 6 * empirical, beta, space, delta / 6).log
    return _of_samples(
        math.log(2) + max(choosing, uniform, _log_samples_for_slope(gamma, beta, space, delta / 6)),
        available,
    )


def held_out_bound(errors: Any, value_range: float = 1.0, delta: float = 0.05) -> Bound:
    """The risk of one fitted function, from its errors on fresh samples (Hoeffding's inequality).

    This is the way to certify a model at a practical size. No error can exceed `value_range`.
    """
    errors = np.abs(np.asarray(as_numbers(errors, "errors"), float))
    value_range = check_number("value_range", value_range, ends="()")
    if not errors.size or not errors.max() <= value_range:
        raise ValueError(
            f"Give at least one error, and a value_range that none exceeds; got {value_range:g}."
        )
    bound = errors.mean() + value_range * math.sqrt(
        -math.log(_share("delta", delta)) / (2 * errors.size)
    )
    return Bound(math.log(bound), bool(bound >= value_range))
