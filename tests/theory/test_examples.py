"""Claims 7.1 and 7.2."""

import numpy as np
import pytest
from scipy import integrate, stats

import holderjax as hj
from holderjax import theory


@pytest.mark.parametrize("beta", [0.1, 0.5, 0.8])
def test_the_closed_forms(beta):
    strong, weak = theory.strong_example(beta), theory.weak_example(beta)
    power = strong.power
    integral = integrate.quad(
        lambda r: power * 2**power, 0, 0.5, weight="alg", wvar=(power - 1 - beta, 0)
    )[0]
    assert strong.mean_slope(beta) == pytest.approx(integral) == 2**beta * (1 + beta) / (1 - beta)
    assert strong.weak_slope(1) == weak.weak_slope(1) == weak.mean_slope(beta) == np.inf
    thresholds = np.geomspace(2**beta, 1e6, 50)
    tail = (2 * thresholds ** (-1 / beta)) ** weak.power
    assert weak.weak_slope(beta) == pytest.approx((thresholds * tail).max())


@pytest.mark.parametrize("example", [theory.strong_example(0.2), theory.weak_example(0.1)])
def test_the_samplers(example):
    offsets, values = example.sample(2000)
    assert stats.kstest((2 * np.abs(offsets)) ** example.power, "uniform").pvalue > 0.01
    sampled = hj.slopes(offsets, values, 0.2) / example.slope(offsets, 0.2)
    assert sampled.max() <= 1 + 1e-9 and np.median(sampled) > 0.99
