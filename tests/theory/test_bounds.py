import math

import numpy as np
import pytest

import holderjax as hj
from holderjax import theory
from holderjax.theory.bracketing import scales

LINE, SQUARE = theory.cube(1), theory.cube(2)


def test_the_worked_example():
    sizes = scales(0.1, 1, 1)
    assert (sizes.levels, round(math.exp(LINE(sizes.log_radius)))) == (5, 3072)
    assert theory.bracket_entropy(0.1, 1, 1, LINE).value == pytest.approx(14905.4, abs=0.05)
    line, square = (theory.uniform_sample_size(0.2, 1, 1, space) for space in (LINE, SQUARE))
    assert (line.value, square.value) == (
        pytest.approx(7.75e6, rel=1e-3),
        pytest.approx(4.8e10, rel=0.01),
    )
    assert line.vacuous and not theory.uniform_sample_size(0.2, 1, 1, LINE, available=1e7).vacuous


def test_the_printed_entropy():
    bits = math.log2(10)
    want = math.ceil(64 * bits / 0.1) * math.log(160 * bits)
    assert theory.bracket_entropy(0.1, 1, 1, LINE, printed=True).value == pytest.approx(want)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_no_net_of_the_cube_is_larger_than_a_cover_of_half_its_radius(metric, rng):
    size = len(hj.net(rng.random((250, 2)), 0.3, metric))
    assert size <= math.exp(theory.cube(2, metric)(math.log(0.15))) < 5 * size


def test_the_risk_bound_agrees_with_the_sample_size_and_has_the_predicted_rate():
    assert theory.generalisation_bound(1000, 0, 1, 1, LINE).vacuous
    enough = theory.uniform_sample_size(0.2, 1, 1, LINE).value
    assert 0.11 < theory.generalisation_bound(enough, 0.01, 1, 1, LINE).value <= 0.2 + 0.0101
    small, large = (theory.generalisation_bound(n, 0, 1, 0.5, SQUARE).log for n in (1e100, 1e200))
    assert (large - small) / math.log(1e100) == pytest.approx(-0.5 / 2.5, abs=0.01)


def test_sample_sizes_suffice_for_their_conditions_and_never_overflow():
    size = theory.realizable_sample_size(0.2, 1, 1, LINE, 0.1)
    gamma = 0.2 / (2.02 * (1 + 2 * theory.empirical_slope_bound(1, size.value, 0.1)))
    assert theory.slope_failure_probability(size.value, gamma, 1, LINE).value <= 0.025
    assert theory.slope_failure_probability(1000, gamma, 1, LINE).vacuous
    assert theory.agnostic_sample_size(0.2, 1, 1, LINE, 0.1).log > size.log
    assert str(theory.agnostic_sample_size(0.01, 5, 0.1, theory.cube(100))).startswith("10^")


def test_lemma_b5_by_hand():
    want = 20 * math.exp(-12.5) + 20 * math.exp(-50 / 3) + math.exp(-5000 * (0.1 - 0.002**0.5) ** 2)
    assert theory.slope_failure_probability(1e4, 0.1, 1, LINE).value == pytest.approx(want)


def test_proposition_b1_fails_as_printed_and_markov_does_not():
    """Two points of mass 1e-6, 2e-6 apart, with labels 0 and 1: the true average slope is 1.5."""
    points, values = np.append([0, 2e-6], np.ones(98)), np.append([0, 1], np.full(98, 0.5))
    both_drawn, delta = 1 - 2 * (1 - 1e-6) ** 100 + (1 - 2e-6) ** 100, 1e-8
    assert both_drawn > delta / 2
    bounds = (
        theory.empirical_slope_bound(1.5, 100, delta, printed=printed) for printed in (True, False)
    )
    assert next(bounds) < hj.smoothness(points, values).mean < next(bounds)


def test_the_held_out_bound_holds_as_often_as_it_says(rng):
    bounds = np.array(
        [theory.held_out_bound(errors, delta=0.2).value for errors in rng.random((500, 100)) < 0.3]
    )
    assert 0.8 <= (bounds >= 0.3).mean() < 1
    assert theory.held_out_bound([9], 10).vacuous
    with pytest.raises(ValueError, match="none exceeds"):
        theory.held_out_bound([2])
