"""Lemma B.7 and Theorem 6.1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import holderjax as hj
from holderjax import theory
from tests.spaces import assert_at_most, seeds, spaces


@given(spaces(), st.floats(0.05, 0.9), st.floats(1.001, 4), seeds)
def test_the_instance_is_in_the_class(space, epsilon, slack, seed):
    distances = space.distances
    slope = slack * 2 * (4 / distances.max()) ** space.beta
    instance = theory.hard_instance(space.points, slope, epsilon, **space.options)
    heavy, *light = instance.rows
    assert distances[heavy, light].min() >= distances.max() / 4
    assert (instance.mass.sum(), instance.mass[0]) == (pytest.approx(1), 1 - epsilon / 2)
    values = instance.target(seed)(space.points)
    np.testing.assert_array_equal(values[instance.rows], instance.labels(seed))
    assert_at_most(instance.mass @ space.slopes(values)[instance.rows], slope)
    assert instance.least_risk(instance.too_few_samples) >= 7 * epsilon / 32 * (1 - 0.005)


def test_a_learner_that_fits_what_it_saw_has_the_least_risk():
    points = np.linspace(0, 1, 200)
    instance, risks = theory.hard_instance(points, 10, 0.4), []
    support = points[instance.rows]
    for seed in range(300):
        labels, seen = instance.labels(seed), np.append(0, instance.sample(30, 1000 + seed))
        risks.append(instance.mass @ np.abs(hj.pmse(support[seen], labels[seen], support) - labels))
    assert np.mean(risks) == pytest.approx(
        instance.least_risk(30), abs=3 * np.std(risks) / 300**0.5
    )


def test_too_small_a_slope_is_refused():
    with pytest.raises(ValueError, match="at least 8"):
        theory.hard_instance([0, 1], 7, 0.1)
